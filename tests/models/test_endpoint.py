import http.client
import json
import threading
import traceback
import warnings

import numpy as np
import pytest

from shotseek.config import Settings
from shotseek.errors import ModelError, ShotseekWarning, UsageError
from shotseek.models import endpoint
from shotseek.models.checkpoint import resolve
from shotseek.models.language import open_language_model
from shotseek.models.reader import Prompt, open_reader
from shotseek.models.vision_language import open_vision_language
from tests.captioners import chat_server, picture_in
from tests.videos import flat

KEY = "sk-made-up-for-this-test"
YES_NO = ("Yes", "No")
HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture(autouse=True)
def no_key(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)


def ask(url, chats=(HELLO,)):
    return open_language_model(resolve("openai:tiny"), Settings(endpoint=url)).reply(chats, max_tokens=9)


def test_each_picture_gets_its_own_reply():
    with chat_server(lambda request: f"Grey {picture_in(request).mean():.0f}.") as (url, requests):
        model = open_vision_language(resolve("openai:org/seer"), Settings(endpoint=url))
        drafts = model.caption([[flat(grey)] for grey in range(0, 200, 20)])
    assert [draft.text for (draft,) in drafts] == [f"Grey {grey}." for grey in range(0, 200, 20)]
    assert {request["model"] for request in requests} == {"org/seer"}


def test_a_busy_server_is_asked_again():
    replies = iter([(429, "{}"), (500, "{}"), "Hi"])
    with chat_server(lambda _: next(replies)) as (url, _):
        assert ask(url) == ["Hi"]


@pytest.mark.parametrize(
    "body", ["<html>", "{}", '{"choices": []}', '{"choices": [{"message": {"content": 3}}]}']
)
def test_a_malformed_reply_is_an_error_that_names_the_model(body):
    with (
        chat_server(lambda _: (200, body)) as (url, _),
        pytest.raises(ModelError, match="openai:tiny at 127"),
    ):
        ask(url)


def refusal(code, message):
    return 400, json.dumps({"error": {"code": code, "message": message}})


def completion(text, ending):
    return 200, json.dumps({"choices": [{"message": {"content": text}, "finish_reason": ending}]})


@pytest.mark.parametrize(
    "declined",
    [
        refusal("content_filter", "Filtered"),
        refusal("content_policy_violation", "Not allowed"),
        refusal("invalid_prompt", "Flagged as potentially violating our usage policy"),
        refusal("400", "litellm.ContentPolicyViolationError"),
        completion("A man is", "content_filter"),
        None,
    ],
)
def test_what_a_filter_declines_fails_alone(declined):
    with chat_server(lambda request: "Hi" if request["messages"] == HELLO else declined) as (url, _):
        assert ask(url, [[{"role": "user", "content": "Rude"}], HELLO]) == ["", "Hi"]


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        (refusal("context_length_exceeded", "Too many tokens"), "Too many tokens"),
        (refusal(400, "At most 1 image may be provided"), "At most 1 image"),
        (completion("<think>Let me see", "length"), "ran out of tokens"),
    ],
)
def test_any_other_refusal_is_an_error_even_after_a_reply(failure, cause):
    replies = iter(["Hi", failure])
    with chat_server(lambda _: next(replies)) as (url, _):
        client = endpoint.Endpoint(resolve("openai:tiny"), url)
        assert client.reply([HELLO]) == ["Hi"]
        with pytest.raises(ModelError, match=cause):
            client.reply([HELLO])


def test_thinking_is_no_part_of_a_reply():
    with chat_server(lambda _: "<think>A cat?\nNo.</think>\n\nA dog\ud83d") as (url, _):
        assert ask(url) == ["A dog"]


@pytest.mark.parametrize("url", ["127.0.0.1:11434/v1", "ftp://127.0.0.1", "http://127.0.0.1:port"])
def test_what_is_no_url_is_refused(url):
    with pytest.raises(UsageError, match="--endpoint is not a server's URL"):
        ask(url)


def test_no_proxy_sees_what_is_for_this_machine(monkeypatch):
    with chat_server(lambda _: "Proxy") as (proxy, _), chat_server(lambda _: "Hi") as (url, _):
        monkeypatch.setenv("http_proxy", proxy.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        assert ask(url) == ["Hi"]


def test_a_stalled_server_is_given_up(monkeypatch):
    monkeypatch.setattr(endpoint, "TIMEOUT_SECONDS", 0.2)
    monkeypatch.setattr(endpoint, "RETRIES", 0)
    over = threading.Event()
    with chat_server(lambda _: over.wait(20)) as (url, _):
        with pytest.raises(ModelError, match="timed out"):
            ask(url)
        over.set()


@pytest.mark.parametrize("is_named", [True, False])
def test_the_key_is_sent_to_its_server_and_never_shown(monkeypatch, is_named):
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\r")
    wrong = 401, json.dumps({"error": {"message": f"Wrong key {KEY}"}})
    with chat_server(lambda _: wrong) as (url, requests), pytest.raises(ModelError, match="401") as caught:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{url}/")
        ask(url if is_named else "")
    assert requests[0]["authorization"] == f"Bearer {KEY}"
    assert KEY not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("has_own_server", [True, False])
def test_another_server_gets_nothing_of_the_account(monkeypatch, has_own_server):
    for name in "API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID":
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"authorization: Bearer {KEY}\nX-Gateway : {KEY}")
    headers, parse = [], http.client.parse_headers

    def record(*args, **options):
        headers.append(parse(*args, **options))
        return headers[-1]

    monkeypatch.setattr(http.client, "parse_headers", record)
    with chat_server(lambda _: "Hi") as (own, _), chat_server(lambda _: (401, "{}")) as (other, _):
        if has_own_server:
            monkeypatch.setenv("OPENAI_BASE_URL", own)
        with pytest.raises(ModelError, match=r"No key was sent.*set OPENAI_BASE_URL"):
            ask(other)
    (sent,) = headers
    assert KEY not in str(sent)


COLOURS, COUNTS = ("Red.", "Red and blue.", "2 greens."), ("3.", "1.", "25.")


@pytest.mark.parametrize(
    ("replies", "said", "best"),
    [
        (YES_NO, "Yes, there is", 0),
        (YES_NO, "**No** - it is a cat.", 1),
        (YES_NO, "yes there is a dog", 0),
        (YES_NO, "The answer is: 2", 1),
        (YES_NO, "2 No", 1),
        (YES_NO, "1\nBecause I see one.", 0),
        (YES_NO, "<think>1 or 2?</think>No", 1),
        (YES_NO, "No idea", None),
        (YES_NO, "Nobody can tell", None),
        (YES_NO, "2 dogs are there", None),
        (YES_NO, "3", None),
        (COLOURS, "Red and blue, I think", 1),
        (COLOURS, "Option 3: 2 greens", 2),
        (COLOURS, "2 greens", 2),
        (COLOURS, "Red-brown", None),
        (COUNTS, "1", 0),
        (COUNTS, "25", 2),
        (COUNTS, "2.5", None),
    ],
)
def test_a_reply_is_matched_by_its_number_or_its_opening_words(replies, said, best):
    with chat_server(lambda _: said) as (url, _), warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always", ShotseekWarning)
        scores = open_reader(resolve("openai:any"), Settings(endpoint=url)).score([], Prompt("Hm?", replies))
    assert (scores.argmax() if np.ptp(scores) else None) == best
    assert any(said in str(each.message) for each in warned) == (best is None)
