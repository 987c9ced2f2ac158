"""The loop and its folder, with a recipe that fits a line."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

from shotseek.api.training import train
from shotseek.errors import FormatError, ModelError, UsageError
from shotseek.training import loop, runner
from shotseek.training.data import read_captions, split_videos
from shotseek.training.recipe import Recipe
from tests.training.stopping import Killed, assert_same_weights, kill_after, train_with_a_break


class Line(Recipe):
    """Each video's caption is "x y". Dropout makes every step depend on the seed."""

    measure, lower_is_better = "squared error", True

    def __init__(self, job, options):
        points = {video: list(map(float, texts[0].split())) for video, texts in read_captions(job).items()}
        sides = split_videos(points, options.validation)
        self.training, self.validation = ([points[video] for video in side] for side in sides)
        self.model = torch.nn.Sequential(torch.nn.Dropout(0.01), torch.nn.Linear(1, 1))

    @staticmethod
    def default_model(settings):
        return f"hf:{Path(__file__).parent}"

    def loss(self, batch):
        x, y = torch.tensor(batch).split(1, dim=1)
        return (self.model(x) - y).square().mean()

    def score(self):
        return self.loss(self.validation)

    def save(self, folder):
        save_file(self.model[1].state_dict(), folder / "model.safetensors")


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "recipe_type", lambda name: Line)
    (tmp_path / "clips").mkdir()
    for number in range(20):
        (tmp_path / f"clips/v{number}.mp4").write_text(str(number))
    labels = tmp_path / "labels.json"
    labels.write_text(json.dumps({f"v{n}": f"{n / 10 - 1} {2 * (n / 10 - 1) + 0.5}" for n in range(20)}))
    return {"paths": tmp_path / "clips", "labels": labels, "learning_rate": 0.2, "batch_size": 4}


def test_it_finds_the_line_and_leaves_a_report_and_a_plot(data, tmp_path):
    report = train("atp", **data, output=tmp_path / "out", epochs=20, patience=0)
    weights = load_file(tmp_path / "out/model.safetensors")
    assert [weights["weight"].item(), weights["bias"].item()] == pytest.approx([2, 0.5], abs=0.05)
    assert (report.steps, report.training_examples, report.validation_examples) == (100, 18, 2)
    assert report.after == min(score for _, score in report.scores) < report.before / 100
    files = sorted(file.name for file in (tmp_path / "out").iterdir())
    assert files == ["loss.svg", "model.safetensors", "training.json"]
    assert "Validation squared error" in "".join(
        ElementTree.parse(tmp_path / "out/loss.svg").getroot().itertext()
    )


@pytest.mark.parametrize("after", [1, 5, 13])
def test_a_stopped_training_resumes_to_the_same_weights(data, tmp_path, after):
    whole = train("atp", **data, output=tmp_path / "whole")
    broken = train_with_a_break("atp", **data, output=tmp_path / "broken", after=after)
    assert (broken.losses, broken.scores) == (whole.losses, whole.scores)
    assert_same_weights(tmp_path / "whole", tmp_path / "broken")
    assert train("atp", **data, output=tmp_path / "other", seed=1).losses != whole.losses


def test_a_batch_in_parts_takes_the_same_steps(data, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.nn, "Dropout", torch.nn.Identity)
    whole = train("atp", **data, output=tmp_path / "whole", epochs=2)
    parts = train("atp", **data, output=tmp_path / "parts", epochs=2, micro_batch=3)
    assert parts.losses == pytest.approx(whole.losses, rel=1e-4)


def test_it_stops_early_and_keeps_the_best_weights(data, tmp_path, monkeypatch):
    scores, seen = iter([5, 3, 4, 3, 9]), []

    def score(self):
        seen.append(self.model[1].bias.item())
        return next(scores)

    monkeypatch.setattr(Line, "score", score)
    report = train("atp", **data, output=tmp_path / "out", patience=2, check_steps=2)
    assert (report.steps, report.best_step, report.before, report.after) == (6, 2, 5, 3)
    assert load_file(tmp_path / "out/model.safetensors")["bias"].item() == seen[1] != seen[-1]


def test_it_keeps_the_last_weights_on_request(data, tmp_path, monkeypatch):
    scores = iter([1, 2, 3])
    monkeypatch.setattr(Line, "score", lambda self: next(scores))
    report = train("atp", **data, output=tmp_path / "out", epochs=2, patience=1, keep="last")
    assert (report.best_step, report.after) == (10, 3)


def test_a_finished_training_is_neither_repeated_nor_written_over(data, tmp_path):
    report = train("atp", **data, output=tmp_path / "out")
    assert train("atp", **data, output=tmp_path / "out", progress=kill_after(1)) == report
    for other in {"epochs": 1}, {"answerer": "hf:another"}:
        with pytest.raises(UsageError, match="holds a training with other data or options"):
            train("atp", **data | other, output=tmp_path / "out")
    for taken in data["paths"], data["labels"]:
        with pytest.raises(
            UsageError, match=r"is not an empty folder\. Name another folder for the output\."
        ):
            train("atp", **data, output=taken)
    with pytest.raises(UsageError, match="is the model to start from"):
        train("atp", **data, model=report.spec, output=tmp_path / "out")
    assert len(list(data["paths"].iterdir())) == 20


def test_a_checkpoint_serves_only_its_own_data(data, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", 0)
    with pytest.raises(Killed):
        train("atp", **data, output=tmp_path / "out", progress=kill_after(1))
    (tmp_path / "out/unfinished/checkpoint.safetensors").write_bytes(b"cut short")
    with pytest.raises(FormatError, match=r"checkpoint\.safetensors is damaged"):
        train("atp", **data, output=tmp_path / "out")
    (data["paths"] / "v3.mp4").write_text("other footage")
    with pytest.raises(UsageError, match="other data or options"):
        train("atp", **data, output=tmp_path / "out")


def test_two_trainings_cannot_share_a_folder(data, tmp_path):
    def start_another(*_):
        with pytest.raises(UsageError, match="Another process is training"):
            train("atp", **data, output=tmp_path / "out", epochs=1)

    assert train("atp", **data, output=tmp_path / "out", epochs=1, progress=start_another).steps == 5


def test_a_failed_start_leaves_the_folder_free(data, tmp_path):
    with pytest.raises(ModelError, match="diverged at step"):
        train("atp", **data | {"learning_rate": 1e30}, output=tmp_path / "out")
    assert train("atp", **data, output=tmp_path / "out").best_step


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"epochs": 0}, "epochs cannot be 0"),
        ({"epoch": 2}, "has no option 'epoch'. It has model, epochs"),
        ({"preset": "nobody"}, "has no preset 'nobody'"),
        ({"labels": None}, "needs labels"),
        ({"device": "tpu"}, "device cannot be 'tpu'"),
    ],
)
def test_wrong_usage_is_named(data, tmp_path, wrong, message):
    with pytest.raises(UsageError, match=message):
        train("atp", **data | wrong, output=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_labels_may_name_files_and_must_match_some(data, tmp_path):
    data["labels"].write_text(json.dumps({f"v{n}.mp4": "1 1" for n in range(4, 40)}))
    assert train("atp", **data, output=tmp_path / "out").training_examples == 14
    data["labels"].write_text('{"other": "1 1"}')
    with pytest.raises(UsageError, match=r"labels none of the videos\. It names other"):
        train("atp", **data, output=tmp_path / "none")


@given(st.sets(st.text("abc", max_size=6), min_size=4), st.floats(0.01, 0.99))
def test_a_split_has_every_video_on_one_side_whatever_their_order(videos, share):
    training, validation = split_videos(videos, share)
    assert sorted(training + validation) == sorted(videos)
    assert min(len(training), len(validation)) >= 2
    assert split_videos(sorted(videos, reverse=True), share) == (training, validation)
