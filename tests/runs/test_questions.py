import gzip
import json

import pytest

from shotseek.api.scoring import evaluate_answers
from shotseek.errors import FormatError, ShotseekWarning, UsageError
from shotseek.runs.answers import Reply, answer_format, read_answers, write_answers
from shotseek.runs.questions import Question, read_questions
from tests.helpers import json_lines

NEXTQA = (
    "video,frame_count,question,answer,qid,type,a0,a1,a2\n7,9,why,2,0,CW,1,same,same\n8,9,when,0,0,TP,2,1,0\n"
)


@pytest.fixture
def saved(tmp_path):
    def save(name, text):
        (tmp_path / name).write_text(text if isinstance(text, str) else json.dumps(text))
        return tmp_path / name

    return save


@pytest.fixture
def real(shared):
    folder = shared / "trec/data"
    return folder, json.loads((folder / "expected.json").read_text())


def test_nextqa_equals_its_scorer(real):
    folder, expected = real
    answers, truth = folder / "nextqa/HGA-val-predictions.json.gz", folder / "nextqa/val.csv.gz"
    [scores] = json_lines("eval", "qa", answers, "--references", truth)
    assert expected["nextqa"].items() <= scores.items()


def test_trecvid_choices_equal_nists_scorer(real):
    folder, expected = real[0], real[1]["vqa_mc"]
    with pytest.warns(ShotseekWarning) as warned:
        scores = evaluate_answers(folder / expected["run"], folder / expected["ground_truth"])
    assert [scores[key] for key in ("top1", "mrr", "questions")] == [
        expected[key] for key in ("top1", "mrr", "denominator")
    ]
    assert scores["accuracy"] == expected["questions_by_rank_of_correct_answer"]["1"] / 2000
    assert ["no result" in str(warned[0].message), "only in case" in str(warned[1].message)] == [True, True]


def test_real_answers_survive_a_run_file(real, tmp_path):
    truth = real[0] / "vqa/vqa.gt.2025.csv.gz"
    questions = [Question(q.id, q.video, q.text, ("x", *q.answers)) for q in read_questions(truth)]
    write_answers(tmp_path / "run.csv", questions, [Reply(q.id, q.choices[1:]) for q in questions])
    assert evaluate_answers(tmp_path / "run.csv", truth)["accuracy"] == 1982 / 2000


def test_plain_real_questions(shared):
    questions = read_questions(shared / "data/qa.jsonl")
    assert len(questions) == 7950
    assert questions[2] == Question("4736", "msvd_3qqEKTPxLNs_1_15", "who sat on the bed", answers=("baby",))


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.txt", "Who, then?\n\nWhy?", Question("1", None, "Who, then?")),
        ("a.csv", '1,-v, "Who, then?"\n', Question("1", "-v", "Who, then?", layout="vqa2025")),
        ("a.csv", "1,v,Who?, a man \n", Question("1", "v", "Who?", answers=(" a man ",), layout="vqa2025")),
        ("a.csv", '1;v;Who?;a;b ";c;d', Question("1", "v", "Who?", ("a", 'b "', "c", "d"), layout="vqa2025")),
        ("a.csv", NEXTQA, Question("7_0", "7", "why", ("1", "same", "same"), ("same",), 2, "CW", "nextqa")),
        (
            "a.json",
            [{"Q_ID": 1, "Video_ID": "v.webm", "Question": "Who?", "Options": [{"option": "a "}]}],
            Question("1", "v.webm", "Who?", ("a ",), layout="vqa2026"),
        ),
        (
            "a.json",
            [{"Q_ID": 1, "Question": "Who?", "Correct_Answer": "a", "Alternative_Correct_Answers": ["b"]}],
            Question("1", None, "Who?", answers=("a", "b"), layout="vqa2026"),
        ),
        (
            "a.jsonl",
            {"id": "x", "video": "v", "question": "How many?", "choices": ["1", "0"], "answer": "0"},
            Question("x", "v", "How many?", ("1", "0"), ("0",), 1),
        ),
    ],
)
def test_layouts(saved, name, text, expected):
    assert read_questions(saved(name, text))[0] == expected


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "a.json",
            '[\n{"id": 1, "question": "a"},\n{"id": 1, "question": "b"}]',
            "line 3: the id 1 is repeated",
        ),
        ("a.jsonl", '{"question": "a"}\n{"query": "b"}', "line 2: this record has no question"),
        ("a.csv", NEXTQA.replace("why,2", "why,3"), "line 2: the answer '3' is no choice"),
        ("a.csv", "1,v,a\n2,v,b\n3,v,Who, then?", "line 3: expected 3 columns"),
        ("a.csv", "video,text\nv,a", "line 1: expected a header row"),
        ("a.csv", "", "holds no questions"),
    ],
)
def test_errors_name_the_line_and_the_cause(saved, name, text, message):
    with pytest.raises(FormatError, match=message):
        read_questions(saved(name, text))


@pytest.mark.parametrize("name", ["run.json", "run.jsonl.gz"])
def test_nextqa_is_scored_by_place_and_not_by_text(saved, tmp_path, name):
    truth = saved("val.csv", NEXTQA)
    replies = [Reply("7_0", ("same",), choice=1), Reply("8_0", ("2", "1"))]
    write_answers(tmp_path / name, read_questions(truth), replies)
    scores = evaluate_answers(tmp_path / name, truth)
    assert [scores[key] for key in ("Acc", "Why", "Bef&Aft")] == [50, 0, 100]
    if name.endswith(".gz"):
        assert json.loads(gzip.decompress((tmp_path / name).read_bytes()).splitlines()[1])["answer"] == "2"
    else:
        assert json.loads((tmp_path / name).read_text())["7_0"] == {"prediction": 1, "answer": 2}


def test_a_missing_prediction_is_not_the_answer_beside_it(saved):
    run = saved("run.json", {"7_0": {"prediction": None, "answer": 2}, "8_0": 0})
    assert evaluate_answers(run, saved("val.csv", NEXTQA))["accuracy"] == 0.5


def test_trecvid_runs_follow_nists_rules(tmp_path):
    questions = [Question("1", "-v", "Which?", ("a ", "b", "=c")), Question("2", "w.webm", "Who?")]
    replies = [Reply("2", ("A  man", "a man", " ", "me, too"), 0.8), Reply("1", ("=c",))]
    with pytest.warns(ShotseekWarning, match="These have fewer: 2"):
        write_answers(tmp_path / "run.json", questions, replies)
    choice, generated = json.loads((tmp_path / "run.json").read_text())
    ranked = [{"Rank": 1, "Answer": "=c"}, {"Rank": 2, "Answer": "a "}, {"Rank": 3, "Answer": "b"}]
    assert choice == {"Q_ID": 1, "Video_ID": "-v", "Answers": ranked}
    assert generated["Answers"][1] == {"Rank": 2, "Answer": "me, too", "Time": 0.8}
    write_answers(tmp_path / "run.csv", questions, replies)
    assert (tmp_path / "run.csv").read_text() == (
        '1,-v,1,=c\n1,-v,2,a \n1,-v,3,b\n2,w.webm,1,A man,0.8\n2,w.webm,2,"me, too",0.8\n'
    )
    assert read_answers(tmp_path / "run.csv") == read_answers(tmp_path / "run.json")


def test_2026_ignores_spaces_and_leaves_out_withdrawn_videos(saved):
    truth = "Q_ID,Video_ID,Question,Correct_Option,Correct_Answer\n1,v,Who?,2,A man\n19,9EyY7TK0mCA,Why?,1,So"
    answers = [{"Rank": 2, "Answer": " A  man"}, {"Rank": 1, "Answer": "Nobody"}]
    scores = evaluate_answers(saved("run.json", [{"Q_ID": 1, "Answers": answers}]), saved("gt.csv", truth))
    assert [scores[key] for key in ("questions", "top1", "mrr")] == [1, 0, 0.5]


def test_open_answers(saved):
    truth = saved("qa.csv", "id,question,answer\n1,?,yes\n2,?,no\n3,?,yes\n4,?,red car\n5,?,dog\n")
    run = saved("run.json", {"1": "Yes.", "2": "yes", "3": "yes", "4": "a car", "5": "The dog"})
    assert evaluate_answers(run, truth) == pytest.approx(
        {"questions": 5, "accuracy": 0.6, "mrr": 0.6, "word_f1": (3 + 2 / 3) / 5, "yes_f1": 0.8}
    )


def test_files_that_do_not_belong_together_are_refused(saved):
    truth = saved("gt.csv", "1,v,Who?,a man\n")
    with pytest.raises(UsageError, match="No id is on both sides"):
        evaluate_answers([Reply("2", ("a",))], truth)
    with pytest.raises(UsageError, match="about v in the references, but w"):
        evaluate_answers(saved("run.csv", "1,w,1,a man"), truth)
    with pytest.raises(FormatError, match="line 1: the rank must be a number"):
        evaluate_answers(truth, truth)
    with pytest.raises(UsageError, match="have no video"):
        answer_format("run.csv", [Question("1", None, "Who?")])
