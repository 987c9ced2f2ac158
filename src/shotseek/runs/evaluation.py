"""Score a run against qrels, and compare two runs."""

import math
import warnings
from dataclasses import dataclass

import numpy as np

from shotseek.english import name_some
from shotseek.errors import ShotseekWarning, UsageError
from shotseek.runs.qrels import Qrels
from shotseek.runs.run import DEPTH, Run

_RESAMPLES = 10_000
_BATCH = 500  # resamples drawn at once, which bounds memory for thousands of topics


@dataclass(frozen=True)
class Evaluation:
    """Measures by name. Topics go by their ids in the qrels, so that runs of either format line up."""

    topics: dict[str, dict[str, float]]
    overall: dict[str, float]


@dataclass(frozen=True)
class Comparison:
    """By how much one run leads another, over the topics that both were scored on."""

    measure: str
    topics: int
    difference: float
    interval: tuple[float, float]  # 95%, by the paired bootstrap
    p_value: float  # two-sided, by paired randomisation


def evaluate(run: Run, qrels: Qrels) -> Evaluation:
    """Score the first 1,000 hits of each topic that is in both the run and the qrels."""
    matched = qrels.match([topic for topic, ranking in run.topics.items() if len(ranking.ids)])
    hits = {judged: run.topics[topic].ids for topic, judged in matched.items()}
    qrels.warn_of_strays({topic: ids[:DEPTH] for topic, ids in hits.items()})

    topics: dict[str, dict[str, float]] = {}
    for topic in sorted(hits, key=lambda topic: (len(topic), topic)):
        pool = qrels.pools[topic]
        ranking = pool.kinds_of(hits[topic][:DEPTH])
        topics[topic] = pool.inferred_measures(ranking) | {"num_ret": len(hits[topic])}
        if not qrels.stratified:
            topics[topic] |= pool.exact_measures(ranking)

    totals = {name: math.fsum(scores[name] for scores in topics.values()) for name in topics[topic]}
    overall = {name: total / len(topics) for name, total in totals.items()}
    # NIST sums the counts, each in its own way.
    overall["inum_rel_ret"] = totals["inum_rel_ret"]
    overall["inum_rel"] = math.fsum(pool.relevant for pool in qrels.pools.values())
    overall["num_ret"] = sum(min(len(ids), DEPTH) for ids in hits.values())
    return Evaluation(topics, overall)


def compare(a: Evaluation, b: Evaluation, measure: str = "xinfap") -> Comparison:
    """Return the mean of `a` minus `b`, with its interval and p-value. The resampling is seeded."""
    if measure not in a.overall or measure not in b.overall:
        choices = ", ".join(name for name in a.overall if name in b.overall)
        raise UsageError(f"Cannot compare runs by {measure!r}. Choose from {choices}.")
    common = [topic for topic in a.topics if topic in b.topics]
    if not common:
        raise UsageError("The runs have no judged topic in common. Compare runs of the same topics.")
    if unpaired := sorted(a.topics.keys() ^ b.topics.keys()):
        message = f"The comparison leaves out topics that only one run has: {name_some(unpaired)}."
        warnings.warn(message, ShotseekWarning, stacklevel=2)

    differences = np.array([a.topics[topic][measure] - b.topics[topic][measure] for topic in common])
    generator, shape = np.random.default_rng(0), (_BATCH, len(common))
    batches = range(_RESAMPLES // _BATCH)
    resampled = np.concatenate([generator.choice(differences, shape).mean(axis=1) for _ in batches])
    swapped = np.concatenate([(generator.choice([-1, 1], shape) * differences).mean(axis=1) for _ in batches])

    mean = float(differences.mean())
    low, high = np.percentile(resampled, [2.5, 97.5]).tolist()
    as_extreme = int(np.count_nonzero(np.abs(swapped) >= abs(mean) - 1e-12))
    return Comparison(measure, len(common), mean, (low, high), (as_extreme + 1) / (_RESAMPLES + 1))
