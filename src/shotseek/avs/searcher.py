"""Answer queries on a library's latest commit. One searcher serves any number of threads."""

import math
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from shotseek.avs.encoder_source import EncoderSource
from shotseek.avs.object_source import ObjectSource
from shotseek.avs.ranking import Fusion
from shotseek.avs.scope import Scope
from shotseek.avs.source import Moment, Query, Scores, Source
from shotseek.avs.vector_index import VectorIndex
from shotseek.config import Settings, validated
from shotseek.errors import LibraryError, ShotseekWarning, UsageError
from shotseek.fusion.weights import Weights
from shotseek.machine import in_parallel
from shotseek.models.checkpoint import resolve
from shotseek.models.encoder import Encoder
from shotseek.models.parts import Card
from shotseek.records import Floats, Hit, Indices, PassInfo, Unit, known
from shotseek.store.snapshot import Snapshot, read_snapshot

_SCORE_BYTES = 2 << 30  # for the scores of the queries that share one pass over the vectors


@dataclass(frozen=True)
class Ranked:
    """The best rows for one query. `fusion` is None if no source had anything to say."""

    rows: Indices
    scores: Floats
    fusion: Fusion | None


@dataclass(frozen=True)
class Search:
    """A scope, the sources that score it, and how they are fused."""

    scope: Scope
    sources: Mapping[str, Source]
    settings: Settings
    weights: Weights | None

    def rank(self, queries: Sequence[Query], k: int) -> Iterator[Ranked]:
        if k < 1:
            raise UsageError(f"k must be 1 or more, not {k}.")
        method = self.weights.method if self.weights else self.settings.fusion

        def rank_one(answers: Mapping[str, Scores]) -> Ranked:
            if not answers:
                return Ranked(np.empty(0, np.intp), np.empty(0, np.float32), None)
            fusion = Fusion(answers, self.weights.weights if self.weights else None, method)
            return Ranked(*fusion.best(k), fusion)

        for batch in self.batches(queries):
            scans = {name: source.scan(batch) for name, source in self.sources.items()}
            answers = [
                {name: answer for name, scan in scans.items() if (answer := scan[number])}
                for number in range(len(batch))
            ]
            yield from in_parallel(rank_one, answers)

    def batches(self, queries: Sequence[Any]) -> Iterator[Sequence[Any]]:
        size = min(max(_SCORE_BYTES // max(4 * self.scope.size * len(self.sources), 1), 1), 256)
        return (queries[start : start + size] for start in range(0, len(queries), size))

    def hits(self, query: Query, k: int) -> list[Hit]:
        (ranked,) = self.rank([query], k)
        if ranked.fusion is None:
            if query.image is None:
                self.require_text()
            return []
        fusion, rows, scores = ranked.fusion, ranked.rows, ranked.scores
        shares = {name: values.tolist() for name, values in fusion.shares(rows, scores).items()}
        raw = {name: answer.exact(rows).tolist() for name, answer in fusion.answers.items()}
        hits = []
        for place, row in enumerate(rows.tolist()):
            video, shot = self.scope.locate(row)
            by_share = sorted(shares, key=lambda name: -shares[name][place])
            moments = (moment for name in by_share if (moment := fusion.answers[name].moment(row)))
            moment = next(moments, Moment(shot, video.shots[shot, 0], *video.shots[shot]))
            start, end = video.shots[shot] if self.scope.by == "shot" else video.shots[[0, -1], [0, 1]]
            hits.append(
                Hit(
                    rank=place + 1,
                    shot_id=video.shot_id(moment.shot),
                    video_id=video.id,
                    path=Path(video.path) if video.has_file else None,
                    start=known(start),
                    end=known(end),
                    time=known(moment.time),
                    match_start=known(moment.start),
                    match_end=known(moment.end),
                    score=float(scores[place]),
                    sources={name: values[place] for name, values in shares.items()},
                    raw={
                        name: values[place] for name, values in raw.items() if not math.isnan(values[place])
                    },
                )
            )
        return hits

    def require_text(self) -> None:
        infos = [self.scope.snapshot.passes[name] for name in self.sources]
        if infos and all(
            info.kind == "vectors" and not Card.from_json(info.card).reads_text for info in infos
        ):
            raise UsageError(
                "No source in use reads text. Search with --image, or index with a dual encoder."
            )


class Searcher:
    def __init__(self, folder: Path, named: Mapping[str, Any]) -> None:
        self._folder, self._named = folder, named
        self._lock = threading.RLock()
        self._snapshot: Snapshot | None = None
        self._encoders: dict[tuple[str, str], Encoder] = {}
        self._scope = lru_cache(maxsize=4)(self._make_scope)

    def snapshot(self) -> Snapshot:
        with self._lock:
            latest = read_snapshot(self._folder, self._snapshot)
            if latest is not self._snapshot:
                self._snapshot = latest
                self._scope.cache_clear()
            return latest

    def prepare(
        self, by: Unit, folders: tuple[Path, ...], weights: Weights | None, *, partial: bool
    ) -> Search:
        """Set up a search of the latest commit. Unless `partial`, its sources must have seen every video."""
        with self._lock:
            snapshot = self.snapshot()
            settings = validated(snapshot.settings | dict(self._named))
            scope, sources, unfinished = self._scope(by, folders)
            names = [name for name in snapshot.passes if not weights or weights.weights.get(name)]
            gaps = _weight_gaps(weights, scope) if weights else []
            gaps += [
                f"{name} covers {len(scope.listed) - unfinished[name]:,} of {len(scope.listed):,} videos."
                for name in names
                if unfinished[name]
            ]
            if weights and not names:
                raise LibraryError(f"{' '.join(gaps)} It has: {', '.join(snapshot.passes)}.")
            if gaps and not partial:
                raise LibraryError(
                    f"{' '.join(gaps)} Finish indexing, narrow with --in, or add --allow-partial."
                )
            for name in names:
                sources[name] = sources.get(name) or self._source(scope, snapshot.passes[name], settings)
        for gap in gaps:
            warnings.warn(gap, ShotseekWarning, stacklevel=3)
        # Encoders first, since the first source leads an untuned fusion.
        names.sort(key=lambda name: snapshot.passes[name].kind != "vectors")
        return Search(scope, {name: sources[name] for name in names}, settings, weights)

    def _make_scope(
        self, by: Unit, folders: tuple[Path, ...]
    ) -> tuple[Scope, dict[str, Source], dict[str, int]]:
        assert self._snapshot
        scope = Scope(self._snapshot, by, folders)
        return scope, {}, {name: scope.unfinished(name) for name in self._snapshot.passes}

    def _source(self, scope: Scope, info: PassInfo, settings: Settings) -> Source:
        card = Card.from_json(info.card)
        if info.kind == "objects":
            return ObjectSource(scope, info.name, card.labels)
        key = info.spec, info.revision
        if key not in self._encoders:
            self._encoders[key] = Encoder(resolve(*key), settings)
        return EncoderSource(VectorIndex(scope, info.name, settings.pooling), self._encoders[key], card)


def _weight_gaps(weights: Weights, scope: Scope) -> list[str]:
    """The weighted sources that are missing. Weights that were tuned on something else earn a warning."""
    passes = scope.snapshot.passes
    doubts = [
        f"on another revision of {name}"
        for name, revision in weights.revisions.items()
        if name in passes and passes[name].revision != revision
    ]
    if weights.revisions and (weights.normalised_over, weights.unit) != (scope.describe(), scope.by):
        doubts.append(f"by {weights.unit} over the {weights.normalised_over}")
    if doubts:
        warnings.warn(f"The weights were tuned {' and '.join(doubts)}.", ShotseekWarning, stacklevel=4)
    missing = [name for name, weight in weights.weights.items() if weight and name not in passes]
    return [f"The library has no source {name}." for name in missing]
