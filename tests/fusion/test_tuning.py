from unittest.mock import patch
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shotseek.errors import ShotseekWarning, UsageError
from shotseek.fusion import contenders
from shotseek.fusion.combine import bounds, min_max, weighted_sum
from shotseek.fusion.plot import plot_selection
from shotseek.fusion.topic_scores import IdList, TopicScores
from shotseek.fusion.tuning import Step, Tuning, tune
from shotseek.runs.metrics import Pool
from shotseek.runs.qrels import Qrels

pytestmark = pytest.mark.filterwarnings("ignore:No hit is in the qrels")

# What becomes of a source's smooth scores, given them and as many uniform numbers.
SHAPES = {
    "smooth": lambda scores, chance: scores,
    "tied": lambda scores, chance: scores.round(),
    "offset": lambda scores, chance: scores + 1e6,
    "outlier": lambda scores, chance: np.where(chance == chance.max(), 1e7, scores),
    "sparse": lambda scores, chance: np.where(chance < 0.02, np.abs(scores), 0),
    "contrary": lambda scores, chance: -scores,
    "gappy": lambda scores, chance: np.where(chance < 0.3, np.nan, scores),
    "constant": lambda scores, chance: np.ones_like(scores),
    "absent": None,
}
shapes = st.lists(st.sampled_from(list(SHAPES)), min_size=1, max_size=4)
seeds = st.integers(0, 2**32)


def shallow(depth):
    """Make a few hundred rows exercise the bounds that real depths need millions for."""
    return patch.multiple(contenders, DEPTH=depth, _HEAD=3 * depth)


def make_topic(topic, shapes, rows, generator):
    truth = generator.standard_normal(rows)
    sources = {}
    for number, shape in enumerate(shapes):
        if SHAPES[shape]:
            scores = truth + generator.standard_normal(rows) * generator.uniform(0.1, 1)
            sources[f"s{number}"] = SHAPES[shape](scores, generator.random(rows)).astype(np.float32)
    judgments = {
        str(row): ("top", int(value > 1.8)) if value > 1.6 else ("rest", int(generator.integers(-1, 2)))
        for row, value in enumerate(truth)
        if value > 0.5 or row == 0
    }
    return TopicScores(topic, sources, IdList(map(str, range(rows)))), Pool(judgments)


def make_problem(shapes, rows, seed, topics=3):
    generator = np.random.default_rng(seed)
    made = [
        make_topic(str(n), ["smooth", *generator.permutation(shapes)], rows, generator) for n in range(topics)
    ]
    return [topic for topic, _ in made], Qrels({topic.topic: pool for topic, pool in made}, True, {})


def plain_ranking(topic, weights, depth):
    if topic.sources.keys().isdisjoint(weights):  # a run has no hits for such a topic
        return np.array([contenders.NO_HIT])
    limits = {name: bounds(scores) for name, scores in topic.sources.items()}
    names = [name for name in weights if name in limits and limits[name][0] < limits[name][1]]
    total = np.zeros(max(map(len, topic.sources.values()), default=0))
    if names:
        scaled = [min_max(topic.sources[name], *limits[name]) for name in names]
        total = weighted_sum(scaled, [weights[name] for name in names])
    return np.argsort(-total, kind="stable")[:depth]


def plain_score(topics, qrels, weights, depth):
    def xinfap(topic):
        pool = qrels.pools[topic.topic]
        return pool.xinfap(pool.kinds_of(map(str, plain_ranking(topic, weights, depth)))[np.newaxis])[0]

    return np.mean([xinfap(topic) for topic in topics])


def plain_tuning(topics, qrels, names, grid, depth):
    weights, best = {}, -1
    while True:
        chosen = weights
        for name in [name for name in names if name not in chosen]:
            for weight in grid if chosen else [1.0]:
                if (score := plain_score(topics, qrels, chosen | {name: weight}, depth)) > best + 1e-12:
                    weights, best = chosen | {name: weight}, score
        if weights is chosen:
            return weights, best


def assert_tunes_plainly(topics, qrels, depth):
    names, grid = dict.fromkeys(name for topic in topics for name in topic.sources), [0.5, 1.0, 1.5, 2.0]
    tuning = tune(iter(topics), qrels, step=0.5)
    weights, score = plain_tuning(topics, qrels, names, grid, depth)
    assert list(tuning.weights.items()) == list(weights.items())
    assert tuning.score == pytest.approx(score, abs=1e-12)
    assert tuning.alone == pytest.approx(
        {name: plain_score(topics, qrels, {name: 1}, depth) for name in names}
    )

    held_out = []  # with under five topics, each is a fold
    for topic in topics:
        weights, _ = plain_tuning(
            [other for other in topics if other is not topic], qrels, names, grid, depth
        )
        held_out.append(plain_score([topic], qrels, weights, depth))
    assert tuning.cross_validated == pytest.approx(np.mean(held_out))


@settings(max_examples=300)
@given(shapes, st.sampled_from([3, 15, 200, 2000]), seeds)
def test_the_contenders_rank_as_all_rows_do(shapes, rows, seed):
    generator = np.random.default_rng(seed)
    topic, _ = make_topic("1", shapes, rows, generator)
    grid = np.linspace(0.05, 2, 8, dtype=np.float32)
    names, chosen = [f"s{number}" for number in range(len(shapes))], {}
    with shallow(10):
        short = contenders.Contenders(topic, 0.05)
        while names:
            for name, rankings in zip(names, short.rank_additions(chosen, names, grid), strict=True):
                expected = [plain_ranking(topic, chosen | {name: weight}, 10) for weight in grid]
                np.testing.assert_array_equal(rankings, expected)
            chosen[names.pop()] = float(generator.choice(grid))


@settings(max_examples=30)
@given(shapes, st.sampled_from([8, 300]), seeds)
def test_tune_equals_plain_tuning(shapes, rows, seed):
    with shallow(10):
        assert_tunes_plainly(*make_problem(shapes, rows, seed), depth=10)


def test_tune_equals_plain_tuning_at_full_depth():
    assert_tunes_plainly(*make_problem(["smooth", "tied"], 30_000, seed=1, topics=2), depth=1000)


def test_a_complementary_source_is_selected_and_a_useless_one_is_not():
    generator = np.random.default_rng(0)
    ids, topics, pools = IdList(map(str, range(5000))), [], {}
    for topic in map(str, range(731, 741)):
        subject, action, noise = generator.standard_normal((3, 5000), np.float32)
        relevant = np.flatnonzero(subject + 0.6 * action > 2.5)
        topics.append(TopicScores(topic, {"noise": noise, "action": action, "subject": subject}, ids))
        pools[f"1{topic}"] = Pool({str(row): ("", 1) for row in relevant})
    tuning = tune(topics, Qrels(pools, False, {}))
    assert tuning.weights == {"subject": 1.0, "action": 0.6}
    assert tuning.best_single_source == "subject"
    assert tuning.best_single + 0.2 < tuning.cross_validated <= tuning.score


def test_one_topic_cannot_be_cross_validated():
    topics, qrels = make_problem(["smooth"], 50, seed=0)
    with pytest.warns(ShotseekWarning, match="no hits: 1, 2"):
        assert tune(topics[:1], qrels).cross_validated is None


def test_hits_outside_the_judged_videos_are_reported():
    topics, qrels = make_problem(["smooth"], 50, seed=0)
    with pytest.warns(ShotseekWarning, match="outside the judged videos"):
        tune(topics, Qrels(qrels.pools, True, {"0": frozenset({"0"})}))


@pytest.mark.parametrize(
    ("sources", "options", "message"),
    [
        ({"a": [1, 2], "b": [1]}, {}, "must score the same rows"),
        ({"a": [1, -np.inf]}, {}, "a has infinite scores"),
        ({}, {}, "nothing to tune"),
        ({"a": [1, 2]}, {"step": 0}, "step must be"),
    ],
)
def test_bad_input_is_refused(sources, options, message):
    topic = TopicScores("1", {name: np.float32(scores) for name, scores in sources.items()}, IdList("xy"))
    with pytest.raises(UsageError, match=message):
        tune([topic], Qrels({"1": Pool({"x": ("", 1)})}, False, {}), **options)


@pytest.mark.parametrize(("score", "cross_validated"), [(0.3, 0.25), (0.0, None)])
def test_the_plot_is_svg_that_names_every_source(tmp_path, score, cross_validated):
    plot_selection(
        Tuning((Step("a<&>", 1.0, score),), {"a<&>": score, "b": 0}, cross_validated), tmp_path / "p"
    )
    text = "".join(ElementTree.parse(tmp_path / "p").getroot().itertext())
    assert "a<&>" in text
    assert "b (left out)" in text
