"""One search: queries in, ranked rows or hits out."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from shotseek.avs.encoder_source import EncoderSource, Scanner, scan_together
from shotseek.avs.hits import folded, pair_hits, row_hits
from shotseek.avs.query import Query
from shotseek.avs.ranking import Fusion
from shotseek.avs.registry import QUOTE, Offer
from shotseek.avs.scope import Scope
from shotseek.avs.sequence import Sequences
from shotseek.avs.source import Scores, Source
from shotseek.avs.text_sources import quotes, warn_unspoken
from shotseek.config import Settings
from shotseek.errors import UsageError
from shotseek.fusion.weights import Weights
from shotseek.machine import cores, in_parallel
from shotseek.records import Floats, Hit, Indices, Unit, known
from shotseek.runs.run import check_depth
from shotseek.store.catalogue import Video

_SCORE_BYTES = 2 << 30  # for the scores of the queries that share one pass over the vectors
_FOLDED_DEPTH = 1000
_MOST_FOLDED = 5000  # hits beyond the k-th that are looked at to fill the places of folded ones

# Ranking holds the GIL. Threads that leave one scan take turns, so the first can go on to use idle cores.
_TURNS = threading.Semaphore(max(cores() // 2, 1))


@dataclass(frozen=True)
class Search:
    """A scope, the sources that score it, and how they are fused."""

    scope: Scope
    sources: Mapping[str, Source]
    offers: Mapping[str, Offer]  # behind each source
    settings: Settings
    weights: Weights | None

    def rank(self, queries: Sequence[Query], k: int) -> Iterator[tuple[Indices, Floats]]:
        """The best rows for each query, and their scores."""
        check_depth(k)

        def rank_one(answers: Mapping[str, Scores]) -> tuple[Indices, Floats]:
            if not answers:
                return np.empty(0, np.intp), np.empty(0, np.float32)
            rows, scores = (fusion := self._fuse(answers)).best(k)
            return fusion.in_scope(rows), scores

        for batch in self.batches(queries):
            yield from in_parallel(rank_one, self._answers(batch, k))

    def batches(self, queries: Sequence[Any]) -> Iterator[Sequence[Any]]:
        size = min(max(_SCORE_BYTES // max(4 * self.scope.size * len(self.sources), 1), 1), 256)
        return (queries[start : start + size] for start in range(0, len(queries), size))

    def hits(
        self, query: Query, k: int, *, then: Query | None = None, by: Unit | None = None, fold: bool = False
    ) -> list[Hit]:
        """Unlike a run, these leave out the rows in which no source found anything, and those marked bad.

        With `then`, the scope is of shots, and `by` says what to rank.
        """
        check_depth(k)
        parts = [query, then] if then else [query]
        if QUOTE not in self.sources and (quoted := [quote for part in parts for quote in quotes(part.text)]):
            warn_unspoken(quoted, "The library has no speech in which to look for")
        self._check_heard(query, then)
        videos, bad = self.scope.snapshot.videos, {each.name for each in query.bad}
        left_out = sum(len(videos[name].shots) if name in videos else 1 for name in bad)
        answers = self._answers(parts, 0 if then else k + left_out + fold * _FOLDED_DEPTH)
        if not all(answers):
            return []
        with _TURNS:
            find = self._finder(list(map(self._fuse, answers)), by or self.scope.by)
            return self._choose(find, k, bad, fold)

    def curve(self, query: Query, video: Video) -> list[tuple[float, float]]:
        """The time of each of a video's frames, and its cosine under the first encoder that can answer."""
        for scanner in self._scanners("A score curve"):
            rows = self.scope.snapshot.rows(scanner.index.name, video.id)
            if rows and (vector := scanner.embed([query]).of(query)) is not None:
                points = zip(map(known, rows["time"]), (rows["vector"] @ vector).tolist(), strict=True)
                return [(time, cosine) for time, cosine in points if time is not None]
        return []

    def _check_heard(self, query: Query, then: Query | None) -> None:
        """Refuse a part of a query that would be passed over."""
        if query.avoid and not any(scanner.card.reads_text for scanner in self._scanners("--not")):
            raise UsageError("--not needs an encoder that reads text, and none is in use.")
        if then and not any(offer.reads_text for offer in self.offers.values()):
            raise UsageError("--then needs a source that reads text, and none is in use.")
        scanners = self._scanners("Going by a shot") if query.like or query.good else []
        for example in query.like:
            if all(example.vector(scanner.index.name) is None for scanner in scanners):
                raise UsageError(
                    f"No encoder in use has seen a picture of {example.name}. "
                    "Go by another shot, or finish with `shotseek index`."
                )

    def _choose(self, find: Callable[[int], dict[int, Hit]], k: int, bad: set[str], fold: bool) -> list[Hit]:
        depth = k + len(bad)
        while True:
            found = find(depth)
            hits = {row: hit for row, hit in found.items() if bad.isdisjoint((hit.shot_id, hit.video_id))}
            hits = folded(hits, self._scanners("--fold")[0].index) if fold else hits
            if len(hits) >= k or len(found) < depth or depth >= k + _MOST_FOLDED:
                return [replace(hit, rank=rank) for rank, hit in enumerate(hits.values(), 1)][:k]
            depth = min(4 * depth, k + _MOST_FOLDED)

    def _answers(self, queries: Sequence[Query], depth: int) -> list[dict[str, Scores]]:
        scans = scan_together(self.sources, queries, depth)
        return [
            {name: answer for name, scan in scans.items() if (answer := scan[number])}
            for number in range(len(queries))
        ]

    def _fuse(self, answers: Mapping[str, Scores]) -> Fusion:
        if self.weights:
            return Fusion(answers, self.weights.weights, self.weights.method, self.scope.size)
        return Fusion(answers, None, self.settings.fusion, self.scope.size)

    def _finder(self, parts: Sequence[Fusion], by: Unit) -> Callable[[int], dict[int, Hit]]:
        """A function from a depth to that many hits by their rows, best first."""
        if len(parts) == 1:
            return lambda depth: row_hits(self.scope, parts[0], *parts[0].best(depth), by)
        best = partial(Sequences(self.scope, *parts).best, by=by)
        return lambda depth: pair_hits(self.scope, parts[0], parts[1], best(depth), by)

    def _scanners(self, purpose: str) -> list[Scanner]:
        found = [source.scanner for source in self.sources.values() if isinstance(source, EncoderSource)]
        if not found:
            raise UsageError(f"{purpose} needs an encoder, and none is in use.")
        return found
