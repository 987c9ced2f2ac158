import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shotseek.errors import FormatError, ShotseekWarning, UsageError
from shotseek.runs.check import check_run
from shotseek.runs.reading import parse_run, read_run
from shotseek.runs.run import Ranking, Run
from shotseek.runs.submission import Submission
from shotseek.runs.writing import write_run

RUN = Run({"731": Ranking(["a", "b"], [0.5, 0.25], 1.5), "732": Ranking(["c"], [1.0])})

words = st.text("ab01_#&<\"'é北", min_size=1, max_size=4)
scores = st.sampled_from([0.0, 0.5, 1.0]) | st.floats(-1e30, 1e30) | st.floats(-1, 1)
rankings = st.dictionaries(words, scores, min_size=1).map(lambda hits: Ranking([*hits], [*hits.values()]))


@pytest.fixture
def edited(tmp_path):
    """Write RUN, and change its text."""

    def edit(format, *changes):
        path = tmp_path / "run"
        write_run(RUN, path, format)
        text = path.read_text()
        for old, new in changes:
            assert old in text
            text = text.replace(old, new)
        path.write_text(text)
        return path

    return edit


@pytest.mark.parametrize(("name", "format"), [("run", "trec"), ("run.xml", "xml"), ("run.gz", "trec")])
@given(topics=st.dictionaries(st.integers(0, 1499).map(str), rankings, min_size=1, max_size=3))
def test_a_written_run_keeps_its_order_even_as_float32(tmp_path_factory, name, format, topics):
    path = tmp_path_factory.getbasetemp() / name
    write_run(Run(topics), path, format)
    back = read_run(path).topics
    assert {topic: back[topic].ids for topic in back} == {topic: topics[topic].ids for topic in topics}
    assert all((np.diff(np.float32(ranking.scores)) < 0).all() for ranking in back.values())
    assert check_run(path, topics=topics) == []


def test_six_columns_carry_the_prefix_the_tag_and_the_scores(tmp_path):
    write_run(RUN, tmp_path / "run", "trec", Submission(tag="mine", topic_prefix="1"))
    assert (tmp_path / "run").read_text().startswith("1731 Q0 a 1 0.500000 mine\n1731 Q0 b 2 0.250000 mine\n")


def test_xml_carries_the_submission_and_the_time(tmp_path):
    submission = Submission(team="T", priority=3, description='<"a" & b>', topic_prefix="1")
    write_run(RUN, tmp_path / "run", "xml", submission)
    assert parse_run(tmp_path / "run").attributes == submission.attributes()
    assert read_run(tmp_path / "run").topics["731"] == Ranking(["a", "b"], [9999, 9998], 1.5)


@pytest.mark.parametrize(
    "bad",
    [{"priority": 11}, {"run_class": "X"}, {"team": " "}, {"description": "a\0"}, {"tag": "my run"}],
)
def test_a_bad_submission_is_refused(bad):
    with pytest.raises(UsageError, match="must be"):
        Submission(**bad)


@pytest.mark.parametrize(
    "ranking", [Ranking(["a b"], [1]), Ranking(["a", "a"], [2, 1]), Ranking(["a"], [float("nan")])]
)
def test_a_ranking_that_would_be_misread_is_not_written(tmp_path, ranking):
    with pytest.raises(UsageError, match="Cannot write topic 1"):
        write_run(Run({"1": ranking}), tmp_path / "run")


def test_a_repeated_shot_keeps_its_last_score(edited):
    with pytest.warns(ShotseekWarning, match="repeats shots"):
        assert read_run(edited("trec", ("732 Q0 c 1 1.0", "731 Q0 a 3 0.1"))).topics["731"].ids == ["b", "a"]


@pytest.mark.parametrize(
    ("format", "change", "message"),
    [
        ("trec", (" b ", " b c "), "line 2: expected"),
        ("trec", ("0.250000", "0,25"), "line 2: the score '0,25'"),
        ("trec", ("0.250000", "nan"), "line 2: the score 'nan'"),
        ("xml", ('.dtd">', '.dtd" [<!ENTITY e "a">]>'), "declares XML entities"),
        ("xml", ("</videoAdhocSearchResults>", ""), "not well-formed XML.*line"),
        ("xml", ('tNum="732"', 'tNum="731"'), "needs its own tNum"),
        ("xml", ('shotId="b"', ""), "topic 731: item 2 needs a shotId"),
        ("xml", ("<item", "<Item"), "may hold only <item>"),
    ],
)
def test_a_bad_run_names_the_place(edited, format, change, message):
    with pytest.raises(FormatError, match=message):
        read_run(edited(format, change))


@pytest.mark.parametrize(
    ("format", "change", "problem"),
    [
        ("trec", ("732 Q0 c 1 1.0", "731 Q0 c 3 0.1"), "lacks topics: 732"),
        ("trec", ("732 Q0", "733 Q0 c 1 1 x\n732 Q0"), "not asked for: 733"),
        ("trec", (" b ", " a "), "Topic 731 repeats a"),
        ("trec", (" b ", " z "), "Topic 731 has unknown ids: z"),
        ("trec", (" b 2", " b 3"), "Topic 731 has no rank 2"),
        ("trec", ("0.250000", "0.5"), "another order from rank 1"),
        ("trec", (" Q0", ""), "line 1: expected"),
        ("xml", ('priority="1"', 'priority="0"'), "priority (priority) must be one of"),
        ("xml", (' pid="shotseek"', ""), "team (pid) is missing"),
        ("xml", ("task=", "tusk="), "tusk is unknown"),
        ("xml", (' elapsedTime="1.500"', ""), "elapsedTime in seconds: 731"),
        ("xml", ('tNum="', 'tNum="1'), "731, not 1731"),
        ("xml", ('<item seqNum="1" shotId="c" />', ""), "Topic 732 has no shots"),
    ],
)
def test_check_finds_the_one_problem(edited, format, change, problem):
    (found,) = check_run(edited(format, change), topics=["731", "732"], is_known={"a", "b", "c"}.__contains__)
    assert problem in found


def test_check_counts_shots(tmp_path):
    write_run(Run({"1": Ranking([f"s{number}" for number in range(1001)], [0] * 1001)}), tmp_path / "run")
    assert check_run(tmp_path / "run") == ["Topic 1 has 1,001 shots; at most 1,000 are allowed."]


def test_a_real_submission_passes(shared):
    runs = shared / "trec/data/avs/runs"
    assert check_run(runs / "tv21.rucmm.run.gz", topics=map(str, range(661, 681))) == []
    assert check_run(runs / "tv21.rucmm.661-662.xml.gz", topics=["661", "662"]) == []
