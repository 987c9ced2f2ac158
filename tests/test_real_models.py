"""The default models on real footage, through the commands that the manual gives."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from shotseek import Library
from shotseek.store.snapshot import read_snapshot
from tests.captioners import chat_server
from tests.helpers import clip, json_lines

ROOT = Path(__file__).parents[1]

CLIPS = {"07476": "video7027", "07477": "video7034", "07478": "video7060"}


def test_the_demo_finds_the_rabbit_and_the_bicycle(tmp_path):
    subprocess.run([sys.executable, ROOT / "tools/demo.py"], cwd=tmp_path, check=True)
    lines = [line.split() for line in (tmp_path / "demo/run.txt").read_text().splitlines()]
    first = [shot.rpartition("_")[0] for _, _, shot, rank, _, _ in lines if rank == "1"]
    assert first == ["shotbigbuckbunny", "shotbikes", "shotcarphone_pristine"]


def test_awkward_files_are_indexed_and_found(shared, tmp_path):
    files = json_lines("index", shared / "data/formats", "--with", "speech", "-l", tmp_path)
    assert [file["status"] for file in files] == ["ok"] * 14
    assert [file["video_id"] for file in files if not file["frames"]] == ["speech_audio_only"]
    library = Library(tmp_path)
    assert library.search("a bee")[0].video_id == "animated"
    assert library.search("a bear")[0].video_id == "vp9_odd_size"
    for query in '"ask not what your country"', "ask not what your country":
        hit = library.search(query)[0]
        assert (hit.video_id, "your country" in hit.text) == ("speech_audio_only", True)
        assert hit.time == pytest.approx(3.3, abs=0.5)
    # One sentence runs across this clip's cuts, at 5.1 and 8.0 s.
    for query, shot in ('"space telescope"', 1), ('"clean rooms"', 2), ("Goddard Space Flight Center", 3):
        hit = library.search(query)[0]
        assert (hit.shot_id, hit.start <= hit.time <= hit.end) == (f"shotnasa_two_video_streams_{shot}", True)


def test_a_captioner_s_words_are_indexed_without_its_loops(library, tmp_path):
    with chat_server(lambda request: "In this image a walrus naps and naps and naps and naps and naps") as (
        url,
        _,
    ):
        library.index(
            clip(tmp_path / "a.mp4"),
            passes="captions",
            captioners="openai:any",
            endpoint=url,
            caption_method="middle",
        )
    assert [item.text for item in library.evidence("a", "captions")] == ["A walrus naps."] * 2
    assert library.search("walrus")[0].text == "A walrus naps."


def test_the_trecvid_guide(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    queries = json.loads((shared / "data/queries.json").read_text())
    for folder in "videos", "msb", "FeatureData/siglip2":
        Path("V3C2", folder).mkdir(parents=True)
    for video, source in CLIPS.items():
        shutil.copy(shared / f"data/clips/{source}.mp4", f"V3C2/videos/{video}.mp4")
        Path(f"V3C2/msb/{video}.tsv").write_text(
            "startframe\tstarttime\tendframe\tendtime\n0\t0\t11\t4\n12\t4\t23\t8\n"
        )
    for year, first in (22, 701), (23, 731), (24, 751):
        topics = dict(enumerate(CLIPS, start=first))
        Path(f"tv{year}.topics").write_text(
            "".join(f"{topic} {queries[CLIPS[video]]}\n" for topic, video in topics.items())
        )
        Path(f"tv{year}.qrels").write_text(
            "".join(
                f"1{topic} 0 shot{video}_{shot} 1 {int(video == right)}\n"
                for topic, right in topics.items()
                for video in CLIPS
                for shot in (1, 2)
            )
        )
    features = Path("V3C2/FeatureData/siglip2")
    (features / "shape.txt").write_text("6 768")
    (features / "id.txt").write_text(" ".join(f"shot{video}_{shot}" for video in CLIPS for shot in (1, 2)))
    np.random.default_rng(0).standard_normal((6, 768), np.float32).tofile(features / "feature.bin")

    script = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs/trecvid.md").read_text(), re.DOTALL))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    subprocess.run(["bash", "-e", "-c", script], check=True)

    assert 'priority="4"' in Path("run4.xml").read_text()
    assert json_lines("eval", "avs", "run1.xml", "--qrels", "tv24.qrels")[-1]["xinfap"] > 0.8
    recipe = json.loads(Path("run1.xml.json").read_text())
    assert recipe["weights"] == json.loads(Path("weights1.json").read_text())
    leader = "siglip2-base-patch16-224"
    recipe = json.loads(Path("untuned.txt.json").read_text())
    assert recipe["sources"][leader]["revision"] == read_snapshot(Path(".shotseek")).passes[leader].revision
