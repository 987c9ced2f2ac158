import wave
from fractions import Fraction

import av
import numpy as np
import pytest

from shotseek.errors import MediaError
from shotseek.media.clips import cut_clip
from shotseek.media.seeking import frames_at
from shotseek.records import View
from tests.numbered import numbered, numbers_in
from tests.sounds import RATE, read_pieces, silence, tone, write_tracks
from tests.videos import flat, pan, scene, write_video

NTSC = Fraction(30000, 1001)


def heard(path):
    """The seconds at which a clip's sound first and last is loud."""
    [piece] = read_pieces(path)
    return np.flatnonzero(np.abs(piece.samples) > 0.1)[[0, -1]] / RATE


@pytest.mark.parametrize(
    ("name", "rate", "codec"),
    [
        ("a.mp4", Fraction(24000, 1001), "libx264"),
        ("a.mov", 25, "libx264"),
        ("a.mkv", NTSC, "libx264"),
        ("a.ts", NTSC, "mpeg2video"),
        ("a.avi", 25, "mpeg4"),
    ],
)
def test_a_clip_has_exactly_its_frames(tmp_path, name, rate, codec):
    source = write_video(tmp_path / name, numbered(150), rate=rate, codec=codec, gop_size=24, max_b_frames=2)
    for first, last in (0, 3), (23, 24), (47, 73), (97, 150):
        cut_clip(source, round(float(first / rate), 6), round(float(last / rate), 6), tmp_path / "out.mp4")
        assert numbers_in(tmp_path / "out.mp4") == list(range(first, last))
        with av.open(tmp_path / "out.mp4") as clip:
            video = clip.streams.video[0]
            assert (video.start_time, video.average_rate) == (0, rate)
            assert video.duration * video.time_base == Fraction(last - first) / rate


def test_a_varying_rate_keeps_its_times(tmp_path):
    source = write_video(tmp_path / "a.mp4", numbered(6), times=[0, 0.04, 0.08, 3, 3.04, 9])
    cut_clip(source, 1, 5, tmp_path / "out.mp4")
    assert numbers_in(tmp_path / "out.mp4") == [2, 3, 4]
    with av.open(tmp_path / "out.mp4") as clip:
        assert [frame.time for frame in clip.decode()] == pytest.approx([0, 2, 2.04], abs=1e-3)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mov", {"picture": "mpeg4"}),
        ("a.mp4", {"picture": "mpeg4", "codec": "aac"}),
        ("a.ts", {"picture": "mpeg2video", "codec": "mp2", "start": 600}),
        ("a.wav", {}),
    ],
)
def test_sound_stays_in_step(tmp_path, name, options):
    track = np.concatenate([silence(7.5), tone(0.25), silence(2)])
    source = write_tracks(tmp_path / name, np.stack([track, track], 1), **options)
    cut_clip(source, 7, 8, tmp_path / "out.mp4")
    slack = 0.04 if name == "a.ts" else 0.003  # where the picture starts between two of the clock's frames
    assert heard(tmp_path / "out.mp4") == pytest.approx(heard(source) - 7, abs=slack)
    with av.open(tmp_path / "out.mp4") as clip:
        assert clip.duration / av.time_base == pytest.approx(1, abs=0.03)


def test_speech_on_the_third_of_eight_tracks_is_heard(tmp_path):
    tracks = [np.concatenate([silence(1), tone(1) * (number == 2)]) for number in range(8)]
    cut_clip(write_tracks(tmp_path / "a.mov", *tracks, picture="mpeg4"), 0.6, 1.4, tmp_path / "out.mp4")
    assert heard(tmp_path / "out.mp4")[0] == pytest.approx(0.4, abs=0.003)


@pytest.mark.parametrize("options", [{}, {"rotation": 90, "mirror": True}, {"pix_fmt": "yuv422p10le"}])
def test_the_picture_is_as_a_player_shows_it(tmp_path, options):
    source = write_video(tmp_path / "a.mp4", [scene(0)] * 3, **options)
    cut_clip(source, 0, 0.08, tmp_path / "out.mp4")
    with av.open(tmp_path / "out.mp4") as clip:
        frame = next(clip.decode())
    assert (frame.width, frame.rotation, frame.format.name) == (
        180 if "mirror" in options else 320,
        0,
        "yuv420p",
    )
    [shown] = frames_at(source, [0], View(frame.width, frame.height))
    assert np.abs(frame.to_ndarray(format="rgb24").astype(int) - shown).mean() < 3


def test_a_preview_is_small_and_plays_while_it_loads(tmp_path):
    source = write_video(tmp_path / "a.mp4", [flat((200, 30, 30), (1920, 1080))] * 2)
    cut_clip(source, 0, 1, tmp_path / "out.mp4", preview=True)
    with av.open(tmp_path / "out.mp4") as clip:
        assert (clip.streams[0].width, clip.streams[0].height, clip.streams[0].name) == (1280, 720, "h264")
    data = (tmp_path / "out.mp4").read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")


def test_every_awkward_real_file(shared, tmp_path):
    for source in sorted((shared / "data/formats").iterdir()):
        cut_clip(source, 0.04, 0.3, tmp_path / "out.mp4", preview=True)
        if source.suffix != ".mp3":
            theirs, ours = (
                frames_at(path, [time], View(32, 32))[0]
                for path, time in [(source, 0.05), (tmp_path / "out.mp4", 0.01)]
            )
            assert np.abs(ours.astype(int) - theirs).mean() < 4, source.name


def test_a_failure_leaves_the_output_as_it_was(tmp_path):
    source = write_video(tmp_path / "a.mp4", numbered(5))
    (tmp_path / "out.mp4").write_text("earlier")
    with pytest.raises(MediaError, match="ends before 9 s"):
        cut_clip(source, 9, 10, tmp_path / "out.mp4")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.mp4", "out.mp4"]
    assert (tmp_path / "out.mp4").read_text() == "earlier"


def test_a_preview_of_a_stream_that_starts_late_counts_from_zero(tmp_path):
    source = write_video(tmp_path / "a.ts", numbered(200), container_options={"output_ts_offset": "600"})
    cut_clip(source, 0, 8, tmp_path / "out.mp4", preview=True)
    assert numbers_in(tmp_path / "out.mp4") == list(range(200))


def test_a_time_lapse_of_a_frame_an_hour(tmp_path):
    source = write_video(tmp_path / "a.mp4", numbered(3), rate=Fraction(1, 3600))
    cut_clip(source, 3600, 10_800, tmp_path / "out.mp4")
    assert numbers_in(tmp_path / "out.mp4") == [1, 2]


@pytest.mark.parametrize(("channels", "spoken"), [(2, 1), (3, 2), (8, 3), (9, 8), (16, 15)])
def test_every_channel_of_a_recorder_is_heard(tmp_path, channels, spoken):
    samples = np.outer(np.r_[silence(0.2), tone(0.2)], np.arange(channels) == spoken)
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:  # which names no speakers
        file.setparams((channels, 2, RATE, 0, "NONE", ""))
        file.writeframes((samples * 32767).astype("<i2").tobytes())
    cut_clip(tmp_path / "a.wav", 0.1, 0.4, tmp_path / "out.mp4")
    assert heard(tmp_path / "out.mp4") == pytest.approx([0.1, 0.3], abs=0.003)


GREEN = (20, 200, 60)


def painted(matrix, color_range=1, size=(64, 48)):
    frame = av.VideoFrame.from_ndarray(flat(GREEN, size))
    return frame.reformat(format="yuv420p", dst_colorspace=matrix, dst_color_range=color_range)


def assert_green(path, count):
    with av.open(path) as clip:
        colours = [frame.to_ndarray(format="rgb24")[8, 8] for frame in clip.decode()]
    assert np.array(colours) == pytest.approx(np.array([GREEN] * count), abs=5)


@pytest.mark.parametrize("order", [1, -1])
def test_colours_hold_where_a_broadcast_mixes_kinds_of_frames(tmp_path, order):
    kinds = [
        (painted("ITU601"), {"colorspace": 6}),
        (painted("ITU709", 2), {"colorspace": 1, "color_range": 2}),
        (painted("ITU601"), {"colorspace": 6, "options": {"flags": "+ildct"}}),
    ][::order]
    parts = [write_video(tmp_path / "a.ts", [frame] * 5, **tags).read_bytes() for frame, tags in kinds]
    (tmp_path / "a.ts").write_bytes(b"".join(parts))
    cut_clip(tmp_path / "a.ts", 0, 9, tmp_path / "out.mp4")
    assert_green(tmp_path / "out.mp4", 15)


def test_untagged_hd_keeps_its_colours_in_a_smaller_preview(tmp_path):
    frame = painted("ITU709", size=(1280, 1280))
    frame.colorspace = 2
    cut_clip(write_video(tmp_path / "a.mp4", [frame]), 0, 1, tmp_path / "out.mp4", preview=True)
    assert_green(tmp_path / "out.mp4", 1)


def test_a_clip_loses_nothing_that_shows(shared, tmp_path):
    source = shared / "data/formats/av1.mp4"
    cut_clip(source, 0, 0.4, tmp_path / "out.mp4")
    with av.open(source) as old, av.open(tmp_path / "out.mp4") as new:
        pairs = zip(old.decode(video=0), new.decode(video=0), strict=False)
        errors = [np.square(a.to_ndarray().astype(float) - b.to_ndarray()).mean() for a, b in pairs]
    assert 10 * np.log10(255**2 / max(errors)) > 42


def test_a_disk_that_fills_as_the_clip_is_closed_is_named(tmp_path):
    resource = pytest.importorskip("resource")
    source = write_video(tmp_path / "a.mp4", pan(0, 5))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(MediaError, match=r"Cannot write .*out\.mp4"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
        try:
            cut_clip(source, 0, 1, tmp_path / "out.mp4")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == [source]
