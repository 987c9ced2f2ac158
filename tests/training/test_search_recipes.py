"""The probe and the dual encoder, on footage whose colour tells what its captions say."""

import json
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from shotseek import Library
from shotseek.api.training import train
from shotseek.config import Settings
from shotseek.errors import ModelError, UsageError
from shotseek.indexing.captions import CaptionPass
from shotseek.media.decode import Sample, decode
from shotseek.media.pictures import fit
from shotseek.models.checkpoint import resolve
from shotseek.models.encoder import Encoder
from shotseek.models.probe import Probe, frame_logits
from shotseek.training.atp import AtpOptions, first_weights
from tests.captioners import tiny_writer
from tests.checkpoints import tiny_encoder
from tests.helpers import json_lines, unit
from tests.training.planted import picture, planted_video
from tests.training.stopping import assert_same_weights, train_with_a_break
from tests.videos import scene, write_video

THINGS = ("dog", "man")
ON_TORCH = {"precision": "float32", "device": "cpu"}


def labelled(folder, labels):
    folder.with_suffix(".json").write_text(json.dumps(labels))
    return {"paths": folder, "labels": folder.with_suffix(".json")}


def things(folder, count, seed):
    """Videos of a dog and of a man in turn."""
    shown = {f"{THINGS[number % 2]}{number}": THINGS[number % 2] for number in range(count)}
    for number, (name, thing) in enumerate(shown.items(), seed):
        planted_video(folder / f"{name}.mp4", [thing], number)
    return labelled(folder, {name: [f"a {thing}", thing] for name, thing in shown.items()})


def glimpses(folder, numbers):
    """Video n shows scene n in its part n % 4, and else a card of one colour. Its caption is the number."""
    for number in numbers:
        card = picture(THINGS[number // 4 % 2], number + 1000)
        pictures = [scene(number) if part == number % 4 else card for part in range(4) for _ in range(4)]
        write_video(folder / f"{number}.mp4", pictures, rate=2)
    return labelled(folder, {number: [str(number)] for number in numbers})


@pytest.fixture(scope="module", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHOTSEEK_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("search")


@pytest.fixture(scope="module")
def plain(folder):
    return things(folder / "plain", 12, 0) | {"frames": 2, "validation": 0.3, **ON_TORCH}


@pytest.fixture(scope="module")
def unseen(folder):
    return things(folder / "unseen", 4, 100)["paths"]


def tuning(plain, folder, family, **options):
    """Options with which a random encoder learns the two things."""
    model = tiny_encoder(folder / family, family)
    return (
        plain
        | {"model": model, "epochs": 20, "learning_rate": 0.01, "temperature": 0.1, "patience": 0}
        | options
    )


def gaps(library):
    """By how much each thing's worst video beats the other thing's best, in cosine."""
    found = []
    for thing in THINGS:
        cosines = {
            hit.video_id: next(iter(hit.raw.values())) for hit in library.search(f"a {thing}", by="video")
        }
        own = [cosine for video, cosine in cosines.items() if video.startswith(thing)]
        found.append(min(own) - max(cosine for cosine in cosines.values() if cosine not in own))
    return found


@pytest.mark.parametrize(
    ("family", "weights", "precision"), [("clip", "full", "float32"), ("siglip", "lora", "auto")]
)
def test_both_towers_learn_resume_and_index(plain, unseen, folder, tmp_path, family, weights, precision):
    options = tuning(plain, folder, family, weights=weights, precision=precision)
    report = train("encoder", **options, output=tmp_path / "one")
    train_with_a_break("encoder", **options, output=tmp_path / "two", after=7)
    assert_same_weights(tmp_path / "one", tmp_path / "two")
    library = Library(tmp_path / "library", encoders=[report.spec], precision=precision)
    library.index(unseen)
    assert min(gaps(library)) > 0
    assert report.after > report.before
    before, after = (load_file(each / "model.safetensors") for each in (folder / family, tmp_path / "one"))
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert {"text_model", "vision_model"} <= {name.partition(".")[0] for name in changed}
    assert not [name for name in changed if "layers.0" in name or "embeddings" in name]
    with pytest.raises(ModelError, match="sees pictures as none"):
        Library(library.folder, query_encoder=options["model"]).search("a dog")


def test_a_tuned_text_tower_searches_the_old_library(plain, unseen, folder, tmp_path):
    options = tuning(plain, folder, "siglip2", towers="text", precision="auto")
    library = Library(tmp_path / "library", encoders=[options["model"]])
    library.index(unseen)
    report = train("encoder", **options, output=tmp_path / "one")
    train_with_a_break("encoder", **options, output=tmp_path / "two", after=7)
    assert_same_weights(tmp_path / "one", tmp_path / "two")
    assert min(gaps(library)) < 0
    assert min(gaps(Library(library.folder, query_encoder=report.spec))) > 0
    hits = json_lines("search", "a man", "-l", library.folder, "--query-encoder", report.spec)
    assert [hit["video_id"][:3] for hit in hits] == ["man", "man", "dog", "dog"]


@pytest.mark.parametrize("layers", [0, 1, 5])
def test_the_score_at_the_start_is_the_whole_models(plain, folder, tmp_path, layers):
    """The probe's recipe scores the same frames and captions without cutting the towers in two."""
    options = plain | {"model": tiny_encoder(folder / "clip"), "epochs": 1}
    whole = train("atp", **options, output=tmp_path / "atp")
    cut = train("encoder", **options, output=tmp_path / "encoder", layers=layers)
    assert cut.before == pytest.approx(whole.before, abs=0.02)


def test_models_that_cannot_serve_are_refused(plain, tmp_path):
    blind = tiny_encoder(tmp_path / "dino", "dinov2")
    with pytest.raises(UsageError, match="cannot be tuned"):
        train("encoder", **plain, model=blind, output=tmp_path / "out")
    with pytest.raises(ModelError, match="Cannot load hf:"):
        train("encoder", **plain, model=f"hf:{tmp_path}", output=tmp_path / "out")
    for recipe in "atp", "encoder":
        with pytest.raises(UsageError, match="micro_batch cannot be 1"):
            train(recipe, **plain, micro_batch=1, output=tmp_path / "out")
    with pytest.raises(UsageError, match="reads no text"):
        train("atp", **plain, model=blind, output=tmp_path / "out")
    with pytest.raises(ModelError, match="not a folder that `shotseek train atp` has written"):
        Probe.load(blind)


@pytest.fixture(scope="module")
def probing(folder):
    options = {"model": tiny_encoder(folder / "siglip2", "siglip2"), "frames": 4, "epochs": 60}
    options |= {"learning_rate": 0.01, "temperature": 0.2}
    return glimpses(folder / "glimpses", range(24)) | options | {"validation": 0.3, "patience": 0, **ON_TORCH}


@contextmanager
def reading_seeds():
    """The encoder takes a caption for the scene that it numbers."""

    def embed_texts(self, texts):
        return self.embed_images([fit(scene(int(text)), self.card.view) for text in texts])[:, 0]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Encoder, "embed_texts", embed_texts)
        yield


@pytest.fixture(scope="module")
def probe(probing, folder):
    with reading_seeds():
        return train("atp", **probing, output=folder / "probe")


def test_the_probe_learns_resumes_and_pools(probing, probe, folder, tmp_path):
    assert probe.after > 0.7 > 0.5 > max(probe.before, probe.baselines["middle frame"])
    train_with_a_break("atp", **probing, output=tmp_path / "again", after=7)
    assert_same_weights(folder / "probe", tmp_path / "again")
    library = Library(tmp_path / "library", encoders=[probing["model"]], shots="whole")
    library.index(glimpses(tmp_path / "new", range(32, 40))["paths"])
    hits = json_lines("search", "any words", "-l", library.folder, "--probe", probe.spec)
    assert {hit["video_id"]: hit["time"] // 2 for hit in hits} == {str(n): n % 4 for n in range(32, 40)}


def test_the_probe_picks_the_frame_to_caption(probing, probe, tmp_path):
    def caption_pass(**named):
        settings = {
            "captioners": [tiny_writer(tmp_path / "captioner", "blip")],
            "encoders": [probing["model"]],
        }
        return CaptionPass(Settings(**settings | named, caption_method="middle", **ON_TORCH), resolve)

    step, shown = caption_pass(caption_probe=probe.spec), []
    proposer = step.captioner.proposers[0]
    caption = proposer.caption
    proposer.caption = lambda clips: shown.extend(clips) or caption(clips)
    *samples, decoded = decode(glimpses(tmp_path / "new", [40])["paths"] / "40.mp4", "whole", step.requests())
    step.take([(0, sample.request, sample) for sample in samples if isinstance(sample, Sample)])
    ((frame,),) = shown
    assert np.abs(frame - fit(scene(40), proposer.card.view).astype(int)).mean() < 10
    assert [item.time < 2 for item in step.finish(0, decoded.shots).evidence] == [True]
    assert step.stamp != caption_pass().stamp
    with pytest.raises(ModelError, match="cannot read the vectors"):
        caption_pass(caption_probe=probe.spec, encoders=[tiny_encoder(tmp_path / "other", seed=5)])


def test_the_probe_ignores_order_and_is_the_same_on_numpy_and_torch():
    random = np.random.default_rng(0)
    frames = unit(random.normal(size=(5, 7, 24)))
    torch.manual_seed(0)
    tensors = first_weights(torch.from_numpy(frames), AtpOptions(layers=2)) | {"out": torch.randn(64)}
    probe, order = Probe.from_tensors(None, tensors), random.permutation(7)
    logits = probe.logits(frames)
    assert logits == pytest.approx(frame_logits(tensors, torch.from_numpy(frames), torch).numpy(), abs=1e-3)
    assert probe.logits(frames[:, order]) == pytest.approx(logits[:, order], abs=1e-3)
    assert probe.pick(frames[:, :1]).tolist() == [0] * 5
    long = np.repeat(frames, 1000, axis=1)
    assert (probe.pick(long) // 1000 == probe.pick(frames)).all()


def test_using_a_probe_imports_no_torch(probe):
    code = (
        f"import sys, shotseek.models.probe as p; p.Probe.load({probe.spec!r}); exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
