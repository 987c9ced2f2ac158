import pytest

from shotseek.errors import FormatError
from shotseek.runs.qrels import read_qrels
from shotseek.runs.topics import read_topics


@pytest.fixture
def saved(tmp_path):
    def save(text, name="file.txt"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


def test_every_real_topic_file(shared):
    paths = sorted((shared / "trec/data/avs/topics").iterdir())
    assert paths
    for path in paths:
        lines = [line.split() for line in path.read_text().splitlines() if line.strip()]
        assert read_topics(path) == {words[0]: " ".join(words[1:]) for words in lines}


@pytest.mark.parametrize(
    "text",
    [
        "0731 2 men: a duet\nq2 a dog",
        "\ufeff0731  2 men: a duet \r\n\r\n\ufeffq2\ta dog\r\n",
        "0731. 2 men: a duet\nq2.a dog\n",
        "0731: 2 men: a duet\nq2 :a dog\n",
        "0731 Find shots of 2 men: a duet\n  q2 find shots of a dog\n",
    ],
)
def test_topic_spellings(saved, text):
    assert read_topics(saved(text)) == {"0731": "2 men: a duet", "q2": "a dog"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 a\n\n1. b", "line 3: topic 1 is repeated"),
        ("1 a\n2", "line 2: topic 2 has no text"),
        ("1 a\n2: Find shots of", "line 2: topic 2 has no text"),
        ("a man with a beard", "line 1: 'a' is not a topic id"),
        ("\n", "holds no topics"),
    ],
)
def test_bad_topics_name_the_line(saved, text, message):
    with pytest.raises(FormatError, match=message):
        read_topics(saved(text))


@pytest.mark.parametrize(
    "line",
    ["7.01E+02,a dog", "7.01E+02 a dog", "7,01E+02;a dog", "1,701\ta dog", '"1,701",a dog', "#NAME?,a dog"],
)
def test_an_id_that_a_spreadsheet_changed_is_named_without_a_header_too(saved, line):
    with pytest.raises(FormatError, match="line 2: a spreadsheet seems to have changed the id"):
        read_topics(saved(f"700 a cat\n{line}"))


def test_a_number_that_opens_a_query_is_no_part_of_its_id(saved):
    assert read_topics(saved("701,100 people; running")) == {"701": "100 people; running"}


def test_unjudged_lines_set_the_sampling_rate(saved):
    qrels = read_qrels(saved("\ufeff1 0 a 1 1\r\n\r\n1\t0\tb\t2\t1\r\n1  0 c 2 0\r\n1 0 d 2 -1"))
    assert qrels.stratified
    assert qrels.pools["1"].relevant == 1 + 3 / 2


def test_years_merge_unless_they_judge_one_topic_differently(saved):
    first, second = saved("1 0 a 1", "first"), saved("2 0 a 1", "second")
    assert list(read_qrels(first, second, first).pools) == ["1", "2"]
    with pytest.raises(FormatError, match="third judges topic 1 differently"):
        read_qrels(first, saved("1 0 b 1", "third"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 0 a", "line 1: expected 'topic 0 shot judgment' or"),
        ("1 0 a 2 1\n1 0 b 2", "line 2: expected 'topic 0 shot stratum judgment',"),
        ("topic iteration shot judgment", "line 1: the judgment 'judgment' is not"),
        ("1 0 a 1\n1 0 a 0", "line 2: a has another judgment"),
        ("", "holds no judgments"),
    ],
)
def test_bad_qrels_name_the_line(saved, text, message):
    with pytest.raises(FormatError, match=message):
        read_qrels(saved(text))


def test_a_spreadsheets_empty_rows_are_no_topics(tmp_path):
    (tmp_path / "topics.csv").write_text("701,a dog,,\n,,,\n702,a cat,,\n;;\n")
    assert read_topics(tmp_path / "topics.csv") == {"701": "a dog", "702": "a cat"}
