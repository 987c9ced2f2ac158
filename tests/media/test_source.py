"""Awkward, damaged and wrong files."""

import io
import shutil
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from shotseek.errors import MediaError
from shotseek.media.decode import decode
from shotseek.media.master import Boundaries
from tests.media.reading import difference, read, times
from tests.sounds import tone, write_tracks
from tests.videos import cut_short, edit, pan, scene, write_sound, write_video

SHOTS = np.array([[0, 2], [2, 3.2], [3.2, 8]])


def remux(source, target, *, shift=0, **options):
    with av.open(source) as old, av.open(target, "w", container_options=options) as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in old.demux(video=0):
            if packet.size:
                packet.pts += round(shift / packet.time_base)
                packet.dts += round(shift / packet.time_base)
                packet.stream = stream
                new.mux(packet)
    return target


def assert_true_times(samples, pictures, offset=0):
    for sample in samples:
        assert difference(sample.pixels, pictures[round(sample.time * 25) + offset]) < 3


@pytest.mark.parametrize("name", ["late.ts", "late.mkv", "late.mp4", "late.flv"])
def test_a_late_start_plays_from_zero(tmp_path, clip, pictures, name):
    samples, decoded = read(remux(clip, tmp_path / name, shift=600))
    assert decoded.shots == pytest.approx(SHOTS)
    assert (decoded.info.duration, decoded.problem) == (pytest.approx(8), None)
    assert_true_times(samples, pictures)


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.avi", "libx264"), ("a.h264", "libx264"), ("a.mpg", "mpeg2video"), ("a.mp4", "libx265")],
)
def test_other_containers_and_codecs(tmp_path, name, codec):
    pictures = edit(30, 45)
    options = {"libx265": {"x265-params": "log-level=none:crf=16"}, "mpeg2video": {"qmax": "3"}}.get(codec)
    path = write_video(tmp_path / name, pictures, codec=codec, max_b_frames=2, options=options)
    samples, decoded = read(path)
    assert (decoded.shots, decoded.problem) == (pytest.approx(np.array([[0, 1.2], [1.2, 3]])), None)
    assert_true_times(samples, pictures)
    assert times(read(path, Boundaries.from_seconds(decoded.shots))[0]) == times(samples)


def test_variable_rate(tmp_path, pictures):
    kept = [number for number in range(200) if number < 100 or number % 10 == 0]
    path = write_video(tmp_path / "a.mp4", [pictures[n] for n in kept], times=[n / 25 for n in kept])
    assert times(read(path, every=1)[0]) == pytest.approx([number / 25 for number in kept])
    assert read(path, Boundaries(((100, 101),), "frames"))[1].shots.tolist() == [pytest.approx([4, 4.8])]


def test_a_stream_copy_gives_the_frames_that_play(tmp_path, clip, pictures):
    samples, decoded = read(remux(clip, tmp_path / "a.mp4", shift=-0.4), every=1)
    assert (len(samples), decoded.info.duration, decoded.problem) == (190, pytest.approx(7.6), None)
    assert_true_times(samples, pictures, offset=10)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_file_cut_short_is_partial(tmp_path, clip, pictures, name):
    samples, decoded = read(cut_short(remux(clip, tmp_path / name, movflags="faststart")))
    assert "of 8.0 s could be read" in decoded.problem
    assert 3.5 < decoded.shots[-1, 1] < 6
    assert_true_times(samples[:2], pictures)


@pytest.mark.parametrize("threads", [1, 2])
def test_damage_in_the_middle_is_reported_and_passed(tmp_path, clip, threads):
    data = bytearray(clip.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 3000] = bytes(3000)
    (tmp_path / "a.mp4").write_bytes(data)
    _, decoded = read(tmp_path / "a.mp4", threads=threads)
    assert "could not be decoded" in decoded.problem
    assert decoded.shots[-1, 1] == pytest.approx(8)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("empty.mp4", b"", "is empty"),
        ("text.mp4", b"not a video\n" * 200, "not video or sound"),
        ("text.txt", b"not a video\n" * 200, "not video or sound"),
        ("text.mp3", b"not a song\n" * 200, "sound"),
        ("A001.R3D", b"\0\0\1\x44RED2" + bytes(999), "not video or sound"),
        ("concat.mp4", b"ffconcat version 1.0\nfile clip.mp4\n", "not video or sound"),
        (
            "hls.m3u8",
            b"#EXTM3U\n#EXT-X-TARGETDURATION:8\n#EXTINF:8,\nclip.mp4\n#EXT-X-ENDLIST\n",
            "not video",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_video_fails_with_its_cause(tmp_path, clip, name, content, cause):
    shutil.copy(clip, tmp_path)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(MediaError, match=f"{name}.*{cause}"):
        read(tmp_path / name)


def test_an_unknown_codec_is_not_taken_for_sound_alone(tmp_path):
    path = write_video(tmp_path / "raw.mov", pan(1, 5), sound_seconds=1)
    path.write_bytes(path.read_bytes().replace(b"avc1", b"brxq").replace(b"avcC", b"free"))
    with pytest.raises(MediaError, match="no decoder"):
        read(path)


@pytest.mark.parametrize("name", ["take:1.mp4", "-a.mp4", "50% #1.mp4", "%03d.mp4", "CLIP.MOV", "é北京.mp4"])
def test_names_are_plain_files(tmp_path, monkeypatch, name):
    path = write_video(tmp_path / name, [scene(1)])
    monkeypatch.chdir(tmp_path)
    assert difference(read(path.relative_to(tmp_path))[0][0].pixels, scene(1)) < 3


@pytest.mark.parametrize(
    ("name", "codec", "cover"), [("a.wav", "pcm_s16le", None), ("a.mp4", "aac", scene(1))]
)
def test_sound_alone_is_one_shot_without_samples(tmp_path, name, codec, cover):
    samples, decoded = read(write_sound(tmp_path / name, 3, codec=codec, cover=cover))
    assert (samples, decoded.thumbnails, decoded.info.width, decoded.problem) == ([], [b""], None, None)
    assert decoded.shots.tolist() == [pytest.approx([0, 3], abs=0.1)]


def test_cover_art_before_the_video(tmp_path):
    with av.open(tmp_path / "a.mov", "w") as container:
        contents = {"png": [scene(2, (640, 640))], "qtrle": [scene(1)] * 5}
        streams = [container.add_stream(codec, rate=25) for codec in contents]
        for stream, pictures in zip(streams, contents.values(), strict=True):
            stream.height, stream.width, stream.pix_fmt = *pictures[0].shape[:2], "rgb24"
        for stream, pictures in zip(streams, contents.values(), strict=True):
            for picture in [*map(av.VideoFrame.from_ndarray, pictures), None]:
                container.mux(stream.encode(picture))
    assert difference(read(tmp_path / "a.mov")[0][0].pixels, scene(1)) < 1


def test_info_keeps_what_an_export_needs(tmp_path):
    tags = {"timecode": "14:09:42:00", "creation_time": "2024-05-06T07:08:09Z"}
    rate = Fraction(24000, 1001)
    path = write_video(tmp_path / "a.mov", pan(1, 24), rate=rate, metadata=tags, sound_seconds=3)
    info = read(path)[1].info
    assert (info.frame_rate, info.timecode, info.audio) == (rate, "14:09:42:00", ("mono",))
    assert (info.recorded, info.duration) == ("2024-05-06T07:08:09+00:00", pytest.approx(3, abs=0.1))


def test_heartbeat_follows_the_file(clip):
    beats = []
    list(decode(clip, Boundaries(((0, 1),)), [], heartbeat=beats.append))
    assert (len(beats), beats[-1]) == (200, pytest.approx(1, abs=0.1))
    assert beats == sorted(beats)


@pytest.mark.parametrize(
    ("name", "size", "duration"),
    [
        ("animated.gif", (200, 133), 0.2),
        ("av1.mp4", (1080, 720), 1.09),
        ("delayed_start.mp4", (480, 320), 0.96),
        ("mpeg1_late_start.mpg", (320, 240), 3.6),
        ("mpeg2_interlaced.mpg", (512, 288), 2),
        ("mpeg2_late_start.ts", (640, 426), 0.11),
        ("nasa_two_video_streams.mp4", (480, 270), 13.05),
        ("non_square_pixels.mp4", (512, 288), 3),
        ("phone_hevc10_hdr_rotated.mov", (720, 1280), 0.11),
        ("rotate_and_reflect.mp4", (720, 1080), 1.07),
        ("speech_audio_only.mp3", (None, None), 11),
        ("variable_frame_rate.mp4", (480, 204), 10),
        ("vp9_10bit.webm", (426, 240), 3),
        ("vp9_odd_size.webm", (161, 121), 1),
    ],
)
def test_real_files(shared, name, size, duration):
    samples, decoded = read(shared / "data/formats" / name)
    assert ((decoded.info.width, decoded.info.height), decoded.problem) == (size, None)
    assert (decoded.shots[0, 0], decoded.info.duration) == (0, pytest.approx(duration, abs=0.05))
    if size[0]:
        assert {sample.shot for sample in samples} == set(range(len(decoded.shots)))
        width, height = Image.open(io.BytesIO(decoded.thumbnails[0])).size
        assert width / height == pytest.approx(size[0] / size[1], rel=0.01)


def test_a_real_hdr_sky_is_on_top_and_not_burnt_out(shared):
    [sample], _ = read(shared / "data/formats/phone_hevc10_hdr_rotated.mov")
    sky, roofs = sample.pixels[:120], sample.pixels[-80:]
    assert sky.mean() > roofs.mean() + 30
    assert sky.std() > 5 and (sky < 254).all()


def test_of_two_video_streams_the_larger_is_the_picture(tmp_path):
    with av.open(tmp_path / "a.mkv", "w") as container:
        streams = [(container.add_stream("ffv1", rate=25), p) for p in (scene(2, (160, 90)), scene(1))]
        for stream, picture in streams:
            stream.height, stream.width = picture.shape[:2]
        for stream, picture in streams:
            for frame in [*(av.VideoFrame.from_ndarray(picture) for _ in range(5)), None]:
                container.mux(stream.encode(frame))
    assert difference(read(tmp_path / "a.mkv")[0][0].pixels, scene(1)) < 3


def test_a_frame_past_the_limit_is_refused_from_the_header(tmp_path):
    (tmp_path / "a.y4m").write_bytes(b"YUV4MPEG2 W8194 H8192 F25:1 C420\nFRAME\n" + bytes(999))
    with pytest.raises(MediaError, match="8194x8192, over the limit of 67 megapixels"):
        read(tmp_path / "a.y4m")


def test_frames_that_grow_past_the_limit_are_not_decoded(tmp_path, monkeypatch):
    parts = [write_video(tmp_path / f"{n}.h264", pan(1, 30, (160 * n, 90 * n))) for n in (1, 4)]
    (tmp_path / "a.h264").write_bytes(b"".join(part.read_bytes() for part in parts))
    monkeypatch.setattr("shotseek.media.decoder.MAX_PIXELS", 320 * 180)
    _, decoded = read(tmp_path / "a.h264")
    assert "could not be decoded" in decoded.problem
    assert decoded.shots[-1, 1] < 1.3


def test_streams_that_appear_in_the_middle_of_a_broadcast_do_no_harm(tmp_path):
    picture = write_video(tmp_path / "1.ts", pan(1, 250, (64, 48)), codec="mpeg2video").read_bytes()
    sound = write_tracks(tmp_path / "2.ts", *[tone(1)] * 6, codec="mp2", picture="mpeg2video").read_bytes()
    stuffing = b"\x47\x1f\xff\x10".ljust(188, b"\xff") * 30_000  # more than FFmpeg looks at on opening
    (tmp_path / "a.ts").write_bytes(picture + stuffing + sound + stuffing + picture)
    decoded = read(tmp_path / "a.ts")[1]
    assert (decoded.shots[-1, 1], decoded.problem) == (pytest.approx(21, abs=0.1), None)


def test_a_picture_that_goes_on_in_another_stream_is_partial(tmp_path):
    first = write_video(tmp_path / "1.ts", pan(1, 300, (64, 48)), codec="mpeg2video")
    second = write_video(
        tmp_path / "2.ts", pan(2, 9, (64, 48)), container_options={"mpegts_start_pid": "900"}
    )
    (tmp_path / "a.ts").write_bytes(first.read_bytes() + second.read_bytes())
    assert "first 12.0 s could be read: a recording of another kind" in read(tmp_path / "a.ts")[1].problem


@pytest.mark.parametrize(("steps", "rate"), [((0.02, 0.047), 30), ((0.001, 0.001), 1000)])
def test_the_rate_of_a_clock_is_not_taken_for_that_of_the_frames(tmp_path, steps, rate):
    pictures, stamps = pan(1, 90, (64, 48)), np.random.default_rng(0).uniform(*steps, 90).cumsum()
    path = write_video(tmp_path / "a.webm", pictures, codec="libvpx", rate=1000, times=stamps)
    assert read(path)[1].info.frame_rate == pytest.approx(rate, abs=2)
