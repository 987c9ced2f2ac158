"""`format1/` was made by release 0.1.0 from drawn footage. Never make it again: later code must open it.

It has the default encoder and captions. `colours` is a red second, then a blue one. `empty` has failed.
"""

import shutil
import sqlite3
from contextlib import closing
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from shotseek import Library
from shotseek.errors import LibraryError
from shotseek.store.catalogue import writing
from shotseek.store.evidence import find_words
from shotseek.store.snapshot import read_snapshot
from tests.helpers import clip, contents


@pytest.fixture
def old(tmp_path):
    return Library(shutil.copytree(Path(__file__).with_name("format1"), tmp_path / "old"))


def test_everything_in_it_is_read(old):
    assert old.check() == []
    shots = list(old.shots())
    assert [(shot.shot_id, shot.start, shot.end) for shot in shots] == [
        ("shotcolours_1", 0, 1),
        ("shotcolours_2", 1, 2),
        ("shotpatches_1", 0, 1),
    ]
    assert np.asarray(Image.open(shots[1].thumbnail))[0, 0] == pytest.approx((20, 40, 200), abs=5)
    assert old.status().problems == {"empty": "/footage/empty.mp4 is empty."}
    info = read_snapshot(old.folder).videos["colours"].info
    assert (info.frame_rate, info.timecode) == (Fraction(25), "14:09:42:00")
    assert old.evidence("patches", "captions")[0].text == "A person is playing a video game."
    assert [match.video_id for match in find_words(old.folder, "captions:text", [["games"]])] == ["patches"]


def test_its_vectors_score_as_they_did(old):
    hit = old.search("a blue screen", weights={"siglip2-base-patch16-224": 1})[0]
    assert (hit.shot_id, *hit.raw.values()) == ("shotcolours_2", pytest.approx(0.145, abs=0.005))


def test_it_can_be_written_to(old):
    before = contents(old.folder)
    old.remove("colours")
    assert (old.check(), contents(old.folder)["patches"]) == ([], before["patches"])


def test_a_new_library_has_the_same_tables(old, tmp_path):
    def tables(folder):
        with writing(folder) as sql:
            names = [name for (name,) in sql.execute("SELECT name FROM sqlite_schema")]
            return {name: sql.execute(f"PRAGMA table_info({name})").fetchall() for name in names}

    assert tables(tmp_path) == tables(old.folder)


def test_a_newer_format_is_refused_and_left_alone(old, tmp_path):
    with closing(sqlite3.connect(old.folder / "catalogue.sqlite")) as sql:
        sql.execute("PRAGMA user_version = 2")
    before = {file: file.read_bytes() for file in old.folder.rglob("*.*")}
    footage = clip(tmp_path / "a.mp4", lengths=(2,))
    for use in old.status, old.check, lambda: old.index(footage), lambda: old.remove("colours"):
        with pytest.raises(LibraryError, match=r"has format 2.*Upgrade"):
            use()
    assert {file: file.read_bytes() for file in before} == before
