import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shotseek.fusion.combine import bottom_rows, bounds, min_max, reciprocal_ranks, top_rows, weighted_sum

NAN = float("nan")


def floats(*values):
    return np.array(values, np.float32)


def test_min_max_scales_by_the_bounds_and_keeps_gaps():
    scores = floats(2, 4, NAN, 3)
    scaled = min_max(scores, *bounds(scores))
    assert scaled.dtype == np.float32
    np.testing.assert_array_equal(scaled, [0, 1, NAN, 0.5])


@pytest.mark.parametrize("scores", [floats(3, 3, 3), floats(3, NAN, 3), floats(NAN, NAN), floats()])
def test_a_source_that_tells_nothing_apart_gives_zero(scores):
    assert not min_max(scores, *bounds(scores)).any()
    assert not reciprocal_ranks(scores).any()


def test_reciprocal_ranks_are_shared_on_a_tie_and_end_at_the_depth():
    credit = reciprocal_ranks(floats(5, 9, 5, NAN, 2, 1), depth=2)
    np.testing.assert_allclose(credit, [1 / 62, 1 / 61, 1 / 62, NAN, 0, 0])


def test_a_gap_takes_the_weighted_mean_of_the_other_sources():
    total = weighted_sum([floats(0.8, 0.8, NAN), floats(0.2, 0.2, NAN), floats(0.6, NAN, NAN)], [2, 1, 1])
    assert total.dtype == np.float32
    np.testing.assert_allclose(total, [2.4, 2.4, 0], rtol=1e-6)


@given(st.lists(st.sampled_from([NAN, -np.inf, -1, 0, 0.5, 1, 2, 3]), max_size=80), st.integers(0, 12))
def test_top_rows_equal_a_stable_sort(values, k):
    scored = [row for row, value in enumerate(values) if not np.isnan(value)]
    assert top_rows(floats(*values), k).tolist() == sorted(scored, key=lambda row: -values[row])[:k]


@pytest.mark.parametrize("arrange", [np.copy, np.sort, np.round, np.zeros_like])
def test_top_rows_of_a_large_array(arrange):
    scores = arrange(np.random.default_rng(0).standard_normal(100_003, np.float32))
    np.testing.assert_array_equal(top_rows(scores, 1000), np.argsort(-scores, kind="stable")[:1000])


@given(st.integers(0, 999), st.sampled_from([0, 3, 64, 65, 9000]), st.sampled_from([3, 10**6]))
def test_bottom_rows_equal_a_stable_sort(seed, size, values):
    random = np.random.default_rng(seed)
    scores = np.where(random.random(size) < 0.2, np.nan, random.integers(values, size=size)).astype(
        np.float32
    )
    truth = np.argsort(scores, kind="stable")[: min(64, (~np.isnan(scores)).sum())]
    assert bottom_rows(scores, 64).tolist() == truth.tolist()
