"""`format1_all/` and `format1_cache.sqlite` were made by release 0.2.0. Never make them again.

The library has every pass. `wall` is a drawn clock, then a blue second. `talk` is a synthetic voice, in which
a tagger was made to hear rain. `00001` was imported as `given`: 16 unit vectors along the axes, shortlisted.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

from shotseek import Library
from shotseek.avs.faiss_process import Faiss
from shotseek.avs.shortlist import read_record
from shotseek.store.cache import Cache
from shotseek.store.evidence import find_phrase
from shotseek.store.snapshot import read_snapshot

HERE = Path(__file__).parent


@pytest.fixture
def old(tmp_path):
    return Library(shutil.copytree(HERE / "format1_all", tmp_path / "old"))


def test_its_checksums_hold_and_every_pass_is_read(old):
    assert old.check() == []
    said = {
        name: old.evidence(video, name)[0].text for video, name in [("talk", "sounds"), ("wall", "objects")]
    }
    assert said == {"sounds": "Rain", "objects": "a clock"}
    assert old.evidence("wall", "captions")[0].text == "A person is watching something."
    assert [found[:2] for found in find_phrase(old.folder, "speech:text", ["the", "market"])] == [
        ("talk", 3.136)
    ]
    np.testing.assert_array_equal(read_snapshot(old.folder).rows("given", "00001")["vector"], np.eye(16, 768))
    assert [(shot.start, shot.thumbnail) for shot in old.shots("00001")] == [(None, None)] * 16


@pytest.mark.filterwarnings("ignore:.*covers")
@pytest.mark.parametrize(
    ("query", "source", "shot_id", "score"),
    [
        ("a clock", "objects", "shotwall_1", 0.931),
        ("sunny shopping", "speech:meaning", "shottalk_1", 0.445),
        ("a clock", "given", "shot00001_5", 0.324),
    ],
)
def test_its_sources_score_as_they_did(old, query, source, shot_id, score):
    hit = old.search(query, weights={source: 1})[0]
    assert (hit.shot_id, hit.raw[source]) == (shot_id, pytest.approx(score, abs=0.02))


def test_its_shortlist_finds_its_frames(old):
    record = read_record(old.folder, "given")
    assert record.bases == {read_snapshot(old.folder).finished["given"]["00001"].segment: 0}
    faiss = Faiss(old.folder / "shortlists" / record.file)
    assert faiss.call("search", query=np.eye(768, dtype=np.float32)[7], count=1, share=1).tolist() == [7]


def test_its_cache_is_read_and_erased(old, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOTSEEK_CACHE", str(tmp_path))
    shutil.rmtree(old.folder / "shortlists")
    cache = Cache(shutil.copy(HERE / "format1_cache.sqlite", tmp_path / "on_demand.sqlite"), 10**6)
    assert cache.get("frames", ["first"])["first"].tolist() == [0, 1, 2]
    old.remove("wall")
    assert cache.keys("frames") == []
