"""Describe ranked rows as hits, and fold those that look alike."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from shotseek.avs.ranking import Fusion
from shotseek.avs.scope import Scope
from shotseek.avs.sequence import Pair
from shotseek.avs.source import Moment
from shotseek.avs.vector_index import VectorIndex
from shotseek.records import Floats, Hit, Indices, Unit, known, unit

_ALIKE = 0.95  # the cosine of mean frames above which two shots are near duplicates


def row_hits(scope: Scope, fusion: Fusion, rows: Indices, scores: Floats, by: Unit) -> dict[int, Hit]:
    """A hit for each row in which some source has found something. Their ranks are left at 0."""
    shares = {name: values.tolist() for name, values in fusion.shares(rows, scores).items()}
    raw = {name: answer.exact(rows).tolist() for name, answer in fusion.answers.items()}
    hits = {}
    for place, row in enumerate(fusion.in_scope(rows).tolist()):
        video, shot = scope.locate(row)
        sources = {name: values[place] for name, values in shares.items()}
        moments = fusion.moments(int(rows[place]), sources)
        if not moments and not scores[place]:
            continue
        moment = moments[0] if moments else Moment(shot, video.shots[shot, 0], *video.shots[shot])
        start, end = video.shots[shot] if by == "shot" else video.shots[[0, -1], [0, 1]]
        hits[row] = Hit(
            rank=0,
            shot_id=video.shot_id(moment.shot),
            video_id=video.id,
            path=Path(video.path) if video.has_file else None,
            start=known(start),
            end=known(end),
            time=known(moment.time),
            match_start=known(moment.start),
            match_end=known(moment.end),
            score=float(scores[place]),
            sources=sources,
            raw={name: values[place] for name, values in raw.items() if not math.isnan(values[place])},
            text=next((each.text for each in moments if each.text), None),
            later_times=moment.later_times,
        )
    return hits


def pair_hits(scope: Scope, first: Fusion, second: Fusion, pairs: Sequence[Pair], by: Unit) -> dict[int, Hit]:
    """The first part of each pair as a hit that says where the second is. It has the pair's score."""
    firsts, seconds = np.array([pair[:2] for pair in pairs], np.intp).reshape(-1, 2).T
    hits = row_hits(scope, first, firsts, first.exact(firsts), by)
    thens = row_hits(scope, second, seconds, second.exact(seconds), by)
    for pair in pairs:
        hit, then = hits[pair.first], thens[pair.second]
        sources = {  # a lone shot scores 0, from one source
            name: pair.score * (share / hit.score if hit.score else 1) for name, share in hit.sources.items()
        }
        hits[pair.first] = replace(
            hit, score=pair.score, sources=sources, then_shot_id=then.shot_id, then_time=then.time
        )
    return hits


def folded(hits: dict[int, Hit], index: VectorIndex) -> dict[int, Hit]:
    """Each hit that looks like a better one joins that one's `duplicates`."""
    if not index.frames:
        return hits
    alike: dict[int, list[str]] = {}
    leaders: list[int] = []
    looks = np.empty((len(hits), index.dimensions), np.float32)
    for row, hit in hits.items():
        looks[len(leaders)] = look = unit(index.frames_of(row).sum(axis=0))
        if len(near := np.flatnonzero(looks[: len(leaders)] @ look > _ALIKE)):
            alike[leaders[near[0]]].append(hit.shot_id)
        else:
            leaders.append(row)
            alike[row] = []
    return {row: replace(hits[row], duplicates=tuple(alike[row])) for row in leaders}
