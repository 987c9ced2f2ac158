from urllib.parse import unquote

import opentimelineio as otio
import pytest
from defusedxml import ElementTree

from shotseek.errors import ShotseekWarning
from tests.export.conftest import CAMERAS

# The second shot's first frame counted from midnight, and its in and out points. Drop-frame keeps the labels
# 01:00:00;00 and ;01, and non-drop keeps those of every minute.
SECOND_SHOTS = {
    "film": (50982 * 24 + 20, "14:09:42:20 14:09:44:19"),
    "pal": (36000 * 25 + 20, "10:00:00:20 10:00:02:17"),
    "drop": (107892 - 30 + 20, "00:59:59;20 01:00:01;07"),
    "nondrop": (7259 * 30 + 20, "02:00:59:20 02:01:01:07"),
}


def read(path, rate=None):
    options = {"rate": float(rate)} if path.suffix == ".edl" else {}
    return otio.adapters.read_from_file(str(path), **options)


def frames(clip):
    return round(clip.source_range.start_time.value, 6), round(clip.source_range.duration.value, 6)


@pytest.mark.parametrize("suffix", ["otio", "xml", "edl"])
@pytest.mark.parametrize("name", SECOND_SHOTS)
def test_timelines_read_back_with_the_right_frames(footage, tmp_path, name, suffix):
    (rate, _), (first, labels) = CAMERAS[name], SECOND_SHOTS[name]
    [file] = footage.export([f"shot{name}_{n}" for n in (2, 1, 2)], tmp_path / f"cut.{suffix}").files
    timeline = read(file, rate)
    assert [track.kind for track in timeline.tracks] == ["Video", "Audio"][: 1 + (name == "pal")]
    for track in timeline.tracks:
        assert list(map(frames, track)) == [(first, 47), (first - 20, 20), (first, 47)]
        assert track[0].source_range.start_time.rate == pytest.approx(float(rate), abs=1e-12)
        assert track[0].media_reference.target_url == (footage.folder.parent / f"{name}.mov").as_uri()
    if suffix == "edl":
        _, mode, _, event = file.read_text().splitlines()[:4]
        assert mode == ("FCM: DROP FRAME" if name == "drop" else "FCM: NON-DROP FRAME")
        assert f" {labels} 01:00:00" in event
    if suffix == "xml":
        item = ElementTree.parse(file).find(".//clipitem")
        found = [item.findtext(tag) for tag in ("in", "out", "file/timecode/string")]
        assert found == ["20", "67", CAMERAS[name][1]]


def test_mixed_rates_keep_their_own_frames(footage, tmp_path):
    shots = ["shotfilm_2", "shotpal_2", "shotdrop_2", "shotpal_1", "shotslow_2"]
    starts = [SECOND_SHOTS[name][0] for name in ("film", "pal", "drop")] + [900_000]
    [file] = footage.export(shots, tmp_path / "cut.otio").files
    assert list(map(frames, read(file).tracks[0])) == list(
        zip([*starts, 20], [47, 47, 47, 20, 47], strict=True)
    )

    [file] = footage.export(shots, tmp_path / "cut.xml").files
    clips = list(read(file).tracks[0])
    assert [frames(clip)[0] for clip in clips] == [*starts, round(20 / 15 * 25)]
    seconds = [47 / 23.976, 47 / 25, 47 / 29.97, 20 / 25, 47 / 15]
    assert [clip.duration().to_seconds() for clip in clips] == pytest.approx(seconds, abs=1 / 25)

    with pytest.warns(ShotseekWarning, match="there are 3 of them"):
        files = footage.export(shots, tmp_path / "cut.edl").files
    assert [file.name for file in files] == ["cut.edl", "cut.23.976.edl", "cut.29.97df.edl"]
    assert len(read(files[0], 25).tracks[0]) == 3
    assert frames(read(files[2], CAMERAS["drop"][0]).tracks[0][0]) == (starts[2], 47)


def test_a_named_rate_sets_the_sequence(footage, tmp_path):
    [file] = footage.export("shotpal_2", tmp_path / "cut.xml", rate=50).files
    assert read(file).global_start_time == otio.opentime.RationalTime(180_000, 50)
    assert frames(read(file).tracks[0][0]) == (900_020, 47)


@pytest.mark.parametrize("suffix", ["otio", "xml", "edl"])
def test_sound_stills_and_odd_names(footage, tmp_path, suffix):
    [file] = footage.export(["still", "sound", "=a&<b>é"], tmp_path / f"cut.{suffix}").files
    timeline = read(file, 25)
    still, gap, odd = timeline.video_tracks()[0]
    assert (frames(still), gap.schema_name(), frames(gap), odd.name) == (
        (0, 125),
        "Gap",
        (0, 50),
        "=a&<b> é.mov",
    )
    assert unquote(odd.media_reference.target_url).endswith("/=a&<b>\n é.mov")
    assert [track.find_clips()[0].name for track in timeline.audio_tracks()] == ["sound.wav"] * (
        1 + (suffix != "otio")
    )


def test_a_long_edl_is_split(footage, tmp_path):
    with pytest.warns(ShotseekWarning, match="999 events"):
        _, second = footage.export(["shotfilm_1"] * 1000, tmp_path / "cut.edl").files
    assert (second.name, len(read(second, 24).tracks[0])) == ("cut.23.976.2.edl", 1)
