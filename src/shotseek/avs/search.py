"""One search: queries in, ranked rows or hits out."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from shotseek.avs.ranking import Fusion
from shotseek.avs.registry import QUOTE
from shotseek.avs.scope import Scope
from shotseek.avs.source import Moment, Query, Scores, Source
from shotseek.avs.text_sources import quotes, warn_unspoken
from shotseek.config import Settings
from shotseek.errors import UsageError
from shotseek.fusion.weights import Weights
from shotseek.machine import in_parallel
from shotseek.records import Floats, Hit, Indices, PassInfo, known

_HEARD_SHARE = 0.15  # of a hit's score, above which the speech gives its time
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
    passes: Mapping[str, PassInfo]  # behind each source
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
        """Unlike a run, these leave out the rows in which no source found anything."""
        if (quoted := quotes(query.text)) and QUOTE not in self.sources:
            warn_unspoken(quoted, "The library has no speech in which to look for")
        (ranked,) = self.rank([query], k)
        if ranked.fusion is None:
            return []
        fusion, rows, scores = ranked.fusion, ranked.rows, ranked.scores
        shares = {name: values.tolist() for name, values in fusion.shares(rows, scores).items()}
        raw = {name: answer.exact(rows).tolist() for name, answer in fusion.answers.items()}
        hits: list[Hit] = []
        for place, row in enumerate(rows.tolist()):
            video, shot = self.scope.locate(row)
            moments = _moments(fusion, {name: values[place] for name, values in shares.items()}, row)
            if not moments and not scores[place]:
                continue
            moment = moments[0] if moments else Moment(shot, video.shots[shot, 0], *video.shots[shot])
            start, end = video.shots[shot] if self.scope.by == "shot" else video.shots[[0, -1], [0, 1]]
            hits.append(
                Hit(
                    rank=len(hits) + 1,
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
                    text=next((each.text for each in moments if each.text), None),
                    later_times=moment.later_times,
                )
            )
        return hits


def _moments(fusion: Fusion, shares: Mapping[str, float], row: int) -> list[Moment]:
    """Where the sources found their match, from the one that mattered most."""

    def importance(name: str) -> tuple[bool, bool, float, float]:
        answer = fusion.answers[name]
        # A spoken word has its own second, while the frames of a shot look much alike.
        is_heard = name.startswith("speech:") and shares.get(name, 0) > _HEARD_SHARE * sum(shares.values())
        # The weight decides where shares cannot, as in a library of one long shot.
        return answer.decisive, is_heard, shares.get(name, 0), 0.5 if answer.weight is None else answer.weight

    names = sorted(fusion.answers, key=importance, reverse=True)
    return [moment for name in names if (moment := fusion.answers[name].moment(row))]
