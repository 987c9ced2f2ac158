from itertools import combinations, pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from shotseek.spans.cover import Span, cheapest_cover

spans = st.lists(st.integers(0, 11), min_size=2, max_size=2, unique=True).map(
    lambda ends: Span(*sorted(ends))
)


def cost(pieces, remembered, r):
    return sum(r + (0 if piece in remembered else piece[1] - piece[0]) for piece in pieces)


@settings(max_examples=400)
@given(st.integers(0, 2), st.integers(8, 11), st.sets(spans, max_size=14), st.integers(0, 4))
def test_the_cover_costs_what_the_best_of_all_divisions_does(start, end, remembered, r):
    cover = cheapest_cover(Span(start, end), remembered, r)
    assert [start, *(piece.end_ms for piece in cover)] == [*(piece.start_ms for piece in cover), end]
    every_division = (
        pairwise([start, *cuts, end])
        for count in range(end - start)
        for cuts in combinations(range(start + 1, end), count)
    )
    assert cost(cover, remembered, r) == min(cost(pieces, remembered, r) for pieces in every_division)


def test_two_short_spans_beat_the_longest():
    remembered = [Span(20, 80), Span(0, 50), Span(50, 95), Span(90, 120)]
    assert cheapest_cover(Span(0, 100), remembered, 2) == [(0, 50), (50, 95), (95, 100)]


@given(st.integers(0, 10**7), st.integers(1, 10**5), st.integers(500, 8000))
def test_a_long_span_is_cut_at_multiples(start, length, longest):
    parts = Span(start, start + length).divided(longest)
    assert [start, *(part.end_ms for part in parts)] == [*(part.start_ms for part in parts), start + length]
    assert all(0 < part.length_ms <= longest for part in parts)
    assert all(part.start_ms % longest == 0 for part in parts[1:])
    assert all(one.length_ms + other.length_ms > longest for one, other in pairwise(parts))
