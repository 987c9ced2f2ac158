"""Choose the weights of sources by forward selection on mean xinfAP."""

import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from shotseek.english import name_some
from shotseek.errors import ShotseekWarning, UsageError
from shotseek.fusion.contenders import MAX_WEIGHT, NO_HIT, Contenders
from shotseek.fusion.topic_scores import Ids, TopicScores
from shotseek.records import Indices
from shotseek.runs.metrics import UNPOOLED, Doubles, Pool
from shotseek.runs.qrels import Qrels

_FOLDS = 5
_LEAST_STEP = 0.01
_NO_GAIN = 1e-12  # means closer than this differ only by rounding


@dataclass(frozen=True)
class Step:
    """A source that joined, and the mean xinfAP that it brought the fusion to."""

    source: str
    weight: float
    score: float


@dataclass(frozen=True)
class Tuning:
    steps: tuple[Step, ...]
    alone: dict[str, float]
    """Each source's mean xinfAP by itself."""
    cross_validated: float | None
    """The mean xinfAP of topics under weights chosen without them. None with only one topic."""

    @property
    def weights(self) -> dict[str, float]:
        return _weights(self.steps)

    @property
    def score(self) -> float:
        """The mean xinfAP of the topics that the weights were chosen on, which flatters them."""
        return self.steps[-1].score

    @property
    def best_single(self) -> float:
        return self.steps[0].score

    @property
    def best_single_source(self) -> str:
        return self.steps[0].source


def tune(topics: Iterable[TopicScores], qrels: Qrels, *, step: float = 0.1) -> Tuning:
    """Take the best source at 1.0, then the source and weight that raise mean xinfAP most, until none does.

    Weights are the multiples of `step` up to 2. Of equal gains, the source seen first and the lower weight
    win. A topic's arrays are not kept once the next is drawn from `topics`.
    """
    if not _LEAST_STEP <= step <= MAX_WEIGHT:
        raise UsageError(f"The step must be from {_LEAST_STEP} to {MAX_WEIGHT}, not {step}.")
    grid = [round(step * multiple, 10) for multiple in range(1, int(MAX_WEIGHT / step + 1e-9) + 1)]
    judged, names = _judged_topics(topics, qrels, least_weight=min(step, 1.0))
    selection = _Selection(names, grid)
    steps = selection.select(judged.values())
    qrels.warn_of_strays({id: topic.hits(_weights(steps)) for id, topic in judged.items()})
    alone = dict(zip(names, selection.means(judged.values(), ())[:, 0].tolist(), strict=True))
    return Tuning(steps, alone, selection.cross_validate(list(judged.values())))


class _JudgedTopic:
    def __init__(self, contenders: Contenders, ids: Ids, pool: Pool) -> None:
        self._contenders, self._ids, self._pool = contenders, ids, pool
        self._kinds = np.full(contenders.row_count + 1, UNPOOLED, np.uint16)  # the last is for NO_HIT
        for shot, kind in pool.kinds.items():
            if (row := ids.row_of(shot)) is not None:
                self._kinds[row] = kind

    def xinfap(self, weights: Mapping[str, float]) -> float:
        return float(self._score(self._contenders.rank(weights)[np.newaxis])[0])

    def try_additions(self, chosen: Mapping[str, float], names: list[str], grid: list[float]) -> Doubles:
        """Return xinfAP with each source added at each weight, shaped (names, grid)."""
        rankings = self._contenders.rank_additions(chosen, names, np.array(grid, np.float32))
        return np.array([self._score(ranking) for ranking in rankings])

    def hits(self, weights: Mapping[str, float]) -> list[str]:
        return [self._ids.id_of(row) for row in self._contenders.rank(weights).tolist() if row != NO_HIT]

    def _score(self, rankings: Indices) -> Doubles:
        return self._pool.xinfap(self._kinds.take(rankings).astype(np.intp))


def _judged_topics(
    topics: Iterable[TopicScores], qrels: Qrels, least_weight: float
) -> tuple[dict[str, _JudgedTopic], list[str]]:
    """Return the judged topics by their ids in the qrels, and the names of all sources."""
    contenders: dict[str, tuple[Contenders, Ids]] = {}
    names: dict[str, None] = {}
    for topic in topics:
        if topic.topic in contenders:
            raise UsageError(f"Topic {topic.topic} is given twice. Give each topic once.")
        contenders[topic.topic] = Contenders(topic, least_weight), topic.ids
        names |= dict.fromkeys(topic.sources)
    matched = qrels.match(contenders)
    if unjudged := [topic for topic in contenders if topic not in matched]:
        message = f"The tuning leaves out topics that the qrels do not judge: {name_some(unjudged, 30)}."
        warnings.warn(message, ShotseekWarning, stacklevel=4)
    if not names:
        raise UsageError("No source scored any topic, so there is nothing to tune.")
    judged = {id: _JudgedTopic(*contenders[topic], qrels.pools[id]) for topic, id in matched.items()}
    return judged, list(names)


class _Selection:
    """Forward selection on any set of topics. Folds that take the same steps share their trials."""

    def __init__(self, names: list[str], grid: list[float]) -> None:
        self._names, self._grid = names, grid
        self._trials: dict[tuple[object, ...], Doubles] = {}

    def select(self, topics: Collection[_JudgedTopic]) -> tuple[Step, ...]:
        steps: list[Step] = []
        while len(steps) < len(self._names):
            means = self.means(topics, steps)
            if steps and means.max() <= steps[-1].score + _NO_GAIN:
                break
            row, column = np.argwhere(means >= means.max() - _NO_GAIN)[0]
            names, grid = self._candidates(steps)
            steps.append(Step(names[row], grid[column], float(means[row, column])))
        return tuple(steps)

    def means(self, topics: Iterable[_JudgedTopic], steps: Sequence[Step]) -> Doubles:
        """Return mean xinfAP for each candidate to follow `steps`, shaped (sources, weights)."""
        chosen = _weights(steps)
        trials = []
        for topic in topics:
            key = (topic, *chosen.items())
            if key not in self._trials:
                self._trials[key] = topic.try_additions(chosen, *self._candidates(steps))
            trials.append(self._trials[key])
        return np.mean(trials, axis=0)

    def cross_validate(self, topics: Sequence[_JudgedTopic]) -> float | None:
        if len(topics) < 2:
            return None
        fold_of = dict(zip(topics, np.random.default_rng(0).permutation(len(topics)) % _FOLDS, strict=True))
        weights = {
            fold: _weights(self.select([topic for topic in topics if fold_of[topic] != fold]))
            for fold in set(fold_of.values())
        }
        return float(np.mean([topic.xinfap(weights[fold_of[topic]]) for topic in topics]))

    def _candidates(self, steps: Sequence[Step]) -> tuple[list[str], list[float]]:
        chosen = _weights(steps)
        return [name for name in self._names if name not in chosen], self._grid if steps else [1.0]


def _weights(steps: Iterable[Step]) -> dict[str, float]:
    return {step.source: step.weight for step in steps}
