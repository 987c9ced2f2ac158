"""Fuse runs made anywhere, and present them to the tuner."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from shotseek.english import name_some
from shotseek.errors import ShotseekWarning, UsageError
from shotseek.fusion.combine import min_max, rank_credit, top_rows, weighted_sum
from shotseek.fusion.topic_scores import IdList, TopicScores
from shotseek.fusion.weights import Weights
from shotseek.records import Floats, FusionMethod
from shotseek.runs.run import DEPTH, Ranking, Run, check_depth
from shotseek.runs.topics import respelt

# A run's last hit gets this share of the scale, which keeps it ahead of the shots that the run left out.
_LAST_HIT = 1e-6


def fuse_runs(
    runs: Mapping[str, Run],
    weights: Weights | None = None,
    method: FusionMethod | None = None,
    k: int = DEPTH,
) -> Run:
    """Return the best `k` hits of each topic that any weighted run has.

    Without `weights`, all runs count the same. `method` overrides that of the weights.
    """
    check_depth(k)
    given = weights or Weights(dict.fromkeys(runs, 1.0))
    given = replace(given, method=method or given.method)
    used = {name: weight for name, weight in given.weights.items() if weight}
    if missing := [name for name in used if name not in runs]:
        raise UsageError(
            f"The weights name {', '.join(missing)}, but the runs are {', '.join(runs)}. "
            "Add the missing runs, or rename them in the weights."
        )
    if unnamed := [name for name in runs if name not in given.weights]:
        message = f"The weights do not name {name_some(unnamed)}, so the fusion leaves them out."
        warnings.warn(message, ShotseekWarning, stacklevel=3)
    fused = {}
    for topic, rankings in _by_topic({name: run for name, run in runs.items() if name in used}).items():
        scores = _lay_out(topic, rankings, given.method)
        names = [name for name in used if name in rankings]
        totals = weighted_sum([scores.sources[name] for name in names], [used[name] for name in names])
        rows = top_rows(totals, k)
        times = [time for ranking in rankings.values() if (time := ranking.elapsed_seconds) is not None]
        ids = [scores.ids.id_of(row) for row in rows.tolist()]
        fused[topic] = Ranking(ids, totals[rows].tolist(), sum(times) if times else None)
    return Run(fused)


def scores_of_runs(runs: Mapping[str, Run]) -> Iterator[TopicScores]:
    """Yield the tuner's input, in which each run is a source. Tuned weights score the same in `fuse_runs`."""
    for topic, rankings in _by_topic(runs).items():
        yield _lay_out(topic, rankings, "minmax")


def _by_topic(runs: Mapping[str, Run]) -> dict[str, dict[str, Ranking]]:
    """Group the rankings by topic, with ids spelt as in the earliest run."""
    topics: dict[str, dict[str, Ranking]] = {}
    for name, run in runs.items():
        known_as = respelt(run.topics, topics)
        for topic, ranking in run.topics.items():
            if len(ranking.ids):
                topics.setdefault(known_as[topic], {})[name] = ranking
    return topics


def _lay_out(topic: str, rankings: Mapping[str, Ranking], method: FusionMethod) -> TopicScores:
    """Scale each ranking and spread it over the rows of all hits."""
    # In descending order, ties between rows break as they do in NIST's scorer.
    ids = sorted({shot for ranking in rankings.values() for shot in ranking.ids}, reverse=True)
    rows = {shot: row for row, shot in enumerate(ids)}
    sources = {name: np.zeros(len(ids), np.float32) for name in rankings}
    for name, ranking in rankings.items():
        sources[name][[rows[shot] for shot in ranking.ids]] = _scaled(ranking, method)
    return TopicScores(topic, sources, IdList(ids), from_lists=True)


def _scaled(ranking: Ranking, method: FusionMethod) -> Floats:
    if method == "rrf":
        return rank_credit(np.arange(1, len(ranking.ids) + 1))
    above_last = np.asarray(ranking.scores, np.float64) - min(ranking.scores)
    spread = above_last.max()
    return min_max(above_last, -_LAST_HIT * (spread or 1), spread)
