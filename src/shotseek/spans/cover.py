"""Choose the remembered spans from which a span is put together (LVS: Lee and Park).

A cover of n pieces costs r * n, plus the length of each piece that must be decoded and run through the
model. The paper hands that to an SMT solver. On a time line it is a shortest path.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple


class Span(NamedTuple):
    """Whole milliseconds, so that pieces meet exactly."""

    start_ms: int
    end_ms: int

    @property
    def length_ms(self) -> int:
        return self.end_ms - self.start_ms

    def divided(self, longest_ms: int) -> list["Span"]:
        """Itself if it is short enough. Else it is cut at multiples of this length, as its neighbours are."""
        if self.length_ms <= longest_ms:
            return [self]
        first_cut = (self.start_ms // longest_ms + 1) * longest_ms
        cuts = [self.start_ms, *range(first_cut, self.end_ms, longest_ms), self.end_ms]
        return list(map(Span, cuts, cuts[1:]))


def cheapest_cover(span: Span, remembered: Iterable[Span], piece_cost_ms: int) -> list[Span]:
    """Pieces that fill `span` end to end, in order. Those that are not remembered are the gaps."""
    starts_by_end = defaultdict(list)
    times = set(span)
    for start, end in remembered:
        if span.start_ms <= start and end <= span.end_ms:
            starts_by_end[end].append(start)
            times |= {start, end}

    # For each time, the cost of covering all before it, and where the last piece then starts.
    best = {span.start_ms: (0, span.start_ms)}
    gap_start = span.start_ms  # a gap costs its length, so the best start for one is the same for any end
    for time in sorted(times)[1:]:
        ways = [(best[start][0], start) for start in starts_by_end[time]]
        cost, start = min([*ways, (best[gap_start][0] + time - gap_start, gap_start)])
        best[time] = cost + piece_cost_ms, start
        if best[time][0] - time < best[gap_start][0] - gap_start:
            gap_start = time

    pieces, end = [], span.end_ms
    while end > span.start_ms:
        pieces.append(Span(best[end][1], end))
        end = best[end][1]
    return pieces[::-1]
