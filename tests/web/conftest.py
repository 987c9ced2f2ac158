"""A small library of coloured walls, under the default encoder, so that the right hit is known."""

import os
import shutil
from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient

from shotseek import Library
from shotseek.web.app import create_app
from tests.captioners import chat_server, picture_in
from tests.videos import write_video
from tests.web.walls import FORMULA, MARKUP, colour_of, wall


def caption(request):
    colour = colour_of(picture_in(request))
    return FORMULA if colour == "orange" else f"A {colour} wall."


@pytest.fixture(scope="session")
def walls(tmp_path_factory):
    folder = tmp_path_factory.mktemp("walls")
    write_video(folder / "trip/flag.mp4", wall("red", 3) + wall("green", 3) + wall("blue", 3))
    write_video(folder / "trip" / f"{MARKUP}.mp4", wall("orange", 1))
    write_video(
        folder / "tapes/old.avi", wall("white", 9) + wall("brown", 9) + wall("white", 2), codec="mpeg4"
    )
    write_video(folder / "drive/gone.mp4", wall("purple", 1))
    (folder / "trip/notes.mp4").write_text("private notes")
    (folder / "secret.mp4").write_bytes((folder / "trip/flag.mp4").read_bytes())
    with chat_server(caption) as (url, _):
        Library(folder / "library").index(
            [folder / name for name in ("trip", "tapes", "drive")],
            passes="captions",
            captioners="openai:any",
            endpoint=url,
            caption_method="middle",
        )
    shutil.rmtree(folder / "drive")
    return Library(folder / "library")


@pytest.fixture
def connect():
    """A client of a library's application, called in this process."""
    with ExitStack() as stack:
        yield lambda library, **options: stack.enter_context(
            TestClient(create_app(library, **options), "http://127.0.0.1:8765")
        )


@pytest.fixture
def client(connect, walls):
    return connect(walls)


@pytest.fixture(scope="module")
def browser():
    from tools.browsing import CHROMIUM, chromium

    if CHROMIUM is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs Chromium on the PATH")
    with chromium() as opened:
        yield opened
