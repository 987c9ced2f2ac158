import json
import warnings
from functools import cache

import pytest

from shotseek.errors import ShotseekWarning, UsageError
from shotseek.runs.evaluation import Evaluation, compare, evaluate
from shotseek.runs.qrels import read_qrels
from shotseek.runs.reading import read_run
from shotseek.runs.run import Ranking, Run

pytestmark = pytest.mark.filterwarnings("error::shotseek.errors.ShotseekWarning")

nist_qrels = cache(read_qrels)


def run_of(topics):
    return Run({topic: Ranking(ids, range(len(ids), 0, -1)) for topic, ids in topics.items()})


@pytest.fixture
def qrels_of(tmp_path):
    def read(*texts):
        paths = [tmp_path / f"qrels{number}" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        return read_qrels(*paths)

    return read


def test_every_value_equals_nists_scorer(shared):
    warnings.filterwarnings("ignore", "The mean leaves out")
    data = shared / "trec/data"
    for case in json.loads((data / "expected.json").read_text())["avs"]:
        result = evaluate(read_run(data / case["run"]), nist_qrels(data / case["qrels"]))
        ours = result.topics | {"all": result.overall}
        assert ours.keys() == case["scores"].keys()
        for topic, scores in case["scores"].items():
            expected = {name.lower().replace("infap", "xinfap"): value for name, value in scores.items()}
            assert ours[topic] == pytest.approx(expected, abs=1e-6, rel=0), (case["run"], topic)


def test_ties_break_by_descending_id(tmp_path, qrels_of):
    (tmp_path / "run").write_text("1 Q0 a 1 0.5 x\n1 Q0 b 2 0.5 x\n1 Q0 c 3 0.5 x\n")
    assert evaluate(read_run(tmp_path / "run"), qrels_of("1 0 a 1")).overall["ap"] == pytest.approx(1 / 3)


def test_ordinary_qrels_add_the_exact_measures(qrels_of):
    qrels = qrels_of("1 0 b 1\n1 0 f 2\n1 0 z 1\n1 0 a 0\n2 0 a 0")
    result = evaluate(run_of({"1": list("abcdef"), "2": ["a"]}), qrels)
    ap = (1 / 2 + 2 / 6) / 3
    expected = {"ap": ap, "xinfap": ap, "r@1": 0, "r@5": 1 / 3, "r@10": 2 / 3, "mrr": 1 / 2}
    for name, value in expected.items():
        assert result.topics["1"][name] == pytest.approx(value, abs=1e-4)
        assert result.overall[name] == pytest.approx(value / 2, abs=1e-4)


def test_the_prefix_is_tried_only_when_no_ids_match(qrels_of):
    assert list(evaluate(run_of({"731": ["a"]}), qrels_of("1731 0 a 1")).topics) == ["1731"]
    with pytest.warns(ShotseekWarning, match="no hits: 1732"):
        result = evaluate(run_of({"731": ["a"], "732": ["b"]}), qrels_of("731 0 a 1\n1732 0 b 1"))
    assert list(result.topics) == ["731"]


@pytest.mark.parametrize("topics", [{"1": ["a"]}, {"1": ["a"], "2": []}])
def test_a_missing_topic_is_named_and_left_out_of_the_mean(qrels_of, topics):
    with pytest.warns(ShotseekWarning, match="no hits: 2"):
        assert evaluate(run_of(topics), qrels_of("1 0 a 1\n2 0 b 1")).overall["ap"] == 1


def test_no_common_topic_is_an_error(qrels_of):
    with pytest.raises(UsageError, match=r"qrels have 1661, but .* 731"):
        evaluate(run_of({"731": ["a"]}), qrels_of("1661 0 a 1"))


def test_a_thousands_separator_in_a_topic_is_named(qrels_of):
    with pytest.raises(UsageError, match=r"spreadsheet .* 1\.731"):
        evaluate(run_of({"731": ["a"]}), qrels_of("1.731 0 a 1"))
    assert evaluate(run_of({"1.731": ["a"]}), qrels_of("1.731 0 a 1")).overall["ap"] == 1


def test_hits_from_another_years_collection_are_reported(qrels_of):
    def pool(topic, videos):
        return "".join(f"{topic} 0 shot{video}_1 1 {video % 2}\n" for video in videos)

    qrels = qrels_of(pool(1, range(300)), pool(2, range(300, 600)))
    run = run_of({topic: [f"shot{video}_1" for video in range(200, 400)] for topic in "12"})
    with pytest.warns(ShotseekWarning, match="50% of the hits lie outside the judged videos"):
        evaluate(run, qrels)


def test_sparse_qrels_say_nothing_of_the_collection(qrels_of):
    run = run_of({"1": [f"video{number}" for number in range(300)]})
    assert evaluate(run, qrels_of("1 0 video7 1")).overall["mrr"] == 1 / 8


def test_shots_scored_against_videos_are_reported(qrels_of):
    with pytest.warns(ShotseekWarning, match="No hit is in the qrels.*shotv_1"):
        evaluate(run_of({"1": ["shotv_1"]}), qrels_of("1 0 v 1"))


def scored(*values):
    return Evaluation({str(topic): {"xinfap": value} for topic, value in enumerate(values)}, {"xinfap": 0})


def test_a_steady_lead_is_significant():
    a, b = scored(0.6, 0.7, 0.8, 0.6, 0.7, 0.8), scored(*[0.5] * 6)
    result = compare(a, b, "xinfap")
    assert result.difference == pytest.approx(0.2)
    assert 0.1 < result.interval[0] < 0.2 < result.interval[1] < 0.3
    assert result.p_value == pytest.approx(2 / 2**6, abs=0.005)
    assert result == compare(a, b, "xinfap")


def test_a_run_does_not_differ_from_itself():
    result = compare(scored(0.1, 0.9), scored(0.1, 0.9), "xinfap")
    assert (result.difference, result.interval, result.p_value) == (0, (0, 0), 1)


def test_comparing_needs_a_known_measure_and_pairs_topics():
    with pytest.raises(UsageError, match="Choose from xinfap"):
        compare(scored(1), scored(1), "map")
    with pytest.warns(ShotseekWarning, match="only one run has: 1"):
        assert compare(scored(1, 1), scored(0), "xinfap").topics == 1
