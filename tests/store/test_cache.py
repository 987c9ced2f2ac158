import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from shotseek.config import Settings
from shotseek.errors import LibraryError
from shotseek.store.cache import FEATURES, Cache, forget_footage, open_cache
from shotseek.store.catalogue import Video

VALUE = np.arange(218, dtype=np.float32)  # 1,000 bytes with its header


def test_values_outlast_the_object_and_shelves_are_apart(tmp_path):
    Cache(tmp_path / "c", 10**6).put("a", {"x": VALUE, "words": np.array("北京 it's")})
    cache = Cache(tmp_path / "c", 10**6)
    found = cache.get("a", ["x", "words", "missing"])
    assert found.keys() == {"x", "words"}
    np.testing.assert_array_equal(found["x"], VALUE)
    assert str(found["words"]) == "北京 it's"
    assert cache.keys("b") == []


def test_what_was_used_longest_ago_goes_first(tmp_path, monkeypatch):
    cache = Cache(tmp_path / "c", 3000)
    for hour, step in enumerate(["put a", "put b", "put c", "get a", "put d"]):
        monkeypatch.setattr(time, "time", lambda hour=hour: 3600.0 * hour)
        verb, key = step.split()
        cache.put("", {key: VALUE}) if verb == "put" else cache.get("", [key])
    assert sorted(cache.keys("")) == ["a", "c", "d"]


def test_the_file_stays_near_the_limit(tmp_path):
    cache = Cache(tmp_path / "c", 500_000)
    for batch in range(10):
        cache.put("", {f"{batch} {number}": np.zeros(5000) for number in range(10)})
    assert 400_000 < (tmp_path / "c").stat().st_size < 600_000


def test_a_limit_of_zero_leaves_the_file_alone(tmp_path):
    Cache(tmp_path / "c", 10**6).put("", {"x": VALUE})
    off = Cache(tmp_path / "c", 0)
    off.put("", {"y": VALUE})
    assert (off.keys(""), off.get("", ["x", "y"])) == ([], {})
    assert Cache(tmp_path / "c", 10**6).keys("") == ["x"]


def test_threads_share_a_new_cache(tmp_path):
    cache = Cache(tmp_path / "new" / "c", 10**6)
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda number: cache.put("", {str(number): VALUE}), range(24)))
    assert len(cache.keys("")) == 24


def test_a_damaged_file_is_named(tmp_path):
    (tmp_path / "c").write_text("not a database, " * 20)
    with pytest.raises(LibraryError, match="safe to delete"):
        Cache(tmp_path / "c", 10**6).keys("")


def test_fetch_computes_only_what_is_missing(tmp_path):
    cache, asked = Cache(tmp_path / "c", 10**6), []

    def compute(keys):
        asked.append(keys)
        return [np.array(int(key)) for key in keys]

    cache.fetch("", ["2"], compute, 2)
    assert cache.fetch("", ["1", "2", "3", "1", "4"], compute, 2) == [1, 2, 3, 1, 4]
    assert asked == [["2"], ["1", "3"], ["4"]]


def test_a_value_beyond_the_limit_pushes_nothing_out(tmp_path):
    cache = Cache(tmp_path / "c", 3000)
    cache.put("", {"small": VALUE})
    cache.put("", {"huge": np.zeros(1000)})
    assert cache.keys("") == ["small"]


def test_all_that_was_made_of_footage_is_forgotten(tmp_path, monkeypatch):
    gone, kept = (Video(name, f"/{name}.mp4", fingerprint=name * 32) for name in "ab")
    monkeypatch.setenv("SHOTSEEK_CACHE", str(tmp_path))
    cache, shelf = open_cache(Settings()), tmp_path / FEATURES / "model"
    shelf.mkdir(parents=True)
    for video in gone, kept:
        cache.put("", {f"of {video.id}": np.array(b"secret " + video.id.encode())}, lambda _, v=video: [v])
        cache.put("", {video.fingerprint: VALUE, f"{video.fingerprint} 1.5": VALUE})
        (shelf / f"{video.fingerprint}.npz").touch()
        (shelf / f".{video.fingerprint}.npz.1234.part").touch()
    forget_footage([gone, Video("imported", "/imported", has_file=False)])
    assert sorted(cache.keys("")) == [kept.fingerprint, f"{kept.fingerprint} 1.5", "of b"]
    assert [kept.fingerprint in file.name for file in shelf.iterdir()] == [True, True]
    assert b"secret a" not in (tmp_path / "on_demand.sqlite").read_bytes()
