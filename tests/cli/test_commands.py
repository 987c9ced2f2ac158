import json
import subprocess
import sys
from pathlib import Path

import pytest

from shotseek import check_run
from tests.helpers import clip, json_lines, shotseek


@pytest.fixture
def indexed(library, tmp_path, monkeypatch):
    library.index(clip(tmp_path / "footage/a.mp4"))
    monkeypatch.setenv("SHOTSEEK_LIBRARY", str(library.folder))
    monkeypatch.chdir(tmp_path)
    return library


def test_help_imports_no_model_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "shotseek", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "transformers", "openvino", "open_clip", "av", "numpy"}


def test_json_lines_have_the_promised_keys(indexed):
    Path("footage/bad.mp4").write_text("not a video")
    done = shotseek("index", "footage", "--json", status=3)
    good, bad = map(json.loads, done.stdout.splitlines())
    assert {"video_id": "a", "status": "ok", "duration": 2, "shots": 2, "frames": 2}.items() <= good.items()
    assert (bad["status"], bad["path"] in done.stderr) == ("failed", True)
    hits = json_lines("search", "a dog")
    assert [hit["rank"] for hit in hits] == [1, 2]
    assert {"shot_id", "video_id", "path", "start", "end", "time", "score", "sources"} <= hits[0].keys()
    _, second = json_lines("shots", "a")
    assert (second["shot_id"], second["start"], second["end"]) == ("shota_2", 1, 2)
    assert json_lines("search", "--image", second["thumbnail"])[0]["shot_id"] == "shota_2"
    assert json_lines("remove", "footage/bad.mp4") == [{"video_id": "bad"}]
    assert "1 video, 2 shots" in shotseek("status").stdout


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["search", "dog", "-l", "nowhere"], 1, "no library in"),
        (["search", " "], 2, "something to search for"),
        (["search", "x" * 10_001], 2, "10,000 characters"),
        (["search", "dog", "--in", "elsewhere"], 2, "no video in"),
        (["index", "missing"], 2, "missing"),
        (["index", "footage", "--encoder", "clip"], 2, "not a model spec"),
        (["index", "footage", "--with", "faces"], 2, "faces"),
        (["index", "footage", "--preset", "fast"], 2, "default, gpu, paper"),
        (["remove", "b"], 1, "no video with"),
        (["run", "topics", "-o", "topics"], 2, "one of the inputs"),
        (["run", "topics", "--weights", "run.json", "-o", "run"], 2, "one of the inputs"),
    ],
)
def test_wrong_input_gets_a_clear_error(indexed, words, status, message):
    done = shotseek(*words, status=status)
    assert (message in done.stderr, done.stdout) == (True, "")


def test_the_real_2021_run(shared):
    folder = shared / "trec/data/avs"
    rows = json_lines(
        "eval", "avs", folder / "runs/tv21.rucmm.run.gz", "--qrels", folder / "qrels/avs.qrels.main.tv21.gz"
    )
    assert (len(rows), rows[-1]["topic"], round(rows[-1]["xinfap"], 4)) == (21, "all", 0.3430)


def test_only_six_columns_may_list_videos(indexed):
    for name, problems in ("run.txt", 0), ("run.xml", 1):
        indexed.run({"1": "a dog"}, name, by="video")
        assert len(check_run(name, library=indexed)) == problems


def test_a_name_that_begins_with_a_tilde_is_a_plain_file(library, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    library.index(clip(tmp_path / "~take.mp4").name)
    (tmp_path / "~topics.txt").write_text("1 a dog\n")
    library.run("~topics.txt", "~run.txt", within="~take.mp4")
    assert "shot~take_1" in (tmp_path / "~run.txt").read_text()


def test_a_name_that_the_output_cannot_spell_is_escaped(indexed, monkeypatch):
    indexed.index(clip(Path("北京.mp4")))
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert r"shot\u5317\u4eac_1" in shotseek("shots").stdout
