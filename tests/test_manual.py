"""The manual's examples and links. The guides for editors and for TRECVID have tests of their own."""

import json
import re
import shlex
from pathlib import Path

import pytest
from huggingface_hub.constants import HF_HUB_CACHE
from PIL import Image
from typer.main import get_command

from shotseek.cli import app
from shotseek.models.checkpoint import cache_folder
from tests.helpers import clip, shotseek
from tests.videos import scene

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
NEEDS_MORE = re.compile(r"openai:|panns:|xclip|serve|--expand text|--videos|--questions|--queries|eval ")
WATCH = """
import sys

def refuse(event, details):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        print(event, details, file=log, flush=True)
        raise OSError("no network")

print("watching", file=(log := open("attempts.txt", "a")), flush=True)
sys.addaudithook(refuse)
"""


def examples(page):
    """Each command line and each block of Python, in order."""
    pattern = r"```python\n(.*?)```|^ *(shotseek (?:[^\n]*\\\n)*[^\n]*)"
    return re.findall(pattern, page.read_text(), re.DOTALL | re.MULTILINE)


def commands(line):
    for part in line.replace("\\\n", " ").replace("$n", "1").split(" | "):
        yield shlex.split(part, comments=True)[1:]


def shown_in_code(page):
    prose = re.sub(r"```.*?```|^    [^\n]*", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
    return [(python, line) for python, line in examples(page) if python or line not in prose]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_parses_and_every_link_leads_somewhere(page):
    for python, line in shown_in_code(page):
        compile(python, page, "exec")
        for words in commands(line) if line else ():
            command = get_command(app)
            while hasattr(command, "commands"):
                command = command.commands[words.pop(0)]
            command.make_context("shotseek", words)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


@pytest.mark.filterwarnings("ignore")
def test_the_examples_run_with_the_default_models_which_then_need_no_network(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("SHOTSEEK_CACHE", str(cache_folder()))
    monkeypatch.setenv("HF_HUB_CACHE", HF_HUB_CACHE)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    names = "Movies/beach", "Movies/2026/park", "clip", "film", "clips/a", "clips/b"
    for seed, name in enumerate(names):
        clip(tmp_path / f"{name}.mp4", seed=3 * seed, lengths=(25,) * (3 if "Movies" in name else 1))
    for seed, name in enumerate(("Movies/trip", "dinner", "park"), 20):
        clip(tmp_path / f"{name}.mp4", seed=seed, lengths=(25,))
    Image.fromarray(scene(4)).save("still.jpg")
    Path("topics.txt").write_text("1 a dog\n")
    Path("references.json").write_text(json.dumps({"a": ["a dog runs"], "b": ["a cat sits"]}))

    variables = {}
    for name in "README", "docs/search", "docs/queries", "docs/captions", "docs/media", "docs/ask":
        Path("run.txt").unlink(missing_ok=True)
        for python, line in shown_in_code(ROOT / f"{name}.md"):
            if not NEEDS_MORE.search(python + line):
                exec(python, variables)
                for words in commands(line) if line else ():
                    assert not app(words, standalone_mode=False), line
    assert "shotpark_2" in capsys.readouterr().out
    assert Path("film.vtt").read_text().startswith("WEBVTT")

    app(["ask", "Is there a dog?", "--video", "beach"], standalone_mode=False)  # which runs the detector
    # The models are cached now, so no process may reach for the network again.
    (tmp_path / "sitecustomize.py").write_text(WATCH)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    for words in (
        ("index", "clips", "--with", "speech"),
        ("search", "a cat"),
        ("ask", "Is there a cat?", "--video", "a"),
        ("caption", "film.mp4"),
    ):
        shotseek(*words)
    assert set(Path("attempts.txt").read_text().splitlines()) == {"watching"}
