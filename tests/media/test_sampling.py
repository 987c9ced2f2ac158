import gc
import io

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from shotseek.media.decode import decode
from shotseek.media.decoder import Decoder
from shotseek.media.frame import Frame
from shotseek.media.master import Boundaries
from shotseek.records import FrameRequest, Sampling, View
from tests.media.reading import WHOLE_PICTURE, difference, read, times
from tests.videos import edit, flat, pan, scene, write_video


def test_each_part_gives_its_middle_frame(clip, pictures):
    samples, _ = read(clip)
    assert [sample.shot for sample in samples] == [0, 1, 2, 2]
    assert [sample.start for sample in samples] == pytest.approx([0, 2, 3.2, 5.2])
    assert times(samples) == pytest.approx([1, 2.6, 4.2, 6.6], abs=0.2)
    assert all(difference(sample.pixels, pictures[round(sample.time * 25)]) < 3 for sample in samples)


def test_whole_is_one_shot(clip):
    samples, decoded = read(clip, "whole")
    assert decoded.shots.tolist() == [[0, 8]]
    assert times(samples) == pytest.approx([1, 3, 5, 7], abs=0.1)


def test_every_nth_frame_and_one_of_each_shot(clip):
    assert times(read(clip, every=10)[0]) == pytest.approx(np.arange(0, 8, 0.4))
    assert times(read(clip, every=100)[0]) == pytest.approx([0, 2, 4])


def test_requests_with_one_sampling_share_frames(clip):
    requests = [FrameRequest(Sampling(), View(size, size)) for size in (32, 48)]
    *samples, decoded = decode(
        clip, "detect", [*requests, FrameRequest(Sampling(1), View(8, 8))], thumbnails=False
    )
    small, large, dense = ([sample for sample in samples if sample.request == index] for index in range(3))
    assert times(small) == times(large)
    assert (small[0].pixels.shape, large[0].pixels.shape, len(dense)) == ((32, 32, 3), (48, 48, 3), 8)
    assert decoded.thumbnails == [b""] * 3


@pytest.mark.parametrize("shots", ["detect", "whole", Boundaries(((0, 4),))])
def test_black_and_a_fade_in_give_no_blank_picture(tmp_path, shots):
    fade = [(scene(1) * share).astype(np.uint8) for share in np.linspace(0, 1, 25)]
    samples, decoded = read(write_video(tmp_path / "a.mp4", [flat(0)] * 50 + fade + [scene(1)] * 25), shots)
    [thumbnail] = decoded.thumbnails
    assert all(
        picture.mean() > 80 for picture in (samples[0].pixels, np.array(Image.open(io.BytesIO(thumbnail))))
    )


@pytest.mark.parametrize("shots", ["whole", Boundaries(((0, 2),))])
def test_a_blank_middle_frame_gives_way(tmp_path, shots):
    path = write_video(tmp_path / "a.mp4", [flat(0)] * 40 + [scene(1)] * 10, gop_size=5)
    [sample], _ = read(path, shots)
    assert difference(sample.pixels, scene(1)) < 3


def test_an_all_black_shot_still_has_a_sample(tmp_path):
    assert len(read(write_video(tmp_path / "a.mp4", [flat(0)] * 150))[0]) == 1


def test_a_small_event_in_an_hour_of_a_noisy_fixed_camera(tmp_path):
    random = np.random.default_rng(0)
    noisy = [np.clip(scene(1) + random.normal(0, 5, (180, 320, 1)), 0, 255) for _ in range(7)]
    with_object = noisy[0].copy()
    with_object[80:88, 150:156] = 0
    quiet, event = (
        [av.VideoFrame.from_ndarray(picture.astype(np.uint8)).reformat(format="yuv420p") for picture in group]
        for group in (noisy, [with_object])
    )
    pictures = (event[0] if 2000 <= second < 2003 else quiet[second % 7] for second in range(3600))
    path = write_video(tmp_path / "a.mp4", pictures, rate=1, options={"preset": "ultrafast", "crf": "26"})
    samples = []
    for item in decode(path, "detect", [FrameRequest(Sampling(), WHOLE_PICTURE)], threads=1):
        assert sum(type(thing) is Frame for thing in gc.get_objects()) < 40
        samples.append(item)
    _, seen, after, decoded = samples
    assert (len(decoded.shots), seen.start, seen.time) == (1, 2000, 2001)
    assert after.start == pytest.approx(2003, abs=1)


def test_a_slide_held_for_long_is_sampled(tmp_path):
    path = write_video(tmp_path / "a.mkv", [scene(1), scene(2), scene(3)], times=[0, 1.9, 30], max_b_frames=0)
    samples, _ = read(path, "whole")
    assert difference(samples[1].pixels, scene(2)) < 3


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("params", ["keyint=12", "keyint=17:scenecut=0:open-gop=1:b-adapt=0", "bframes=0"])
def test_stored_shots_give_the_same_frames(tmp_path, params, threads):
    path = write_video(
        tmp_path / "a.mp4", edit(37, 140, 21, 77, size=(160, 96)), options={"x264-params": params}
    )
    first, decoded = read(path)
    second, again = read(path, Boundaries.from_seconds(decoded.shots), threads=threads)
    assert times(second) == times(first)
    assert all(np.array_equal(a.pixels, b.pixels) for a, b in zip(first, second, strict=True))
    assert (again.info, again.thumbnails, again.problem) == (decoded.info, decoded.thumbnails, None)


def test_frames_that_nothing_needs_are_not_decoded(tmp_path, monkeypatch):
    path = write_video(tmp_path / "a.mp4", pan(1, 200), options={"x264-params": "keyint=21:b-adapt=0"})
    decoded_frames = []
    place = Decoder._place
    monkeypatch.setattr(Decoder, "_place", lambda *args: decoded_frames.append(1) or place(*args))
    for shots, most in (("detect", 140), (Boundaries(((0, 8),)), 70)):
        decoded_frames.clear()
        read(path, shots)
        assert len(decoded_frames) < most


def test_master_shots_of_no_length_or_one_frame(clip, pictures):
    spans = ((0, 0), (0.04, 1.96), (2, 2), (2.04, 5), (5.04, 5.04), (5.08, 7.96))
    samples, decoded = read(clip, Boundaries(spans))
    assert (decoded.shots.tolist(), decoded.problem) == ([list(span) for span in spans], None)
    assert [sample.shot for sample in samples] == list(range(6))
    assert all(difference(sample.pixels, pictures[round(sample.time * 25)]) < 3 for sample in samples)


def test_master_shots_in_frames(clip):
    _, decoded = read(clip, Boundaries(((0, 49), (50, 50), (51, 199)), "frames"))
    assert decoded.shots == pytest.approx(np.array([[0, 2], [2, 2.04], [2.04, 8]]))


def test_master_shots_past_the_end_are_kept_and_match_nothing(clip):
    samples, decoded = read(clip, Boundaries(((0, 8), (10, 12), (12, 14))))
    assert (len(decoded.shots), decoded.thumbnails[1:]) == (3, [b"", b""])
    assert "last 2 of 3" in decoded.problem
    assert [(sample.shot, sample.pixels.max()) for sample in samples[-2:]] == [(1, 0), (2, 0)]


@settings(max_examples=30)
@given(
    st.lists(st.tuples(st.floats(0, 9), st.floats(0, 5)), min_size=1, max_size=8),
    st.one_of(st.builds(Sampling, st.floats(0.1, 20)), st.builds(Sampling, every=st.integers(1, 300))),
)
def test_any_given_shots_all_get_samples_within_them(clip, rows, sampling):
    spans = tuple(sorted((start, start + length) for start, length in rows))
    *samples, decoded = decode(clip, Boundaries(spans), [FrameRequest(sampling, View(8, 8))], threads=1)
    shots = [sample.shot for sample in samples]
    assert (shots, set(shots), len(decoded.thumbnails)) == (sorted(shots), set(range(len(spans))), len(spans))
    for sample in samples:
        assert spans[sample.shot][0] <= sample.start <= sample.time <= spans[sample.shot][1]


def test_a_change_of_tint_alone_is_no_cut_but_is_sampled(tmp_path):
    white = np.full((180, 320, 3), 245, np.uint8)
    white[np.arange(180) % 20 < 2] = white[:, np.arange(320) % 40 < 2] = 0
    yellow = (white * [1, 0.95, 0.3]).astype(np.uint8)
    samples, decoded = read(write_video(tmp_path / "a.mp4", [white] * 100 + [yellow] * 50))
    assert len(decoded.shots) == 1
    assert [np.median(sample.pixels[..., 2]) > 128 for sample in samples] == [True, False]
