import base64
import dataclasses
import io
import json
import os
import socket
import tempfile
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from shotseek import Library, ShotseekWarning, UsageError, check_run, evaluate, read_marks, write_marks
from shotseek.media.pictures import to_jpeg
from shotseek.runs.reading import read_run
from shotseek.web.playable import media_type
from tests.helpers import clip, shotseek
from tests.web.walls import colour_of, wall


def test_a_search_gives_what_python_gives(client, walls):
    asked = {"text": "a brick wall", "avoid": ["red"], "bad": ["shotflag_3"], "k": 4, "by": "video"}
    expected = json.loads(json.dumps(list(map(dataclasses.asdict, walls.search(**asked))), default=str))
    assert client.post("/api/search", json=asked).json() == expected


def test_a_picture_finds_its_shot_and_a_bad_one_is_named(client):
    def search(data):
        return client.post("/api/search", json={"image": base64.b64encode(data).decode()}).json()

    assert search(to_jpeg(wall("blue", 1)[0]))[0]["shot_id"] == "shotflag_3"
    assert search(b"words")["detail"].startswith("The image is not a picture")


def test_the_curve_peaks_in_the_matching_shot(client):
    points = client.post("/api/curve", json={"text": "a green wall", "video": "flag"}).json()
    assert 3 <= max(points, key=lambda point: point[1])[0] < 6


def test_videos_are_listed_by_folder_and_in_pages(client, walls):
    def listed(**asked):
        return [
            (each["video_id"], each["shot"]["shot_id"])
            for each in client.get("/api/videos", params=asked).json()
        ]

    assert listed(within=walls.folder.parent / "drive") == [("gone", "shotgone_1")]
    assert listed(offset=1, limit=2) == [("flag", "shotflag_2"), ("gone", "shotgone_1")]


def test_a_strip_shows_the_span_from_left_to_right(client):
    strip = Image.open(io.BytesIO(client.get("/api/strip?video=flag&start=0&end=9&frames=3").content))
    assert list(map(colour_of, np.hsplit(np.asarray(strip), 3))) == ["red", "green", "blue"]


def test_a_file_is_served_in_ranges(client, walls):
    reply = client.get("/api/file?video=flag", headers={"Range": "bytes=10-19"})
    assert (reply.status_code, reply.content) == (206, walls.file("flag").read_bytes()[10:20])


def test_only_the_span_is_converted_and_nothing_is_left_on_disk(client, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert client.get("/api/video?video=old").json()["media_type"] is None
    with av.open(io.BytesIO(client.get("/api/span?video=old&start=8&end=10").content)) as span:
        assert span.streams.video[0].codec.name == "h264"
        colours = [colour_of(frame.to_ndarray(format="rgb24")) for frame in span.decode(video=0)]
    assert colours == ["white"] * 25 + ["brown"] * 25
    assert client.get("/api/span?video=gone&start=0&end=1").status_code == 409
    assert not list(tmp_path.iterdir())


def test_files_that_a_browser_would_play_wrongly_are_converted(shared):
    direct = {file.name for file in (shared / "data/formats").iterdir() if media_type(file)}
    assert {"av1.mp4", "vp9_odd_size.webm", "speech_audio_only.mp3"} <= direct
    assert not direct & {
        "delayed_start.mp4",
        "nasa_two_video_streams.mp4",
        "mpeg2_interlaced.mpg",
        "animated.gif",
    }


def test_an_offline_video_keeps_its_picture_and_says_what_to_do(client):
    assert "Plug in its drive" in client.get("/api/video?video=gone").json()["unplayable"]
    assert colour_of(Image.open(io.BytesIO(client.get("/api/thumbnail?shot=shotgone_1").content))) == "purple"
    hits = [{"shot_id": "shotgone_1"}, {"shot_id": "shotflag_1"}]
    reply = client.post("/api/export", json={"format": "clips", "hits": hits})
    assert "shotgone_1 is left out" in reply.headers["Shotseek-Warnings"]


def test_a_name_that_is_not_utf8_is_searched_and_played(connect, library, tmp_path):
    path = clip(tmp_path / "plain.mp4").rename(tmp_path / os.fsdecode(b"caf\xe9.mp4"))
    library.index(path)
    client = connect(library)
    (hit,) = client.post("/api/search", json={"text": "a dog", "k": 1}).json()
    assert hit["path"] == str(path)
    assert client.get("/api/file", params={"video": hit["video_id"]}).content == path.read_bytes()


def test_saved_marks_are_read_by_eval_tune_and_the_page(client, walls, tmp_path):
    topics = client.post(
        "/api/topics", content=b"\xef\xbb\xbf701 Find shots of a green wall\r\n702. a red wall"
    ).json()
    assert topics == [{"topic": "701", "text": "a green wall"}, {"topic": "702", "text": "a red wall"}]
    marks = [
        {"topic": "701", "good": ["shotflag_2"], "bad": ["shotflag_1"]},
        {"topic": "702", "good": ["shotflag_1"], "bad": []},
    ]
    (qrels := tmp_path / "qrels.txt").write_bytes(client.post("/api/qrels", json={"topics": marks}).content)
    assert client.post("/api/marks", content=qrels.read_bytes()).json() == marks
    texts = {each["topic"]: each["text"] for each in topics}
    with pytest.warns(ShotseekWarning, match="failed to index"):
        run = walls.run(texts)
    assert evaluate(run, qrels).overall["xinfap"] == pytest.approx(1, abs=1e-4)
    assert walls.tune(texts, qrels).score == pytest.approx(1, abs=1e-4)


def test_bad_topics_and_qrels_are_named_with_their_line(client):
    problem = client.post("/api/topics?name=tv.txt", content=b"701 a dog\na cat").json()["detail"]
    assert problem.startswith("tv.txt, line 2:")
    assert (
        "shot9_9, which is no shot here"
        in client.post("/api/marks", content=b"1 0 shot9_9 1").json()["detail"]
    )


def test_a_manual_run_leads_with_the_good_shots_and_is_not_filed_as_automatic(client, tmp_path):
    def run(**marks):
        topics = [{"topic": "701", "text": "a green wall", **marks}]
        reply = client.post("/api/run", json={"topics": topics, "format": "xml", "team": "T"})
        (tmp_path / "run.xml").write_bytes(reply.content)
        assert check_run(tmp_path / "run.xml") == []
        return reply.text, list(read_run(tmp_path / "run.xml").topics["701"].ids)

    text, ids = run()
    assert 'class="M"' in text and ids[0] == "shotflag_2"
    text, ids = run(good=["shotgone_1", "shotold_1"], bad=["shotflag_2"])
    assert 'class="R"' in text and ids[:2] == ["shotgone_1", "shotold_1"] and "shotflag_2" not in ids


def test_a_manual_run_honours_more_marks_than_a_query_takes(walls, monkeypatch):
    monkeypatch.setattr("shotseek.api.watching.MAX_PARTS", 1)
    search = {"text": "a green wall", "bad": ["shotflag_2", "shotflag_1"]}
    ids = walls.manual_run({"1": search}, k=3).topics["1"].ids
    assert len(ids) == 3 and not {*ids} & {*search["bad"]}


def test_a_manual_run_lists_only_shots_and_names_the_topic_at_fault(walls, tmp_path):
    marks = {"7": {"good": "shotold_1", "bad": "shotflag_2"}}
    ids = walls.manual_run(marks).topics["7"].ids
    assert ids[0] == "shotold_1" and all(map(walls.known_ids(), ids))
    write_marks(marks, tmp_path / "qrels")
    assert (tmp_path / "qrels").read_text() == "7 0 shotold_1 1\n7 0 shotflag_2 0\n"
    for name in "flag", "flag@1-2", "shotflag_9":
        with pytest.raises(UsageError, match=f"Topic 7: .*{name}"):
            walls.manual_run({"7": {"good": [name]}})


def test_an_export_takes_handles_and_counts_what_it_left_out(client):
    hit = {"shot_id": "shotflag_2", "match_start": 4, "match_end": 5}
    table = client.post("/api/export", json={"hits": [hit], "format": "csv", "trim": True, "handles": 0.5})
    assert ",3.5,5.5," in table.text
    hits = [{"shot_id": "shotflag_1", "start": 0, "end": 0.1}, *[{"shot_id": "shotgone_1"}] * 12]
    reply = client.post("/api/export", json={"hits": hits, "format": "clips"})
    assert json.loads(reply.headers["Shotseek-Warnings"])[0] == "The export has 1 of the 13 hits."


def test_json_sent_as_a_form_is_told_the_header(client):
    reply = client.post("/api/search", data={'{"text": "a dog"}': ""})
    assert reply.status_code == 400 and "Content-Type: application/json" in reply.json()["detail"]


WORDS = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=6)


@given(st.dictionaries(WORDS, st.dictionaries(WORDS, st.booleans(), min_size=1), min_size=1))
def test_marks_come_back_as_they_were_written(judged):
    marks = {
        topic: {"good": [s for s in shots if shots[s]], "bad": [s for s in shots if not shots[s]]}
        for topic, shots in judged.items()
    }
    with tempfile.TemporaryDirectory() as folder:
        write_marks(marks, Path(folder, "qrels"))
        assert read_marks(Path(folder, "qrels")) == marks


@pytest.mark.parametrize("marked", [{}, {"good": ["a 1\n2 0 b"]}, {"good": ["a"], "bad": ["a"]}])
def test_marks_that_make_no_qrels_are_refused(marked, tmp_path):
    with pytest.raises(UsageError):
        write_marks({"1": marked}, tmp_path / "qrels")
    assert not list(tmp_path.iterdir())


def test_a_missing_library_is_served_as_empty_and_is_not_made(connect, tmp_path):
    client = connect(Library(tmp_path / "none"))
    assert client.get("/api/status").json()["holds"] is None
    assert "shotseek index" in client.post("/api/search", json={"text": "a"}).json()["detail"]
    assert not (tmp_path / "none").exists()


def test_openapi_describes_each_route_and_a_hit(client):
    described = client.get("/openapi.json").json()
    assert all(each["description"] for methods in described["paths"].values() for each in methods.values())
    hit = client.post("/api/search", json={"text": "red"}).json()[0]
    assert described["components"]["schemas"]["Hit"]["properties"].keys() == hit.keys()


def test_a_port_that_is_taken_is_explained(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = shotseek("serve", "--port", taken.getsockname()[1], "-l", tmp_path, status=1)
    assert "already in use. Try another --port" in done.stderr
