import json

import numpy as np
import pytest

from tests.media.reading import read
from tests.videos import edit, flat, pan, scene, write_video


def cuts_in(tmp_path, pictures, rate=25):
    _, decoded = read(write_video(tmp_path / "a.mp4", pictures, rate=rate))
    return [round(start * rate) for start in decoded.shots[1:, 0]]


def blend(a, b, frames):
    return [(a * (1 - share) + b * share).astype(np.uint8) for share in np.linspace(0, 1, frames)]


def test_cuts_among_b_frames_are_exact(clip):
    assert read(clip)[1].shots == pytest.approx(np.array([[0, 2], [2, 3.2], [3.2, 8]]))


@pytest.mark.parametrize("rate", [3, 25])
def test_short_shots(tmp_path, rate):
    assert cuts_in(tmp_path, edit(9, 4, 12, 5), rate) == [9, 13, 25]


def test_flat_colours_are_shots(tmp_path):
    assert cuts_in(tmp_path, [flat((200, 0, 0))] * 20 + [flat((0, 0, 200))] * 20) == [20]


@pytest.mark.parametrize("frames", [1, 3])
def test_a_flash_is_no_cut(tmp_path, frames):
    pictures = pan(1, 50)
    pictures[20 : 20 + frames] = [flat(255)] * frames
    assert cuts_in(tmp_path, pictures) == []


def test_a_light_switched_on_is_no_cut(tmp_path):
    assert cuts_in(tmp_path, [scene(1) // 2] * 20 + [scene(1)] * 20) == []


@pytest.mark.parametrize("repeats", [1, 2])
def test_fast_motion_is_no_cut(tmp_path, repeats):
    assert cuts_in(tmp_path, [picture for picture in pan(1, 30, speed=25) for _ in range(repeats)]) == []


def test_a_cut_into_fast_motion(tmp_path):
    assert cuts_in(tmp_path, pan(1, 20) + pan(2, 20, speed=20)) == [20]


def test_a_dissolve_is_one_cut(tmp_path):
    [cut] = cuts_in(tmp_path, [scene(1)] * 30 + blend(scene(1), scene(2), 20) + [scene(2)] * 30)
    assert 30 <= cut < 50


def test_a_fade_through_black_is_one_cut(tmp_path):
    fades = blend(scene(1), flat(0), 15) + [flat(0)] * 5 + blend(flat(0), scene(2), 15)
    [cut] = cuts_in(tmp_path, [scene(1)] * 30 + fades + [scene(2)] * 30)
    assert 30 <= cut < 65


def test_real_news(shared):
    truth = json.loads((shared / "data/cuts.json").read_text())["news.mp4"]["hard_cuts"]
    assert read(shared / "data/shots/news.mp4")[1].shots[1:, 0] * 30 == pytest.approx(truth, abs=2)


def test_real_variable_rate(shared):
    _, decoded = read(shared / "data/formats/variable_frame_rate.mp4")
    assert decoded.shots[1:, 0] == pytest.approx([3.754, 8.759], abs=0.001)
