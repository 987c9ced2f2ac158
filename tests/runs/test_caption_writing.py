import csv
import json
import os
from dataclasses import replace
from pathlib import Path
from typing import get_args

import av
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shotseek.errors import FormatError, ShotseekWarning, UsageError
from shotseek.runs.caption_evaluation import evaluate_captions
from shotseek.runs.caption_journal import write_captions
from shotseek.runs.caption_reading import read_captions
from shotseek.runs.caption_writing import Columns, RunHeader
from shotseek.runs.captions import Caption


class Captioner:
    """Captions files in a folder, and remembers which ones it worked on."""

    def __init__(self, folder, ids=("1", "2", "10"), text="a dog"):
        self.folder, self.text = folder, text
        self.videos = {folder / f"{number}.mp4": id for number, id in enumerate(ids)}
        for path in self.videos:
            path.write_bytes(b"video")
        self.failing, self.killed_at, self.says_when_done = (), None, False

    def write(self, name, *arguments, by="video", stamp="settings", **options):
        self.by, self.worked_on = by, []
        output = name and self.folder / name
        options |= {"videos": self.videos, "stamp": stamp, "by": by}
        return list(write_captions(self.produce, output, *arguments, **options))

    def produce(self, skip):
        for path, id in self.videos.items():
            if path in skip:
                continue
            self.worked_on.append(id)
            if id == self.killed_at:
                raise KeyboardInterrupt
            row = Caption(path, id, None, 0.0, 3661.5, self.text, 0.5, "model", "ok")
            if id in self.failing:
                yield replace(row, caption="", status="failed", problem="empty")
            elif self.by == "video":
                yield row
            else:
                yield replace(row, shot_id=f"shot{id}_1", end=59.9996)
                yield replace(row, shot_id=f"shot{id}_2", start=60.0)
            if self.says_when_done:
                yield None


@pytest.fixture
def captioner(tmp_path):
    return Captioner(tmp_path)


texts = st.text(st.sampled_from("ab '\",;=+-@\t\n\\#é北\u2028"), min_size=1).map(str.strip).filter(bool)


@given(st.lists(texts, min_size=1, max_size=3, unique=True), texts, st.sampled_from(["a.jsonl", "a.csv.gz"]))
def test_rows_are_read_back(tmp_path_factory, ids, text, name):
    captioner = Captioner(tmp_path_factory.mktemp("rows"), ids, text)
    captioner.write(name)
    assert read_captions(captioner.folder / name) == dict.fromkeys(ids, " ".join(text.split()))
    captioner.write(name)
    assert captioner.worked_on == []


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@A1", " =1", "\t1"])
def test_no_csv_cell_is_a_formula(tmp_path, text):
    Captioner(tmp_path, [text], text).write("a.csv")
    with (tmp_path / "a.csv").open(newline="") as file:
        (row,) = csv.DictReader(file)
    assert row["video_id"] == row["caption"] == f"'{text}"


@pytest.mark.parametrize("by", ["video", "shot"])
def test_rows_score_as_their_file_does(captioner, tmp_path, by):
    captioner.failing = ["2"]
    rows = captioner.write("a.jsonl", by=by)
    references = {id: [f"a dog {id}"] for id in read_captions(tmp_path / "a.jsonl")}
    assert evaluate_captions(rows, references) == evaluate_captions(tmp_path / "a.jsonl", references)
    with pytest.raises(UsageError, match="second caption"):
        evaluate_captions(rows * 2, references)
    with pytest.raises(UsageError, match="Caption rows"):
        evaluate_captions(["a dog"], references)


def test_a_path_need_not_be_utf8(captioner, tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9.mp4")
    captioner.videos = {path: "1"}
    captioner.write("a.jsonl")
    assert Path(json.loads((tmp_path / "a.jsonl").read_text())["path"]) == path


def test_a_run_has_its_header_and_is_in_number_order(tmp_path):
    Captioner(tmp_path, ["10", "2"], "a\ndog").write("a.txt", header=RunHeader(["runType=V", "loss=a b"]))
    assert (tmp_path / "a.txt").read_text() == "runType=V\nloss=a b\n2 0.5000 a dog\n10 0.5000 a dog\n"


@pytest.mark.parametrize("columns", get_args(Columns))
def test_a_run_is_read_back_in_every_column_order(tmp_path, columns):
    Captioner(tmp_path, text="2 dogs at 3").write("run", "trecvid", header=RunHeader(columns=columns))
    assert read_captions(tmp_path / "run") == dict.fromkeys(["1", "2", "10"], "2 dogs at 3")


def test_a_run_with_a_failed_video_is_refused_and_its_work_kept(captioner, tmp_path):
    captioner.failing = ["2"]
    with pytest.raises(FormatError, match="no caption for 2"):
        captioner.write("a.txt")
    assert not (tmp_path / "a.txt").exists()
    captioner.failing = ()
    captioner.write("a.txt")
    assert (captioner.worked_on, len(read_captions(tmp_path / "a.txt"))) == (["2"], 3)


@pytest.mark.parametrize("name", ["a.vtt", "a.srt"])
def test_ffmpeg_reads_subtitles_as_plain_text(tmp_path, name):
    Captioner(tmp_path, ["1"], "a <i>dog</i> &\n\n00:00:01,000 --> 00:00:02,000").write(name, by="shot")
    with av.open(tmp_path / name) as container:
        packets = [packet for packet in container.demux() if packet.size]
        assert [(packet.pts, packet.duration) for packet in packets] == [(0, 60_000), (60_000, 3_601_500)]
        shown = packets[0].decode()[0].ass.decode().replace("\u2060", "")
    assert shown.endswith(",a <i>dog</i> & 00:00:01,000 --> 00:00:02,000")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.srt", {}, "one video, not 3"),
        ("a.vtt", {}, "one video, not 3"),
        ("a.txt", {"by": "shot"}, "one sentence a video"),
        ("a.doc", {}, "does not tell the format"),
        ("a.csv", {"format": "doc"}, "no format 'doc'"),
        ("a.csv", {"header": RunHeader()}, "Only a TRECVID run"),
        ("a.txt", {"header": ["runType=V"]}, "must be like RunHeader"),
        (".", {"format": "csv"}, "is a folder"),
        ("0.mp4", {"format": "csv"}, "made elsewhere"),
        (None, {"format": "csv"}, "Name the output"),
    ],
)
def test_refused_before_any_work(captioner, tmp_path, name, options, message):
    with pytest.raises(UsageError, match=message):
        captioner.write(name, **options)
    assert (captioner.worked_on, set(tmp_path.iterdir())) == ([], set(captioner.videos))


@pytest.mark.parametrize("options", [{"lines": ["loss"]}, {"lines": ["a=b\n1 c"]}, {"columns": "caption"}])
def test_a_bad_header_is_refused(options):
    with pytest.raises(UsageError):
        RunHeader(**options)


def test_an_edited_output_is_spared(captioner, tmp_path):
    captioner.write("a.csv")
    edited = (tmp_path / "a.csv").read_text().replace("dog", "cat")
    (tmp_path / "a.csv").write_text(edited)
    with pytest.raises(UsageError, match="edited since"):
        captioner.write("a.csv")
    assert (tmp_path / "a.csv").read_text() == edited
    (tmp_path / "a.csv").unlink()
    assert len(captioner.write("a.csv")) == 3 and captioner.worked_on == []


def test_a_rerun_does_only_what_failed_or_changed(captioner, tmp_path):
    captioner.failing = ["1"]
    captioner.write("a.jsonl")
    assert '"failed"' in (tmp_path / "a.jsonl").read_text()
    captioner.failing = ()
    (tmp_path / "2.mp4").write_bytes(b"another video")
    assert len(captioner.write("a.jsonl")) == 3 and captioner.worked_on == ["1", "10"]
    assert list(read_captions(tmp_path / "a.jsonl")) == ["1", "2", "10"]
    captioner.videos[tmp_path / "0.mp4"] = "renamed"
    captioner.write("a.jsonl")
    assert captioner.worked_on == ["renamed"]
    for other in {"stamp": "other"}, {"by": "shot"}:
        captioner.write("a.jsonl", **other)
        assert len(captioner.worked_on) == 3


def test_a_video_without_words_is_tried_again(captioner):
    captioner.text = " "
    with pytest.raises(FormatError, match="no caption for 1, 2, 10"):
        captioner.write("a.txt")
    captioner.text = "a dog"
    assert len(captioner.write("a.txt")) == 3


def test_leaving_a_video_out_warns(captioner, tmp_path):
    captioner.write("a.csv")
    del captioner.videos[tmp_path / "0.mp4"]
    with pytest.warns(ShotseekWarning, match=r"no longer holds .*0\.mp4"):
        captioner.write("a.csv")


@pytest.mark.parametrize(
    ("by", "says_when_done", "again"),
    [("video", False, ["10"]), ("shot", True, ["10"]), ("shot", False, ["2", "10"])],
)
def test_a_kill_loses_only_what_is_not_known_to_be_whole(captioner, by, says_when_done, again):
    captioner.killed_at, captioner.says_when_done = "10", says_when_done
    with pytest.raises(KeyboardInterrupt):
        captioner.write("a.csv", by=by)
    captioner.killed_at = None
    captioner.write("a.csv", by=by)
    assert captioner.worked_on == again


@settings(max_examples=20)
@given(st.floats(0, 1))
def test_a_journal_cut_anywhere_resumes_to_the_same_file(tmp_path_factory, share):
    captioner = Captioner(tmp_path_factory.mktemp("cut"), text="un café")
    output, journal = captioner.folder / "a.csv", captioner.folder / ".a.csv.journal"
    rows, whole = captioner.write("a.csv", by="shot"), output.read_bytes()
    left = journal.read_bytes()[: round(share * journal.stat().st_size)]
    journal.write_bytes(left)
    output.unlink()
    assert (captioner.write("a.csv", by="shot"), output.read_bytes()) == (rows, whole)
    assert len(captioner.worked_on) == 3 - left.count(b"}]}")
    captioner.write("a.csv", by="shot")
    assert captioner.worked_on == []


@pytest.mark.parametrize("output", [(None,), (os.devnull, "csv")])
def test_no_file_means_no_journal(captioner, tmp_path, output):
    captioner.says_when_done = True
    assert len(captioner.write(*output)) == 3
    assert set(tmp_path.iterdir()) == set(captioner.videos)
