import json
import signal
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shotseek import Library, ShotseekError, ShotseekWarning
from shotseek.config import Settings
from shotseek.models import endpoint
from shotseek.models.checkpoint import resolve
from shotseek.models.encoder import Encoder
from shotseek.models.language import open_language_model
from shotseek.query_expansion import shelf
from shotseek.query_expansion.closeness import LEAST
from shotseek.query_expansion.expander import Expander
from shotseek.query_expansion.paraphrases import read_replies, request
from tests.captioners import chat_server, tiny_writer
from tests.helpers import json_lines, shotseek

QUERY = "a dog runs on a beach"
TWO = ["A hound sprints over sand", "A puppy races by the sea"]
KEY = "sk-made-up-for-this-test"


@pytest.mark.parametrize(
    "reply",
    [
        "{}\n{}",
        "Sure! Here are two ways:\n\n1. {}\n2) {}\n\nI hope that these help.",
        'Here you go\n- "{}"\n- \u201c{}\u201d\nEach keeps the meaning.',
        "**1.** **{}**\r\n**2.** *{}*",
        "<think>The user wants\n1. something</think>{}\n{}",
        '```json\n["{}", "{}"]\n```',
        "Paraphrase 1: {}\nParaphrase 2: {}",
        "## Rewordings\n{}\n{}\na hound sprints, over sand!\nA dog runs on a beach.",
        "{}\n{}\n" + "sand " * 100,
    ],
)
def test_replies_as_models_give_them(reply):
    assert read_replies([reply.format(*TWO)], QUERY) == TWO


@pytest.mark.parametrize(
    "reply",
    ["", "I'm sorry, but I can't help with that.", "As an AI, I see no video.", "<think>Let me", "[]"],
)
def test_a_refusal_is_no_paraphrase(reply):
    assert read_replies([reply], QUERY) == []


def test_a_sentence_may_begin_with_a_number_or_be_in_any_script():
    said = ["2 dogs run on a beach", "3.5 metres of sand", "犬が浜辺を走る"]
    assert read_replies(["\n".join(said)], QUERY) == said


@given(st.lists(st.text(st.characters(exclude_categories=()) | st.sampled_from('\n#1."[]*'))))
def test_any_reply_gives_lines_that_a_file_keeps(replies):
    for sentence in read_replies(replies, QUERY):
        assert sentence.encode().decode().splitlines() == [sentence.strip()]
        assert not sentence.startswith("#")


def test_a_file_reads_back_whatever_its_query_holds(tmp_path):
    shelf.write_paraphrases(file := tmp_path / "kept.txt", ["a \ufeffdog\u2028runs"], [("a hound", True)])
    assert shelf.read(file, "", "text").kept == ("a hound",)


@pytest.fixture
def expand(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)

    def made(url):
        settings = {"paraphraser": "openai:chatty", "endpoint": url, "expansions": tmp_path / "kept"}
        ((_, expansion),) = Library(tmp_path / "none", encoders=tiny, **settings).expand({"1": QUERY})
        return expansion

    return made


def completion(text, reason):
    return 200, json.dumps({"choices": [{"message": {"content": text}, "finish_reason": reason}]})


def test_a_troubled_server_gives_what_it_can_and_is_not_asked_again(expand, tmp_path, monkeypatch):
    monkeypatch.setattr(endpoint, "TIMEOUT_SECONDS", 3)
    over = threading.Event()
    cut_off = completion("1. Surf and a dog\n2. A dog that", "length")
    replies = iter([(429, "{}"), (500, "{}"), "stall", "", (200, "<html>"), (200, "{}"), cut_off])

    def answer(_):
        reply = next(replies, "\n".join(TWO))
        return over.wait(20) if reply == "stall" else reply

    with chat_server(answer) as (url, requests):
        with pytest.warns(ShotseekWarning, match="2 of 10 requests"):
            made = expand(url)
        over.set()
        assert sorted(made.kept + made.dropped) == [*TWO, "Surf and a dog"]
        assert (asked := len(requests)) >= 13
        assert QUERY in requests[0]["messages"][-1]["content"]
        assert expand(url) == made
        assert len(requests) == asked
    assert [KEY in file.read_text() for file in tmp_path.rglob("*.txt")] == [False]


@pytest.mark.parametrize("reply", [(500, "{}"), (401, "{}"), (200, "<html>")])
def test_a_broken_server_is_an_error_and_nothing_is_kept(expand, tmp_path, reply):
    with chat_server(lambda _: reply) as (url, _), pytest.raises(ShotseekError, match="openai:chatty"):
        expand(url)
    assert not (tmp_path / "kept").exists()


def test_what_was_embedded_to_be_judged_is_not_embedded_again_for_a_search(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setitem(LEAST, "text", -np.inf)
    encoder = Encoder(resolve(tiny), Settings())
    with chat_server(lambda _: "\n".join(TWO)) as (url, _):
        settings = Settings(paraphraser="openai:chatty", endpoint=url, expansions=str(tmp_path))
        (expander := Expander(settings, lambda: encoder)).expansion("text", QUERY)
    mean = encoder.embed_texts(TWO).mean(axis=0)
    monkeypatch.setattr(encoder, "embed_texts", None)
    assert expander.vector("text", QUERY, encoder) == pytest.approx(mean / np.linalg.norm(mean), abs=1e-6)


def test_requests_run_at_once(expand):
    two = threading.Barrier(2, timeout=20)
    with chat_server(lambda _: TWO[two.wait()]) as (url, _):
        made = expand(url)
    assert sorted(made.kept + made.dropped) == TWO


def test_after_ctrl_c_a_stalled_request_does_not_keep_the_program_from_ending(monkeypatch):
    over, before, main = threading.Event(), set(threading.enumerate()), threading.get_ident()
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    first = iter([True])

    def stall(_):
        if next(first, False):
            signal.pthread_kill(main, signal.SIGINT)
        over.wait(20)
        return "\n".join(TWO)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    with chat_server(stall) as (url, requests):
        client = endpoint.Endpoint(resolve("openai:chatty"), url)
        with pytest.raises(KeyboardInterrupt):
            client.sample(request(QUERY, 10), 10)
        assert all(thread.daemon for thread in set(threading.enumerate()) - before)
        assert len(requests) <= 4
        over.set()
    signal.signal(signal.SIGINT, handler)


def test_local_samples_are_seeded_and_varied(tmp_path):
    model = open_language_model(resolve(tiny_writer(tmp_path, "llama")), Settings(device="cpu"))
    first, again, other = (
        model.sample(request(QUERY, 1), 120, seed=seed, max_tokens=30) for seed in (0, 0, 1)
    )
    assert first == again != other
    assert 3 < len(set(first)) <= len(first) <= 120


def test_the_real_encoder_drops_what_has_strayed(tmp_path):
    (topics := tmp_path / "topics.txt").write_text(f"7 {QUERY}\n")
    strayed = ["A woman bakes bread", "Stock prices fall sharply"]
    near = ["A dog is running along the shore", "A puppy runs on the sand by the sea"]
    with chat_server(lambda _: "\n".join(strayed + near)) as (url, _):
        words = "expand", topics, "--paraphraser", "openai:chatty", "--expansions", tmp_path / "kept"
        (line,) = json_lines(*words, "--endpoint", url, cwd=tmp_path)
    assert (line["topic"], sorted(line["kept"]), sorted(line["dropped"])) == ("7", near, strayed)
    shown = shotseek(*words, cwd=tmp_path).stdout
    assert f"kept     {near[0]}" in shown
    assert f"dropped  {strayed[0]}" in shown
