import os
import sqlite3
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shotseek.errors import LibraryError
from shotseek.store.catalogue import Video, split_shot_id
from shotseek.store.snapshot import read_snapshot
from shotseek.store.terms import terms, words
from shotseek.store.writer import open_writer
from tests.helpers import store, unit, vector_update


def vectors_of(seed):
    return unit(np.random.default_rng(seed).normal(size=(3, 16)))


def update(seed):
    return vector_update(f"v{seed}", [0, 0, 1], vectors_of(seed))


def test_small_segments_merge_and_keep_every_row(tmp_path):
    snapshot = store(tmp_path, [[update(seed)] for seed in range(50)])
    assert len(list((tmp_path / "segments").iterdir())) == len(snapshot.segments) < 4
    for seed in range(50):
        np.testing.assert_allclose(snapshot.rows("e", f"v{seed}")["vector"], vectors_of(seed), atol=5e-4)


def test_a_snapshot_outlives_the_removal_of_its_rows(tmp_path):
    before = store(tmp_path, [[update(seed) for seed in range(4)]])
    assert read_snapshot(tmp_path, before) is before
    with open_writer(tmp_path) as writer:
        writer.remove_videos(["v0", "v1", "v2"])
    after = read_snapshot(tmp_path, before)
    assert list(after.videos) == ["v3"]
    assert [len(rows["shot"]) for rows in after.segments.values()] == [3]
    np.testing.assert_allclose(before.rows("e", "v0")["vector"], vectors_of(0), atol=5e-4)


def test_readers_see_whole_commits_while_segments_merge(tmp_path):
    store(tmp_path, [])
    writing = threading.Thread(target=store, args=[tmp_path, [[update(seed)] for seed in range(60)]])
    writing.start()
    snapshot = None
    while writing.is_alive() or len(snapshot.videos) < 60:
        snapshot = read_snapshot(tmp_path, snapshot)
        for video in snapshot.videos:
            assert snapshot.rows("e", video)["shot"].tolist() == [0, 0, 1]


def test_there_is_one_writer(tmp_path):
    with open_writer(tmp_path), pytest.raises(LibraryError, match="Another process"), open_writer(tmp_path):
        pass


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "thumbnails").mkdir()
    (tmp_path / "thumbnails" / "mine.jpg").write_text("precious")
    with pytest.raises(LibraryError, match="neither a library nor empty"), open_writer(tmp_path):
        pass
    assert [file.name for file in tmp_path.rglob("*")] == ["thumbnails", "mine.jpg"]


def test_reading_writes_nothing(tmp_path):
    store(tmp_path, [[update(0)]])
    before = {file: file.stat().st_mtime_ns for file in (tmp_path, *tmp_path.rglob("*"))}
    read_snapshot(tmp_path)
    assert {file: file.stat().st_mtime_ns for file in (tmp_path, *tmp_path.rglob("*"))} == before


def test_a_newer_format_is_refused(tmp_path):
    store(tmp_path, [])
    with sqlite3.connect(tmp_path / "catalogue.sqlite") as sql:
        sql.execute("PRAGMA user_version = 99")
    with pytest.raises(LibraryError, match=r"format 99.*Upgrade"):
        read_snapshot(tmp_path)


def test_a_cut_off_segment_is_named(tmp_path):
    (name,) = store(tmp_path, [[update(0)]]).segments
    os.truncate(tmp_path / "segments" / name, 400)
    with pytest.raises(LibraryError, match=name):
        read_snapshot(tmp_path)


@given(st.text("ab_0", min_size=1), st.integers(0, 999))
def test_shot_ids_split_back(video_id, shot):
    assert split_shot_id(Video(video_id, "").shot_id(shot)) == (video_id, shot)


def test_terms_in_several_scripts():
    assert terms("Café, don't STOP!") == ["cafe", "don", "t", "stop"]
    assert terms("दिल्ली में दाल") == ["दिल्ली", "में", "दाल"]
    assert words("北京市 2024") == [("北", "京"), ("京", "市"), ("2024",)]
