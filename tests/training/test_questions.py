"""The answerer and the localizer, on videos whose colours tell the answers."""

import json

import pytest

import shotseek
from shotseek.errors import FormatError, ModelError
from tests import captioners
from tests.captioners import chat_server, picture_in, tiny_writer
from tests.checkpoints import tiny_encoder
from tests.training.planted import planted_video
from tests.training.stopping import assert_same_weights, train_with_a_break

THINGS = {f"v{number}": ["dog", "man"][number % 2] for number in range(8)}
PLACES = {video: number // 2 for number, video in enumerate(THINGS)}  # of the thing, among four scenes
CHOICES = {"dog": "dog", "man": "man runs"}
PLAIN = {"device": "cpu", "precision": "float32"}


def write_lines(path, records):
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return path


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("questions")
    for seed, (video, thing) in enumerate(THINGS.items()):
        scenes = [thing if place == PLACES[video] else "nothing" for place in range(4)]
        planted_video(folder / f"clips/{video}.mp4", scenes, seed)
    moments = [
        {"vid": video, "query": "w", "start": 2 * at, "end": 2 * at + 2} for video, at in PLACES.items()
    ]
    write_lines(folder / "moments.jsonl", moments)
    asked = [{"video": video, "question": "w", "answer": thing} for video, thing in THINGS.items()]
    write_lines(folder / "open.jsonl", asked)
    write_lines(
        folder / "choices.jsonl",
        [each | {"choices": [*CHOICES.values()], "answer": CHOICES[each["answer"]]} for each in asked],
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(captioners, "_WORDS", [*captioners._WORDS, "Yes", "No", "Dog", "Man"])
        tiny_writer(folder / "base", "smolvlm")
        patch.setenv("SHOTSEEK_CACHE", str(folder / "cache"))
        library(folder, encoders=[tiny_encoder(folder / "encoder")]).index(folder / "clips")
        yield folder


def library(home, **settings):
    return shotseek.Library(home / "library", **PLAIN | {"answerer": f"hf:{home / 'base'}"} | settings)


def data(home, labels, **options):
    where = {"paths": home / "clips", "labels": home / f"{labels}.jsonl", "library": home / "library"}
    usual = {
        "answerer": f"hf:{home / 'base'}",
        "learning_rate": 0.005,
        "validation": 0.25,
        "check_steps": 1000,
        "keep": "last",
    }
    return where | PLAIN | usual | options


def test_the_answerer_learns_open_answers_and_ask_gives_them(home, tmp_path):
    answerer = shotseek.train("answerer", **data(home, "open", epochs=40, method="uniform"), output=tmp_path)
    assert (answerer.before, answerer.after) == (0, 1)
    asking = library(home, answerer=answerer.spec)
    for video, thing in THINGS.items():
        assert asking.ask("w", video=video, method="uniform", describe=False).answer.lower() == thing


def test_the_answerer_learns_to_choose(home, tmp_path):
    report = shotseek.train("answerer", **data(home, "choices", epochs=40, method="uniform"), output=tmp_path)
    asking = library(home, answerer=report.spec)
    for video, thing in THINGS.items():
        found = asking.ask("w", video=video, choices=[*CHOICES.values()], method="uniform", describe=False)
        assert found.answer == CHOICES[thing]


@pytest.mark.parametrize(("objective", "labels"), [("moments", "moments"), ("reverse_chain", "open")])
def test_the_localizer_learns_where_to_look_and_moments_finds_it(home, tmp_path, objective, labels):
    def answer(request):
        picture = picture_in({"messages": request["messages"][-1:]})
        return ["dog", "nothing", "man"][picture.mean(axis=(0, 1)).argmax()]

    with chat_server(answer) as (url, _):
        options = data(home, labels, epochs=20, objective=objective, answerer="openai:any", endpoint=url)
        report = shotseek.train("localizer", **options, model=f"hf:{home / 'base'}", output=tmp_path)
    assert report.after == 1
    finding = library(home, localizer=report.spec)
    for video, place in PLACES.items():
        (window,) = finding.moments("w", video, k=1, method="localize")
        assert (window.start, window.end) == (2 * place, 2 * place + 2)


@pytest.mark.parametrize(
    ("name", "labels", "weights"),
    [("answerer", "choices", "projector"), ("localizer", "moments", "lora")],
)
def test_each_resumes_to_the_same_weights(home, tmp_path, name, labels, weights):
    options = data(home, labels, epochs=3, batch_size=3, weights=weights)
    whole = shotseek.train(name, **options, output=tmp_path / "whole")
    broken = train_with_a_break(name, **options, output=tmp_path / "broken", after=3)
    assert (broken.losses, broken.best_step) == (whole.losses, 6)
    assert_same_weights(tmp_path / "whole", tmp_path / "broken")


def test_files_need_no_library_and_a_bad_one_costs_only_its_questions(home, tmp_path):
    (tmp_path / "bad.mp4").write_text("no video")
    labels = tmp_path / "labels.csv"
    rows = [
        f"{video}.mp4,Is there a dog?,{'yes' if thing == 'dog' else 'no'}" for video, thing in THINGS.items()
    ]
    labels.write_text("\n".join(["video,question,answer", *rows[:4], "bad.mp4,w,dog"]))
    options = data(home, "", paths=[home / "clips", tmp_path / "bad.mp4"], library=tmp_path / "none")
    options |= {"labels": labels, "encoders": [f"hf:{home / 'encoder'}"]}
    report = shotseek.train("answerer", **options, output=tmp_path / "out")
    assert (list(report.failed), report.training_examples) == ([str(tmp_path / "bad.mp4")], 2)
    assert not (tmp_path / "none").exists()


def test_wrong_labels_and_models_are_named(home, tmp_path):
    unanswered = write_lines(tmp_path / "test.jsonl", [{"qid": 7, "video": "v0", "question": "w"}])
    with pytest.raises(FormatError, match="question 7 needs its video, and its right answer"):
        shotseek.train("answerer", **data(home, "") | {"labels": unanswered}, output=tmp_path / "out")
    with pytest.raises(FormatError, match="set objective=reverse_chain"):
        shotseek.train("localizer", **data(home, "open"), output=tmp_path / "out")
    with pytest.raises(ModelError, match="is a blip model"):
        blip = tiny_writer(tmp_path / "blip", "blip")
        shotseek.train("answerer", **data(home, "open"), model=blip, output=tmp_path / "out")
