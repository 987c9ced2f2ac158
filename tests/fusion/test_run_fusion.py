import numpy as np
import pytest

from shotseek import Submission, fuse
from shotseek.errors import ShotseekWarning, UsageError
from shotseek.fusion.run_fusion import fuse_runs, scores_of_runs
from shotseek.fusion.tuning import tune
from shotseek.fusion.weights import Weights
from shotseek.runs.evaluation import evaluate
from shotseek.runs.metrics import Pool
from shotseek.runs.qrels import Qrels
from shotseek.runs.reading import read_run
from shotseek.runs.run import Ranking, Run

RUNS = {
    "one": Run({"731": Ranking("abc", [30, 25, 10], 1.0)}),
    "two": Run({"1731": Ranking("dba", [0.9, 0.5, 0.1], 2.0), "1732": Ranking("z", [5])}),
}


def test_each_run_is_scaled_and_added():
    fused = fuse_runs(RUNS).topics
    assert list(fused) == ["731", "732"]
    assert fused["731"].ids == list("badc")
    assert fused["731"].scores == pytest.approx([1.25, 1, 1, 0], abs=1e-5)
    assert fused["731"].elapsed_seconds == 3
    assert fused["732"].ids == ["z"]


def test_reciprocal_rank_fusion_with_weights():
    ranking = fuse_runs(RUNS, Weights({"one": 2, "two": 1}, "rrf"), k=2).topics["731"]
    assert ranking.ids == ["a", "b"]
    assert ranking.scores == pytest.approx([2 / 61 + 1 / 63, 3 / 62])


def test_a_run_without_weight_adds_no_hits():
    with pytest.warns(ShotseekWarning, match="do not name two"):
        assert fuse_runs(RUNS, Weights({"one": 1, "gone": 0})).topics["731"].ids == list("abc")


@pytest.mark.parametrize(
    ("name", "prefix", "expected"), [("a.xml", "", "731"), ("a.run", "", "1731"), ("a.run", "1", "1731")]
)
def test_the_output_numbers_topics_as_its_format_does(tmp_path, name, prefix, expected):
    (tmp_path / "nist").write_text("1731 0 a 1 9999 tag")
    fuse(tmp_path / "nist", tmp_path / name, submission=Submission(topic_prefix=prefix))
    assert list(read_run(tmp_path / name).topics) == [expected]


def test_a_weighted_run_must_be_given():
    with pytest.raises(UsageError, match="weights name three, but the runs are one, two"):
        fuse_runs(RUNS, Weights({"one": 1, "three": 1}))


def test_tuning_on_runs_gives_the_scores_that_the_runs_and_their_fusion_get():
    generator = np.random.default_rng(0)
    truths = {topic: generator.standard_normal(20_000) for topic in "123"}
    pools = {
        topic: Pool({f"s{row}": ("", 1) for row in np.flatnonzero(truth > 2)})
        for topic, truth in truths.items()
    }

    def ranking(truth, length):
        scores = truth + 1.5 * generator.standard_normal(len(truth))
        rows = np.argsort(-scores)[:length]
        return Ranking([f"s{row}" for row in rows], scores[rows].tolist())

    lengths = {"short": 40, "a": 1000, "b": 1000, "deep": 1500}
    runs = {name: Run({topic: ranking(truths[topic], lengths[name]) for topic in truths}) for name in lengths}
    qrels = Qrels(pools, False, {})
    tuning = tune(scores_of_runs(runs), qrels)
    assert len(tuning.weights) > 1
    assert tuning.alone == pytest.approx(
        {name: evaluate(runs[name], qrels).overall["xinfap"] for name in runs}
    )
    assert tuning.score == pytest.approx(
        evaluate(fuse_runs(runs, Weights(tuning.weights)), qrels).overall["xinfap"]
    )
