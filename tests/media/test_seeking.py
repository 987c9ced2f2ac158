import av
import numpy as np
import pytest
from PIL import Image

from shotseek.errors import MediaError, UsageError
from shotseek.media.seeking import frames_at
from shotseek.records import View
from tests.media.reading import read
from tests.videos import cut_short, flat, scene, write_sound, write_video

SIZE = (64, 48)
VIEW = View(*SIZE)


def numbered(count):
    """Each picture shows its number in binary, as stripes."""
    bits = (np.arange(count)[:, None] >> np.arange(16)) & 1
    return [flat(0, SIZE) + (255 * row.repeat(4)[:, None]).astype(np.uint8) for row in bits]


def number_of(picture):
    return int((picture[24, 2::4, 1] > 128) @ (1 << np.arange(16)))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {}),
        ("open.mp4", {"options": {"x264-params": "open-gop=1"}}),
        ("a.mkv", {}),
        ("a.ts", {"container_options": {"output_ts_offset": "600"}}),
        ("late.mkv", {"container_options": {"output_ts_offset": "600"}}),
        ("a.avi", {"codec": "mpeg4"}),
    ],
)
def test_each_time_gives_the_frame_that_shows_then(tmp_path, name, options):
    path = write_video(tmp_path / name, numbered(2500), gop_size=50, **options)
    numbers = [*np.random.default_rng(0).integers(0, 300, 12).tolist(), 2449, 0, 1250, 1249, 1250, 2499]
    for offset in (0, 0.03):
        pictures = frames_at(path, [number / 25 + offset for number in numbers], VIEW)
        assert list(map(number_of, pictures)) == numbers
    assert number_of(frames_at(path, [500], VIEW)[0]) == 2499


def test_frames_are_upright_and_a_still_is_its_own_frame(tmp_path):
    turned = write_video(tmp_path / "turned.mp4", [scene(0)] * 5, rotation=90)
    (picture,) = frames_at(turned, [0.1], View(320, 180, "inside"))
    assert np.abs(picture - np.rot90(scene(0)).astype(int)).mean() < 4
    Image.fromarray(scene(1)).save(tmp_path / "still.png")
    assert (frames_at(tmp_path / "still.png", [0], View(320, 180))[0] == scene(1)).all()


def test_a_file_without_a_picture_is_named(tmp_path):
    with pytest.raises(MediaError, match=r"tone\.wav has no picture"):
        frames_at(write_sound(tmp_path / "tone.wav", 1), [0], VIEW)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {"container_options": {"movflags": "faststart"}}),
        ("fragments.mp4", {"container_options": {"movflags": "frag_keyframe+empty_moov"}}),
        ("a.mkv", {}),
        ("a.mxf", {"codec": "mpeg2video"}),
    ],
)
def test_seeking_agrees_with_reading_on_before_and_after_a_file_is_cut_short(tmp_path, name, options):
    path = write_video(tmp_path / name, numbered(250), gop_size=12, **options)
    assert [number_of(frames_at(path, [time], VIEW)[0]) for time in (5, 1e18)] == [125, 249]
    samples, _ = read(cut_short(path), "whole", every=1, view=VIEW)
    for time, sample in (samples[75].time, samples[75]), (9, samples[-1]), (100, samples[-1]):
        assert number_of(frames_at(path, [time], VIEW)[0]) == number_of(sample.pixels)


def test_a_time_before_the_first_key_frame_gives_the_first_picture(tmp_path):
    whole = write_video(
        tmp_path / "a.mp4", numbered(150), options={"x264-params": "keyint=100:scenecut=0:bframes=0"}
    )
    with av.open(whole) as old, av.open(tmp_path / "b.mp4", "w") as new:
        stream = new.add_stream_from_template(old.streams[0])
        for packet in list(old.demux())[1:-1]:
            packet.stream = stream
            new.mux(packet)
    assert number_of(frames_at(tmp_path / "b.mp4", [2], VIEW)[0]) == 100


@pytest.mark.parametrize("time", [np.inf, np.nan])
def test_a_time_must_be_finite(clip, time):
    with pytest.raises(UsageError, match="finite"):
        frames_at(clip, [0, time], VIEW)
