"""Every text format, as people save it and as a fuzzer breaks it."""

import gzip
import io
import json
import re
import time
import unicodedata
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shotseek import files
from shotseek.config import gather
from shotseek.errors import FormatError, ShotseekError, ShotseekWarning
from shotseek.export.choosing import choose
from shotseek.fusion.run_fusion import fuse_runs
from shotseek.fusion.weights import read_weights
from shotseek.indexing.features import open_features
from shotseek.indexing.ids import read_manifest
from shotseek.media.master import read_master_shots
from shotseek.runs.answer_metrics import score_answers
from shotseek.runs.answers import Reply, read_answers
from shotseek.runs.caption_reading import read_captions, read_references
from shotseek.runs.check import check_run
from shotseek.runs.moment_metrics import score_moments
from shotseek.runs.moments import FoundMoments, MomentQuery, read_found_moments, read_moment_queries
from shotseek.runs.qrels import read_qrels
from shotseek.runs.questions import read_questions
from shotseek.runs.reading import read_run
from shotseek.runs.topics import read_topics
from shotseek.store.catalogue import Video
from shotseek.store.snapshot import Snapshot

pytestmark = pytest.mark.filterwarnings("ignore::shotseek.ShotseekWarning")

SHOTS = Snapshot(
    {}, {"a": Video("a", "/a.mp4", shots=np.array([[0.0, 1], [1, 9]]))}, {}, {}, Path(), ("", 0), {}
)
QUERY = {"qid": 1, "vid": "v", "query": "a café", "duration": 8, "relevant_windows": [[2, 6]]}
RATED = {"relevant_clip_ids": [1, 2], "saliency_scores": [[4, 2], [1, 3]]}
FOUND = {"qid": 1, "pred_relevant_windows": [[2, 5, 0.5]], "pred_saliency_scores": [0.1, 0.9, 0.2]}
XML_RUN = """<videoAdhocSearchResults><videoAdhocSearchRunResult pid="a">
<videoAdhocSearchTopicResult tNum="731" elapsedTime="1.5">
<item seqNum="1" shotId="a"/><item seqNum="2" shotId="b"/>
</videoAdhocSearchTopicResult></videoAdhocSearchRunResult></videoAdhocSearchResults>"""


def run(path):
    return check_run(path), fuse_runs({"a": read_run(path)})


def qrels(path):
    return {topic: (pool.kinds, pool.relevant) for topic, pool in read_qrels(path).pools.items()}


def questions(path):
    found = read_questions(path)
    return found, any(q.answers for q in found) and score_answers([Reply(found[0].id, ("a",))], found)


def queries(path):
    found = read_moment_queries(path)
    return found, score_moments([FoundMoments(found[0].id, [(2, 5, 1)], [0.1, 0.9])], found)


def moments(path):
    found = read_found_moments(path)
    return found, score_moments(found, [MomentQuery("1", "v", "a", 8, ((2, 6),), {1: (4, 2)})])


def hits(path):
    return choose(SHOTS, path, trim=False, handles=0)


SAMPLES = {
    "topics.txt": (read_topics, '701 a café, full\n702 "two dogs"\n'),
    "topics.csv": (read_topics, "id,query\n701,a café\n702,dogs\n"),
    "qrels.txt": (qrels, "1731 0 a 1 1\n1731 0 b 2 -1\n1731 0 c 2 0\n"),
    "run.txt": (run, "1731 Q0 a 1 0.5 x\n1731 Q0 b 2 0.25 x\n"),
    "run.xml": (run, XML_RUN),
    "shots.csv": (
        read_master_shots,
        "startframe,starttime,endframe,endtime\n0,0.0,74,2.96\n75,3.0,99,3.96\n",
    ),
    "manifest.csv": (read_manifest, "id,path\ncafé,a.mp4\n2,b.mp4\n"),
    "bare manifest.csv": (read_manifest, "00001,a.mp4\n2,b.mp4\n"),
    "references.csv": (read_references, "video_id,caption\n1,a café\n1,men\n"),
    "references.json": (read_references, '{"1": ["a café", "men"],\n"2": ["dogs"]}'),
    "captions.txt": (read_captions, "runType=V\n1 0.5 a café\n2 0.25 men\n"),
    "nextqa.csv": (questions, "video,question,answer,qid,type,a0,a1\n7,which café,1,0,CW,b,a\n"),
    "vqa.csv": (questions, "1,v,Which café?,a\n2,w,Who?,b\n"),
    "vqa.json": (
        questions,
        '[{"Q_ID": 1, "Question": "Who?",\n"Options": [{"option": "a"}], "Answer": "a"}]',
    ),
    "answers.csv": (read_answers, "1,v,2,a,0.5\n1,v,1,b,0.5\n"),
    "answers.json": (read_answers, '[{"Q_ID": 1, "Answers": [{"Rank": 1, "Answer": "a"}]}]'),
    "predictions.json": (read_answers, '{"7_0": {"prediction": 4, "answer": 0}}'),
    "queries.jsonl": (queries, json.dumps(QUERY | RATED, ensure_ascii=False)),
    "queries.csv": (queries, "video,query,start,end\nv,a café,2,6.5\n"),
    "moments.jsonl": (moments, json.dumps(FOUND)),
    "weights.json": (read_weights, '{"weights": {"a": 1.0, "b": 0.4},\n"method": "rrf"}'),
    "settings.toml": (lambda path: gather(None, path, {}), 'frame_seconds = 1.5\npasses = ["speech"]\n'),
    "ids.txt": (lambda path: open_features(path.with_name("vectors.npy"), path).ids, "shot1_1\n00007\n"),
    "hits.txt": (hits, "shota_2\na@1-2.5\n"),
    "hits.csv": (hits, "shot_id,start,end\nshota_2,1.5,3\n"),
}
AS_SAVED = {
    "Notepad": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old Mac": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n"),
    "joined by copy": lambda text: text + "\x1a",
    "accents apart": lambda text: unicodedata.normalize("NFD", text),
}
AS_TABLE = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "all quoted": lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
    "empty cells": lambda text: text.replace("\n", ",,\n") + ",,,,\n",
}
ODD = [
    *'\n\t ,;|"\'[]{}:#@-.\\\0\x1c\x85\ufeff\u00b2\u0663',
    *("", "null", "true", "[]", "{}", "[[]]", '""', "0", "-1", "1e308", "-1e308", "1e999", "NaN", "~nobody9"),
    *(r"\ud800", r"\u0000", "9" * 5000, "[" * 5000, "x" * 5000, "&e;"),
]  # fmt: skip


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("texts")
    for name in "a.mp4", "b.mp4", "00007.mp4":
        (folder / name).touch()
    np.save(folder / "vectors.npy", np.ones((2, 3), np.float32))

    def save(name, text):
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return folder / name

    return save


@pytest.mark.parametrize("name", SAMPLES)
def test_a_file_as_people_save_it_reads_the_same(saved, name):
    read, text = SAMPLES[name]
    clean = read(saved(name, text))
    for way, change in (AS_SAVED | (AS_TABLE if name.endswith(".csv") else {})).items():
        assert read(saved(name, change(text))) == clean, way
    assert read(saved(f"{name}.gz", gzip.compress(text.encode()))) == clean
    for encoding, message in ("utf-16", "is not UTF-8 text"), ("cp1252", r"line \d: this is not UTF-8"):
        with pytest.raises(FormatError, match=message):
            read(saved(name, f"{text}é".encode(encoding)))


@pytest.mark.parametrize("name", SAMPLES)
@settings(max_examples=100)
@given(
    changes=st.lists(
        st.tuples(st.integers(0, 99), st.integers(0, 3), st.sampled_from(ODD)), min_size=1, max_size=3
    )
)
def test_a_broken_file_raises_only_our_errors(saved, name, changes):
    read, text = SAMPLES[name]
    pieces = re.findall(r'"\w*"|[\w.]+|\W', text)
    for place, length, odd in changes:
        pieces[place % len(pieces) : place % len(pieces) + length] = [odd]
    with suppress(ShotseekError):
        assert read(saved(name, "".join(pieces))) is not None


@pytest.mark.parametrize("name", [name for name in SAMPLES if name != "settings.toml"])
def test_no_long_line_is_slow(saved, name):
    read, text = SAMPLES[name]
    for piece in "1", "a", '"', ",", " ", "'", "[", "1.", "a@1", "a-":
        for before in "", text:
            began = time.process_time()
            with suppress(ShotseekError):
                read(saved(name, f"{before}{piece * (90_000 // len(piece))}! x\n"))
            assert time.process_time() - began < 2, piece


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("topics.txt", "700 a cat\n701 a car731 a man\n732 a dog", "line 2: topic 731 seems to begin"),
        ("topics.txt", "701 a car.702 a man", "line 1: topic 702 seems to begin"),
        ("topics.txt", "701\ta man\thard", "line 1: this line has a third column"),
        ("topics.txt", "0,701,a man", "line 1: this line has a third column"),
        ("topics.txt", r"{\rtf1\ansi 701 a man}", "is rich text"),
        ("topics.csv", "701,a man\nid,query\n702,a dog", "line 1: this row stands above the header"),
        ("topics.csv", "id,query\n1,a man\ntext,topic\ndogs,2", "line 3: this header differs"),
        ("manifest.csv", "café,a.mp4\nid,path\n2,b.mp4", "line 1: this row stands above the header"),
        ("shots.csv", "0,1\nstarttime,endtime\n1,2", "line 1: this row stands above the header"),
        ("shots.csv", "start_seconds,end_seconds\n0,3", "line 1: these columns are not NIST's"),
        ("shots.csv", "from_s,to_s,from_frame,to_frame\n0,2.9,0,74", "line 1: these columns are not NIST's"),
        ("qrels.txt", '1731\t0\t"a"\t1', "line 1: a spreadsheet seems"),
        ("run.txt", "1731 Q0 4.01E+09 1 0.5 x", "line 1: a spreadsheet seems"),
        ("ids.txt", "a\n#NAME?", "a spreadsheet seems"),
        ("captions.txt", "1,a dog\n2,two men", "line 1: this looks like a table with no header"),
        ("captions.txt", "1 a dog\ufeff2 two men", "line 1: an invisible break"),
        ("vqa.csv", "1,v,Who?,a,b,c,d\n2,w,Who, and why?,a,b,c,d", "line 2: .* commas in quotes"),
    ],
)
def test_a_file_that_would_be_misread_is_refused_with_its_cause(saved, name, text, cause):
    with pytest.raises(FormatError, match=cause):
        SAMPLES[name][0](saved(name, text))


@pytest.mark.parametrize(
    "text",
    [
        "701 - an Airbus A380\n702 \u2013 dogs",
        "701 | an Airbus A380\n702|dogs",
        "Topics,2024\nid,query\n701,an Airbus A380\nID,Query,\n702,dogs",
        "AVS, 2024 topics\nid,query\n701,an Airbus A380\n702,dogs",
        "| id | query |\n|---|:--|\n| 701 | an Airbus A380 |\n| 702 | dogs |",
    ],
)
def test_what_stands_around_topics_is_no_part_of_them(saved, text):
    assert read_topics(saved("topics.txt", text)) == {"701": "an Airbus A380", "702": "dogs"}


@pytest.mark.parametrize(
    "line", ["99 a $100 bill", "319 an Airbus A320 lands", "0 a crowd of 10,000 fans", "12 911; a call"]
)
def test_a_number_in_a_query_is_no_id(saved, line):
    id, text = line.split(" ", 1)
    assert read_topics(saved("topics.txt", f"{line}\n1 a dog")) == {id: text, "1": "a dog"}


@pytest.mark.parametrize("id", ["Paris,France", "#猫!", "#NV", "cat#shorts"])
def test_a_file_name_may_look_like_a_row_or_an_error(saved, id):
    assert SAMPLES["captions.txt"][0](saved("captions.txt", f"{id} A dog runs.")) == {id: "A dog runs."}


@pytest.mark.parametrize("title", ["Shot times", "Summertime.mp4 shots"])
def test_a_title_names_no_units(saved, title):
    assert SAMPLES["shots.csv"][0](saved("shots.txt", f"{title}\n0 74\n")).spans == ((0, 74),)


def test_a_row_may_hold_the_names_of_columns(saved):
    (question,) = read_questions(saved("asked.csv", "note,question,a0,a1\n,What is shown?,question,answer"))
    assert question.choices == ("question", "answer")


def test_a_cell_may_hold_a_json_list(saved):
    cell = '"[""a"", ""b""]"'
    assert read_questions(saved("asked.csv", f"question,choices\nWho?,{cell}"))[0].choices == ("a", "b")
    assert read_questions(saved("asked.csv", f"question,answers\nWho?,{cell}"))[0].answers == ("a", "b")
    assert read_answers(saved("answers.csv", f"id,answers\n1,{cell}"))[0].answers == ("a", "b")
    references = read_references(saved("captions.csv", f"id,caption\n1,{cell}\n2,[Music]"))
    assert references == {"1": ["a", "b"], "2": ["[Music]"]}


def test_a_sentences_language_is_no_part_of_its_id(saved):
    text = "a#enc#0 one\na#zhc#0 two\na#enc2zh#0 three\na#de#1 four\ncat#shorts#0 five"
    assert read_references(saved("captions.txt", text)) == {
        "a": ["one", "two", "three", "four"],
        "cat#shorts": ["five"],
    }


def test_a_question_a_line_may_be_zipped(saved):
    assert read_questions(saved("asked.txt.gz", gzip.compress(b"Who?")))[0].text == "Who?"


def test_standard_input_is_read_as_a_file_is(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"shot_id,text\nshota_2,caf\xe9")))
    with pytest.raises(FormatError, match="line 2: this is not UTF-8"):
        hits(Path("-"))


@pytest.mark.parametrize("spoilt", ["1731.0", "1.73E+03", "1,731", "1'731", "#NAME?", "#ИМЯ?", "Err:509"])
@pytest.mark.parametrize(
    ("name", "id"), [("qrels.txt", "1731"), ("run.txt", "1731"), ("topics.csv", "701"), ("vqa.csv", "v")]
)
def test_an_id_that_a_spreadsheet_changed_is_refused(saved, name, id, spoilt):
    read, text = SAMPLES[name]
    with pytest.raises(FormatError, match=r"line \d: a spreadsheet seems to have changed the id"):
        read(saved(name, text.replace(id, f'"{spoilt}"' if name.endswith(".csv") else spoilt)))


@pytest.mark.parametrize(
    "text",
    [
        '701\t"a man, outdoors"\n702\t"""I do"""\n',
        '701,"a man, outdoors",,\n"702","""I do"""\n',
        'Topic;Query\n701;a man, outdoors\n702;"""I do"""\n',
        '701\ta man, outdoors\n702\t"I do"\n',
    ],
)
def test_a_spreadsheets_quotes_are_not_a_phrase(saved, text):
    assert read_topics(saved("topics.txt", text)) == {"701": "a man, outdoors", "702": '"I do"'}


def test_a_manifest_that_lost_its_zeros_warns(saved):
    with pytest.warns(ShotseekWarning, match=r"gives 00007\.mp4 the id 7"):
        read_manifest(saved("manifest.csv", "7,00007.mp4"))


def test_limits(saved, monkeypatch):
    with pytest.raises(FormatError, match="line 2: this line is over the limit of 100,000 characters"):
        read_topics(saved("topics.txt", "1 a\n2 " + "a" * 100_000))
    with pytest.raises(FormatError, match="over the limit of 500 strata"):
        read_qrels(saved("qrels.txt", "".join(f"1 0 s{n} {n} 1\n" for n in range(501))))
    with pytest.raises(FormatError, match="declares XML entities"):
        read_run(saved("run.xml", '<!DOCTYPE a [<!ENTITY e "x">]>' + XML_RUN))
    monkeypatch.setattr(files, "LARGEST_FILE", 1000)
    for path in saved("run.txt", "a" * 1001), saved("run.gz", gzip.compress(b"a" * 10**7)):
        with pytest.raises(FormatError, match="over the limit of 1,000 bytes"):
            read_run(path)
