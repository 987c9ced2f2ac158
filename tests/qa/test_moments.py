from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from shotseek.qa.moments import Curve, richest

SCORES = st.lists(st.integers(-5, 5), min_size=1, max_size=30).map(lambda scores: np.array(scores, float))


def curve(scores):
    """A frame every two seconds."""
    starts = 2.0 * np.arange(len(scores))
    return Curve(starts, starts + 2, np.array(scores, float))


def spans(windows):
    return [(window.start, window.end) for window in windows]


@given(SCORES)
def test_the_richest_stretch_is_that_of_brute_force(gains):
    total, first, stop = richest(gains, slice(0, len(gains)))
    sums = [gains[a:b].sum() for a in range(len(gains)) for b in range(a + 1, len(gains) + 1)]
    assert total == gains[first:stop].sum() == max(sums)


@given(SCORES, st.integers(1, 10))
def test_windows_are_in_order_of_score_and_never_overlap(scores, count):
    windows = curve(scores).windows(count)
    assert 1 <= len(windows) <= count
    assert all(one.score >= other.score for one, other in pairwise(windows))
    assert all(one[0] < one[1] <= other[0] for one, other in pairwise(sorted(spans(windows))))


def test_a_weak_frame_does_not_split_a_moment_and_a_lone_one_comes_second():
    assert spans(curve([0, 0, 9, 9, 2, 9, 9, 0, 0, 0, 0, 10, 0, 0]).windows(10)) == [(4, 14), (22, 24)]


def test_a_short_event_is_found_in_ten_hours():
    scores = np.random.default_rng(0).normal(0, 0.1, 18_000)
    scores[9000:9002] = 1
    assert spans(curve(scores).windows(1)) == [(18_000, 18_004)]


def test_an_even_video_is_one_window_and_highlights_follow_the_clock():
    assert spans(curve([1, 1, 1]).windows(5)) == [(0, 6)]
    assert curve([1, 5, 3]).every(2) == [1, 5, 3]
    assert curve([]).windows(5) == curve([]).every(2) == []
