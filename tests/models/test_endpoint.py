import json
import threading
import traceback

import pytest

from shotseek.config import Settings
from shotseek.errors import ModelError
from shotseek.models import endpoint
from shotseek.models.checkpoint import resolve
from shotseek.models.language import open_language_model
from shotseek.models.vision_language import open_vision_language
from tests.captioners import chat_server, picture_in
from tests.videos import flat

KEY = "sk-made-up-for-this-test"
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


def test_a_declined_request_fails_alone_but_only_after_one_has_worked():
    replies = iter([(400, "{}"), "Hi", (400, "{}"), None])
    with chat_server(lambda _: next(replies)) as (url, _):
        model = open_language_model(resolve("openai:tiny"), Settings(endpoint=url))
        with pytest.raises(ModelError, match="400"):
            model.load()
        model.load()
        assert model.reply([HELLO, HELLO], max_tokens=9) == ["", ""]


def test_a_stalled_server_is_given_up(monkeypatch):
    monkeypatch.setattr(endpoint, "TIMEOUT_SECONDS", 0.2)
    monkeypatch.setattr(endpoint, "RETRIES", 0)
    over = threading.Event()
    with chat_server(lambda _: over.wait(20)) as (url, _):
        with pytest.raises(ModelError, match="timed out"):
            ask(url)
        over.set()


def test_the_key_is_sent_and_never_shown(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    refusal = 401, json.dumps({"error": {"message": f"Wrong key {KEY}"}})
    with chat_server(lambda _: refusal) as (url, requests), pytest.raises(ModelError, match="401") as caught:
        ask(url)
    assert requests[0]["authorization"] == f"Bearer {KEY}"
    assert KEY not in "".join(traceback.format_exception(caught.value))
