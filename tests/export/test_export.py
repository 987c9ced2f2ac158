import csv
import json
import re
import shlex
import subprocess
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import opentimelineio as otio
import pytest
from PIL import Image

from shotseek import Library
from shotseek.errors import FormatError, MediaError, ShotseekWarning, UsageError
from shotseek.records import MediaInfo
from shotseek.store.catalogue import Video
from shotseek.store.writer import Update
from tests.export.conftest import CAMERAS
from tests.helpers import COMMAND, clip, json_lines, shotseek, store
from tests.numbered import numbered, numbers_in
from tests.videos import write_video


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@contextmanager
def unplugged(file):
    away = file.rename(file.with_suffix(".away"))
    try:
        yield
    finally:
        away.replace(file)


def test_clips_start_on_the_right_frame(footage, tmp_path):
    report = footage.export([f"shot{name}_2" for name in CAMERAS], tmp_path / "clips")
    assert [numbers_in(file) for file in report.files] == [list(range(20, 67))] * len(CAMERAS)
    assert report.files[0].name == "1_film_14.09.42.20.mp4"
    with av.open(report.files[1]) as pal, av.open(report.files[2]) as drop:
        assert (len(pal.streams.audio), drop.streams.video[0].metadata["timecode"]) == (1, "00:59:59;20")


def test_a_span_between_frames_is_the_same_in_a_clip_and_a_table(footage, tmp_path):
    spans = ["pal@0.41-0.99", "pal@0.43-1.03", "pal@0.02-0.1", "pal@0.06-0.14", "slow@5.99-9", "film@1-1.001"]
    footage.export(spans, tmp_path / "hits.csv")
    clips = footage.export(spans, tmp_path / "clips").files
    for row, file in zip(rows(tmp_path / "hits.csv"), clips, strict=True):
        first = int(row["first_frame"])
        assert numbers_in(file) == list(range(first, first + int(row["frames"]))), row


@pytest.mark.parametrize("suffix", ["mkv", "ts"])
def test_frames_count_from_the_first_picture_where_the_sound_leads(library, tmp_path, suffix):
    times = [0.6 + frame / 25 for frame in range(40)]
    file = write_video(tmp_path / f"late.{suffix}", numbered(40), times=times, sound_seconds=2)
    library.index(file, shots="whole")
    spans = ["late", "late@1-1.4"]
    library.export(spans, tmp_path / "hits.csv")
    shown = [numbers_in(file) for file in library.export(spans, tmp_path / "clips").files]
    assert shown[0] == list(range(40))
    wanted = [(numbers[0], len(numbers)) for numbers in shown]
    assert [(int(row["first_frame"]), int(row["frames"])) for row in rows(tmp_path / "hits.csv")] == wanted
    library.export(spans, tmp_path / "cut.otio")
    timeline = otio.adapters.read_from_file(str(tmp_path / "cut.otio"))
    ranges = [item.source_range for item in timeline.tracks[0]]
    assert [(each.start_time.value, each.duration.value) for each in ranges] == wanted


def test_no_further_output_replaces_footage(library, tmp_path):
    Image.new("RGB", (64, 48), "red").save(photo := tmp_path / "sheet.2.jpg")
    library.index([clip(tmp_path / "a.mp4"), photo])
    library.export(["a", "sheet.2"], tmp_path / "clips")
    cut, _ = library.export(["a", "sheet.2"], tmp_path / "clips").files
    library.index(cut)
    for hits, output in (["a@0-0.5"], "clips"), (["a"] * 101, "sheet.jpg"):
        with pytest.raises(UsageError, match="would overwrite the footage"):
            library.export(hits, tmp_path / output)


def test_a_best_frame_outside_an_edited_span_is_dropped(footage, tmp_path):
    hits = [{"shot_id": "shotpal_2", "start": 1, "end": 2, "time": time} for time in (1.5, 2.5)]
    footage.export(hits, tmp_path / "hits.csv")
    assert [row["time"] for row in rows(tmp_path / "hits.csv")] == ["1.5", ""]


def test_a_drive_that_does_not_answer_counts_as_away(tmp_path):
    path = f"/{'x' * 300}/a.mp4"  # whose lookup fails with another error than "not found"
    video = Video("a", path, status="ok", shots=np.array([[0.0, 1.0]]))
    store(tmp_path / "library", [[Update(video, {})]])
    with pytest.warns(ShotseekWarning, match="will need their drive"):
        assert Library(tmp_path / "library").export("a", tmp_path / "cut.otio").hits == 1


def test_trim_and_handles(footage, tmp_path):
    hit = {"shot_id": "shotpal_2", "match_start": 1.0, "match_end": 1.2}
    footage.export([hit, "shotpal_1"], tmp_path / "hits.csv", trim=True, handles=0.4)
    assert [(row["timecode_in"], row["timecode_out"]) for row in rows(tmp_path / "hits.csv")] == [
        ("10:00:00:15", "10:00:01:15"),
        ("10:00:00:00", "10:00:01:05"),
    ]


def test_formulas_stay_text_and_the_table_can_be_exported_again(footage, tmp_path):
    hit = replace(footage.search("a dog", k=1)[0], shot_id="shot=a&<b>é_1", start=0, end=0.2, text="=1+1")
    footage.export([hit], tmp_path / "hits.csv")
    [row] = rows(tmp_path / "hits.csv")
    assert (row["video_id"], row["text"], row["frames"]) == ("'=a&<b>é", "'=1+1", "5")
    footage.export(tmp_path / "hits.csv", tmp_path / "again.csv")
    assert rows(tmp_path / "again.csv") == [row]


def test_a_sheet_shows_each_hits_best_frame(footage, tmp_path):
    [file] = footage.export([{"shot_id": "shotpal_2", "time": 2.0}, "sound"], tmp_path / "sheet.png").files
    bars = np.asarray(Image.open(file).convert("L"))[128, 44:404:48] > 128
    assert bars @ (1 << np.arange(8)) == 50
    [file] = footage.export(["sound"] * 29, tmp_path / "sheet.pdf").files
    assert re.findall(rb"/Count (\d+)", file.read_bytes())[-1] == b"2"
    assert footage.export(["sound"] * 101, tmp_path / "sheet.jpg").files[1].name == "sheet.2.jpg"


def test_an_unplugged_drive_stops_only_its_clips(footage, tmp_path):
    shots = ["shotpal_2", "shotfilm_2"]
    footage.export(shots, tmp_path / "cut.otio")
    online = (tmp_path / "cut.otio").read_text()
    with unplugged(footage.folder.parent / "pal.mov"):
        with pytest.warns(ShotseekWarning, match=r"will need their drive: pal\.mov"):
            footage.export(shots, tmp_path / "cut.otio")
        sheet = Image.open(footage.export(shots, tmp_path / "sheet.png").files[0])
        done = shotseek(
            "export",
            "-l",
            footage.folder,
            "--from",
            "-",
            "-o",
            tmp_path / "clips",
            input="\n".join(shots),
            status=3,
        )
    assert (tmp_path / "cut.otio").read_text() == online
    assert np.ptp(np.asarray(sheet)[128, 20:404]) > 200
    assert re.search(r"shotpal_2 is left out.*Connect its drive.*\nWrote 1 hit", done.stderr)


def test_a_changed_file_is_not_cut(footage, tmp_path):
    with unplugged(file := footage.folder.parent / "pal.mov"):
        file.write_bytes(file.with_stem("film").read_bytes())
        with pytest.raises(MediaError, match="has changed since it was indexed"):
            footage.export("shotpal_2", tmp_path / "cut.xml")
        footage.export({"shot_id": "shotpal_2", "time": 0.8}, tmp_path / "changed.png")
        file.unlink()
        footage.export({"shot_id": "shotpal_2", "time": 0.8}, tmp_path / "away.png")
    assert (tmp_path / "changed.png").read_bytes() == (tmp_path / "away.png").read_bytes()


def test_imported_shots_and_master_shots(tmp_path):
    imported = Video("00001", "/features/00001", has_file=False, status="ok", shots=np.full((2, 2), np.nan))
    info = json.dumps(vars(MediaInfo(duration=8.0, width=64, height=48)) | {"frame_rate": "25"})
    v3c = Video(
        "00002", "/v3c/00002.mp4", status="ok", info_json=info, shots=np.array([[0, 2.96], [3, 7.96]])
    )
    store(tmp_path / "library", [[Update(imported, {}), Update(v3c, {})]])
    library = Library(tmp_path / "library")
    library.export(library.shots(), tmp_path / "hits.csv")
    assert [row["frames"] for row in rows(tmp_path / "hits.csv")] == ["", "", "75", "125"]
    assert library.export(library.shots(), tmp_path / "sheet.jpg").hits == 4
    with pytest.warns(ShotseekWarning):
        report = library.export(library.shots(), tmp_path / "cut.edl")
    assert (report.hits, len(report.problems), "imported" in report.problems[0]) == (2, 2, True)


def test_a_search_and_its_saved_lines_export_alike(footage, tmp_path):
    search = "--like", "shotpal_2", "-k", 4, "-l", footage.folder
    (tmp_path / "hits.jsonl").write_text(shotseek("search", *search, "--json").stdout)
    [report] = json_lines("export", *search, "-o", tmp_path / "a.csv")
    footage.export(tmp_path / "hits.jsonl", tmp_path / "b.csv")
    assert (report["hits"], rows(tmp_path / "a.csv")) == (4, rows(tmp_path / "b.csv"))


def test_shots_by_name_on_the_command_line(footage, tmp_path):
    names = "--shot", "shotpal_2", "--shot", "film@0:01-2"
    shotseek("export", *names, "--handles", 0.04, "-l", footage.folder, "-o", tmp_path / "a.csv")
    assert [row["first_frame"] for row in rows(tmp_path / "a.csv")] == ["19", "23"]


def test_what_is_refused(footage, tmp_path):
    (ids := tmp_path / "ids.csv").write_text("shotpal_1\n\nshotpal_4\n")
    for hits, output, message in [
        ("pal", footage.folder.parent / "still.jpg", "would overwrite"),
        (ids, ids, "would overwrite"),
        ("pal", footage.folder / "thumbnails/1.jpg", "inside the library"),
        ("pal", tmp_path / "cut.fcpxml", "does not tell the format"),
        ("pal@2-1", tmp_path / "a.csv", "cannot go from 2 s to 1 s"),
        ("pal@60-61", tmp_path / "a.csv", "the video lasts"),
        ({"shot_id": "shotpal_2", "start": 1}, tmp_path / "a.csv", "both a start and an end"),
        ([], tmp_path / "a.csv", "no hits"),
    ]:
        with pytest.raises(UsageError, match=message):
            footage.export(hits, output)
    with pytest.raises(FormatError, match="line 3: The library has no shot 'shotpal_4'"):
        footage.export(ids, tmp_path / "a.csv")
    assert list(tmp_path.iterdir()) == [ids]


def test_the_guides_examples_run(library, tmp_path, monkeypatch):
    library.index(clip(tmp_path / "C0001.mp4"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHOTSEEK_LIBRARY", str(library.folder))
    guide = (Path(__file__).parents[2] / "docs/editing.md").read_text()
    script = "".join(re.findall(r"```sh\n(.*?)```", guide, re.DOTALL)).replace(
        "shotseek", shlex.join(COMMAND)
    )
    subprocess.run(["bash", "-eo", "pipefail", "-c", script], check=True)
    exec(re.findall(r"```python\n(.*?)```", guide, re.DOTALL)[0], {})
    assert {"dogs.xml", "dogs.otio", "picks.otio", "waves.pdf"} < {file.name for file in tmp_path.iterdir()}
    assert len(list((tmp_path / "dogs").iterdir())) == 2


@pytest.mark.parametrize("video", CAMERAS)
def test_a_table_without_seconds_goes_by_its_timecodes(footage, tmp_path, video):
    footage.export([f"{video}@0.2-0.6"], tmp_path / "both.csv")
    [row] = rows(tmp_path / "both.csv")
    (table := tmp_path / "typed.csv").write_text(
        f"video_id,Timecode In,Timecode Out\n{row['video_id']},{row['timecode_in']},{row['timecode_out']}",
        encoding="utf-8",
    )
    footage.export(table, tmp_path / "again.csv")
    [again] = rows(tmp_path / "again.csv")
    assert (again["first_frame"], again["frames"]) == (row["first_frame"], row["frames"])


def test_timecodes_that_cannot_count_are_named(footage, tmp_path):
    (table := tmp_path / "a.csv").write_text("video_id,timecode_in,timecode_out\npal,10:00:00:30,10:00:01:00")
    with pytest.raises(FormatError, match="line 2: '10:00:00:30' is no timecode at 25"):
        footage.export(table, tmp_path / "b.csv")
    table.write_text("video_id,timecode_in,timecode_out\npal,10:00:00:10,00:00:01:00")
    with pytest.raises(FormatError, match="00:00:01:00 is outside pal, whose timecodes start at 10:00:00:00"):
        footage.export(table, tmp_path / "b.csv")
    table.write_text("video_id,start,end,timecode_in,timecode_out\npal,0,1,10:00:00:05,10:00:01:00")
    with pytest.warns(ShotseekWarning, match="its timecodes differ"):
        footage.export(table, tmp_path / "b.csv")


def test_a_name_that_ends_in_a_slash_is_a_folder(footage, tmp_path):
    assert footage.export("pal@0-0.2", f"{tmp_path}/Selects v1.2/").files[0].parent.name == "Selects v1.2"
