"""Frames at given shares of a shot."""

import pytest
from PIL import Image

from shotseek.media.master import Boundaries
from tests.media.reading import difference, read, times
from tests.videos import cut_short, flat, pan, scene, write_video

THREE = (1 / 3, 1 / 2, 3 / 4)


@pytest.mark.parametrize(
    ("shots", "spans"),
    [
        ("whole", [(0, 8)]),
        ("detect", [(0, 2), (2, 3.2), (3.2, 8)]),
        (Boundaries(((0.4, 2), (5, 8))), [(0.4, 2), (5, 8)]),
    ],
)
def test_each_position_gives_the_frame_that_shows_there(tmp_path, shots, spans):
    pictures = [picture for seed, count in enumerate((50, 30, 120)) for picture in pan(seed, count, speed=4)]
    samples, decoded = read(write_video(tmp_path / "clip.mp4", pictures), shots, positions=THREE)
    assert decoded.shots.ravel() == pytest.approx([time for span in spans for time in span])
    assert [sample.shot for sample in samples] == sorted([*range(len(spans))] * 3)
    wanted = [start + share * (end - start) for start, end in spans for share in THREE]
    assert times(samples) == pytest.approx(wanted, abs=0.13)
    assert all(difference(sample.pixels, pictures[round(sample.time * 25)]) < 3 for sample in samples)


@pytest.mark.parametrize("black_first", [True, False])
def test_a_blank_frame_gives_way(tmp_path, black_first):
    black, lit = [flat(0)] * 80, pan(1, 20)
    path = write_video(tmp_path / "clip.mp4", black + lit if black_first else lit + black, gop_size=10)
    samples, _ = read(path, "whole", positions=THREE)
    assert [sample.pixels.mean() > 60 for sample in samples] == [True] * 3


def test_an_unchanged_picture_is_repeated(tmp_path):
    samples, _ = read(write_video(tmp_path / "clip.mp4", [scene(1)] * 50), "whole", positions=THREE)
    assert len(samples) == 3
    assert len(set(times(samples))) == 1


def test_every_shot_gives_every_position(tmp_path, clip):
    Image.fromarray(scene(1)).save(tmp_path / "still.png")
    assert len(read(tmp_path / "still.png", positions=THREE)[0]) == 3
    assert len(read(write_video(tmp_path / "black.mp4", [flat(0)] * 9), positions=THREE)[0]) == 3
    assert len(read(clip, Boundaries(((1, 1), (1.01, 1.02), (7, 9), (20, 30))), positions=THREE)[0]) == 12


def test_positions_count_within_what_is_readable(tmp_path, clip):
    (tmp_path / "cut.mp4").write_bytes(clip.read_bytes())
    samples, decoded = read(cut_short(tmp_path / "cut.mp4"), "whole", positions=(0.5,))
    assert decoded.problem
    assert 2 < decoded.shots[0, 1] < 7
    assert times(samples) == pytest.approx([decoded.shots[0, 1] / 2], abs=0.2)
