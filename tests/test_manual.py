"""The manual's examples and links. The guides for editors and for TRECVID have tests of their own."""

import json
import re
import shlex
import shutil
from importlib import import_module
from pathlib import Path

import pytest
from huggingface_hub.constants import HF_HUB_CACHE
from PIL import Image
from typer.main import get_command

from shotseek import Library, config
from shotseek.avs import shortlisting
from shotseek.caching import cache_folder
from shotseek.cli import app
from tests import captioners
from tests.helpers import clip, shotseek
from tests.training.planted import planted_video
from tests.video_models import tiny_video_model
from tests.videos import scene

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
NEEDS_MORE = re.compile(r"openai:|panns:|serve|--expand text|--videos|--questions|--queries|eval |--ray")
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


def run_examples(name, variables):
    for python, line in shown_in_code(ROOT / f"{name}.md"):
        if not NEEDS_MORE.search(python + line):
            exec(python, variables)
            for words in commands(line) if line else ():
                assert not app(words, standalone_mode=False), line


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
        run_examples(name, variables)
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


@pytest.mark.filterwarnings("ignore")
def test_the_examples_that_train_run_with_tiny_models(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(captioners, "_WORDS", [*captioners._WORDS, "Yes", "No", "Dog", "Man"])
    monkeypatch.setattr(shortlisting, "LEAST_FRAMES", 16)
    writer = captioners.tiny_writer(tmp_path / "writer", "smolvlm")
    watcher = tiny_video_model(tmp_path / "microsoft/xclip-base-patch32")  # a folder stands for its hub name
    stand_ins = {"encoders": [tiny], "captioners": [writer], "answerer": writer, "precision": "float32"}
    validated = config.validated
    monkeypatch.setattr(config, "validated", lambda values, *rest: validated(stand_ins | values, *rest))

    things = {f"v{number}": ["dog", "man"][number % 2] for number in range(12)}
    for seed, (video, thing) in enumerate(things.items()):
        planted_video(tmp_path / f"clips/{video}.mp4", [thing, "nothing"], seed)
    for folder in "videos", "new", "footage":
        shutil.copytree("clips", folder)
    for name in "interview", "match":
        planted_video(tmp_path / f"{name}.mp4", ["dog", "man"] * 28, 9)
    Path("captions.json").write_text(json.dumps({video: [f"a {thing}"] for video, thing in things.items()}))
    rows = [f"{video},Is there a dog?,{'yes' if thing == 'dog' else 'no'}" for video, thing in things.items()]
    Path("questions.csv").write_text("\n".join(["video,question,answer", *rows]))
    moments = [{"vid": video, "query": thing, "start": 0, "end": 2} for video, thing in things.items()]
    Path("moments.jsonl").write_text("\n".join(map(json.dumps, moments)))
    for folder in ".shotseek", "footage.shotseek":
        Library(folder).index(["clips", "interview.mp4"])

    variables = {"shotseek": import_module("shotseek")}
    for name in "training", "training-search", "spans", "scale", "sound":
        run_examples(f"docs/{name}", variables)
    assert variables["report"].spec == f"hf:{tmp_path / 'longer'}"
    assert json.loads(Path("fusor/training.json").read_text())["base"] == watcher
    assert 0.9 < variables["first"] @ variables["second"] < 1
