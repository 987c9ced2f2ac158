import json
from collections import Counter

import pytest
import torch
from safetensors.torch import load_file

import shotseek
from shotseek.config import Settings
from shotseek.errors import ModelError, UsageError
from shotseek.models.checkpoint import resolve
from shotseek.training import features
from shotseek.training.captioner import CaptionerOptions, CaptionerRecipe
from shotseek.training.recipe import Job
from shotseek.training.runner import choose_options
from tests.captioners import CAPTIONERS, chat_server, tiny_writer
from tests.helpers import json_lines
from tests.training.planted import planted_video
from tests.training.stopping import assert_same_weights, train_with_a_break

SENTENCES = {"dog": "A dog runs b c.", "man": "Man d e f."}
THINGS = {f"v{number}": ["dog", "man"][number % 2] for number in range(10)}
PLANTED = {video: SENTENCES[thing] for video, thing in THINGS.items()}
PLAIN = {"device": "cpu", "precision": "float32"}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("captioner")
    for seed, (video, thing) in enumerate(THINGS.items()):
        planted_video(folder / f"clips/{video}.mp4", [thing], seed)
    rows = [f"{video},{SENTENCES[thing].lower().rstrip('.')}" for video, thing in THINGS.items()]
    (folder / "labels.csv").write_text("\n".join(["video,caption", *rows]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHOTSEEK_CACHE", str(folder / "cache"))
        yield folder


def base(home, family):
    return f"hf:{home / family}" if (home / family).exists() else tiny_writer(home / family, family)


def data(home, family="smolvlm", **options):
    usual = {"frames": 1, "validation": 0.4, "batch_size": 6, "learning_rate": 0.01, "patience": 0}
    where = {"paths": home / "clips", "labels": home / "labels.csv", "model": base(home, family)}
    return where | PLAIN | usual | options


def recipe(home, model, labels=None, settings=(), **options):
    videos = {video: home / f"clips/{video}.mp4" for video in THINGS}
    chosen = Settings(**PLAIN | dict(settings))
    job = Job(videos, labels or home / "labels.csv", resolve(model), chosen, lambda *_: None)
    return CaptionerRecipe(job, CaptionerOptions(frames=1, validation=0.4, **options))


def captions(home, spec):
    rows = shotseek.caption(home / "clips", captioners=[spec], caption_method="middle", **PLAIN)
    return {row.video_id: row.caption for row in rows}


def test_it_learns_a_planted_pattern_and_the_caption_command_uses_it(home, tmp_path):
    plain = "--device", "cpu", "--precision", "float32"
    options = "--epochs", 30, "--learning-rate", 0.01, "--set", "check-steps=60", "--set", "validation=0.4"
    (tmp_path / "v10.mp4").write_text("no video")
    (tmp_path / "labels.csv").write_text((home / "labels.csv").read_text() + "\nv10,a dog")
    (report,) = json_lines(
        *("train", "captioner", home / "clips", tmp_path / "v10.mp4", "--labels", tmp_path / "labels.csv"),
        *("--model", base(home, "smolvlm"), "-o", tmp_path / "out", *options, *plain),
        status=3,
    )
    assert report["after"] > report["before"] + 3
    assert list(report["failed"]) == [str(tmp_path / "v10.mp4")]
    rows = json_lines("caption", home / "clips", "--captioner", report["spec"], "--method", "middle", *plain)
    assert {row["video_id"]: row["caption"] for row in rows} == PLANTED


@pytest.mark.parametrize(("family", "weights"), [("git-video", "full"), ("blip-2", "lora")])
def test_the_classic_families_learn_it_too(home, tmp_path, family, weights):
    options = data(home, family, epochs=30, check_steps=30, weights=weights, beams=1 + (weights == "lora"))
    assert captions(home, shotseek.train("captioner", **options, output=tmp_path).spec) == PLANTED


@pytest.mark.parametrize("family", [name for name in CAPTIONERS if name not in ("llava", "smolvlm")])
def test_what_is_trained_is_the_likelihood_by_which_a_classic_model_writes(home, family):
    made = recipe(home, base(home, family))
    student, clip = made._student, made._clips("v0")[0]
    _, end = student._around_caption()
    wanted = [*student.tokenizer("a dog runs .", add_special_tokens=False)["input_ids"], end]
    steps = iter(wanted)
    output = student._composer.generate(
        student._values([clip]), prefix_allowed_tokens_fn=lambda *_: [next(steps)], output_logits=True
    )
    assert output.sequences[0, -len(wanted) :].tolist() == wanted
    written = sum(
        logits[0].log_softmax(0)[token] for logits, token in zip(output.logits, wanted, strict=True)
    )
    likelihoods = student.caption_likelihoods(
        clip, list(map(student.encode, ["a dog runs", "a b c d e f g h"]))
    )
    assert likelihoods[0].item() == pytest.approx(written.item(), abs=1e-3)


@pytest.mark.parametrize(("family", "weights"), [("smolvlm", "lora"), ("llava", "projector")])
def test_samples_come_as_often_as_training_finds_them_likely(home, tmp_path, family, weights):
    options = data(home, family, epochs=20, check_steps=20, weights="full")
    made = recipe(home, shotseek.train("captioner", **options, output=tmp_path).spec, weights=weights)
    student, clips = made._student, [made._clips(video)[0] for video in ("v0", "v1")]
    with torch.no_grad():
        for clip, (_, *drawn) in zip(clips, student.sample(clips, 300), strict=True):
            ((tokens, times),) = Counter(tuple(tokens) for _, tokens in drawn).most_common(1)
            chance = student.caption_likelihoods(clip, [list(tokens)]).exp().item()
            assert chance > 0.05
            assert times / 300 == pytest.approx(chance, abs=0.07)


def test_scst_and_dmo_prefer_the_telling_caption_to_the_commonest(home, tmp_path):
    labels = {video: [*["g h i"] * 3, *[sentence] * 2] for video, sentence in PLANTED.items()}
    (tmp_path / "labels.json").write_text(json.dumps(labels))
    options = data(home, epochs=40, check_steps=40, weights="full", labels=tmp_path / "labels.json")
    start = shotseek.train("captioner", **options, output=tmp_path / "start")
    for objective in "scst", "dmo":
        further = {"model": start.spec, "objective": objective, "epochs": 10, "learning_rate": 0.002}
        report = shotseek.train("captioner", **options | further, output=tmp_path / objective)
        assert report.before < 3 < report.after == pytest.approx(4)  # equal to two references of five


def test_dmo_weighs_each_augmented_caption_by_its_reward(home, tmp_path):
    odd = {"dog": "x y z", "man": "u v w"}
    labels = {
        video: [SENTENCES[thing], f"{SENTENCES[thing]} q", odd[thing]] for video, thing in THINGS.items()
    }
    (tmp_path / "labels.json").write_text(json.dumps(labels))

    def answer(request):
        rules, *_, asked = (message["content"] for message in request["messages"])
        if "French" in rules:
            return f"en français {asked}"
        return (
            "Sure, here it is:\n" + asked.removeprefix("en français ") + " again"
            if "English" in rules
            else "k l m"
        )

    with chat_server(answer) as (url, requests):
        settings = {"language_model": "openai:any", "endpoint": url}
        options = {"objective": "dmo", "augment": "paraphrase,back_translation", "augmented": 1}
        made, again = (
            recipe(home, base(home, "smolvlm"), tmp_path / "labels.json", settings, **options)
            for _ in range(2)
        )
    assert len(requests) == 2 * 3  # for each of two sentences; the second training asks nothing
    video = next(video for video in made.training if THINGS[video] == "dog")
    weights = made._targets[video]
    assert weights == again._targets[video]
    assert (
        weights["A dog runs b c."]
        > weights["A dog runs b c. again"]
        > weights["k l m"]
        == weights["x y z"]
        == 0
    )


def test_features_are_computed_once_for_a_model_and_those_trained_from_it(home, tmp_path, monkeypatch):
    for family in "smolvlm", "blip":
        first = shotseek.train("captioner", **data(home, family, epochs=1), output=tmp_path / family)
        with monkeypatch.context() as patch:
            patch.delattr(features, "_compute")
            assert len(recipe(home, first.spec).training) == 6


def test_the_projector_alone_changes_when_it_is_asked_for(home, tmp_path):
    shotseek.train(
        "captioner", **data(home, "llava", epochs=2, weights="projector", keep="last"), output=tmp_path
    )
    before, after = (load_file(folder / "model.safetensors") for folder in (home / "llava", tmp_path))
    changed = [name for name in before if not torch.equal(before[name], after[name])]
    assert changed == [name for name in before if "projector" in name]
    with pytest.raises(ModelError, match="has no projector"):
        recipe(home, base(home, "blip"), weights="projector")


def test_the_presets_hold_the_papers_table():
    chosen = [choose_options("captioner", name, {}) for name in ("git", "blip2", "instructblip", "llava")]
    assert [(each.batch_size, each.epochs, each.learning_rate, each.beams) for each in chosen] == [
        (256, 5, 1e-5, 1),
        (48, 20, 1e-6, 20),
        (24, 20, 1e-4, 20),
        (256, 5, 1e-5, 1),
    ]
    assert choose_options("captioner", "git", {"epochs": "1"}).epochs == 1
    with pytest.raises(UsageError, match="SCST learns only from"):
        choose_options("captioner", "git", {"augment": "paraphrase"})


@pytest.mark.parametrize(
    ("family", "objective", "weights"),
    [("smolvlm", "scst", "lora"), ("llava", "dmo", "projector"), ("git", "scst", "full")],
)
def test_it_resumes_to_the_same_weights(home, tmp_path, family, objective, weights):
    options = data(home, family, epochs=4, objective=objective, weights=weights, check_steps=4, keep="last")
    whole = shotseek.train("captioner", **options, output=tmp_path / "whole")
    broken = train_with_a_break("captioner", **options, output=tmp_path / "broken", after=2)
    assert broken.losses == whole.losses
    assert len(set(whole.losses)) == 4
    assert_same_weights(tmp_path / "whole", tmp_path / "broken")
