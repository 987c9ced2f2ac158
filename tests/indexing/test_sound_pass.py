"""The whole path on real sounds, with a classifier fitted here over whisper-tiny's pretrained encoder."""

import csv

import numpy as np
import pytest
import torch
import transformers as hf

from shotseek.config import Settings
from shotseek.indexing.sound_passes import SoundPass
from shotseek.models.checkpoint import resolve
from shotseek.vtt.sounds import add_sounds, tags_of
from tests.sounds import RATE, listen, read_pieces, silence, write_tracks

LABELS = {
    "dog bark": "Dog",
    "baby cry": "Baby cry, infant cry",
    "rain": "Rain",
    "rooster": "Crowing, cock-a-doodle-doo",
    "chainsaw": "Chainsaw",
    "clock tick": "Tick-tock",
    "fire crackling": "Fire",
    "helicopter": "Helicopter",
    "person sneeze": "Sneeze",
    "sea waves": "Waves, surf",
}
FITTED = 4  # of each kind's six sounds


@pytest.fixture(scope="module")
def sounds(shared):
    folder = shared / "data/sounds"
    rows = list(csv.DictReader((folder / "labels.csv").read_text().splitlines()))
    return {
        label: [folder / row["file"] for row in rows if row["label"] == kind]
        for kind, label in LABELS.items()
    }


@pytest.fixture(scope="module")
def step(sounds, tmp_path_factory):
    """The encoder is cut to five seconds and two layers, for speed. Its head is a ridge regression."""
    folder = tmp_path_factory.mktemp("tagger")
    options = {"encoder_layers": 2, "classifier_proj_size": len(sounds), "id2label": dict(enumerate(sounds))}
    model = hf.WhisperForAudioClassification.from_pretrained("openai/whisper-tiny", **options).eval()
    model.config.max_source_positions = 250
    model.encoder.embed_positions = torch.nn.Embedding.from_pretrained(
        model.encoder.embed_positions.weight[:250]
    )
    extractor = hf.WhisperFeatureExtractor(chunk_length=5)
    clips = [read_pieces(path)[0].samples for paths in sounds.values() for path in paths[:FITTED]]
    with torch.no_grad():
        features = extractor(clips, sampling_rate=RATE, return_tensors="pt").input_features
        vectors = model.encoder(features).last_hidden_state.mean(1)
        centre, scale = vectors.mean(0), vectors.std(0)
        plain, wanted = (vectors - centre) / scale, torch.eye(len(sounds)).repeat_interleave(FITTED, 0)
        weights = (
            plain.T @ torch.linalg.solve(plain @ plain.T + 30 * torch.eye(len(plain)), wanted)
        ).T / scale
        model.projector.weight.copy_(weights)
        model.projector.bias.copy_(-weights @ centre)
        model.classifier.weight.copy_(10 * torch.eye(len(sounds)))
        model.classifier.bias.zero_()
    for part in model, extractor:
        part.save_pretrained(folder / "model")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHOTSEEK_CACHE", str(folder / "cache"))
        yield SoundPass(resolve(f"hf:{folder / 'model'}"), Settings(precision="float32"))


def test_sounds_that_were_not_fitted_get_their_labels(step, sounds):
    assert step.describe().kind == "sounds"
    labels, paths = zip(
        *((label, path) for label, paths in sounds.items() for path in paths[FITTED:]), strict=True
    )
    found = [list(tags_of(evidence)) for evidence in listen(step, paths)]
    right = sum(tags == [label] for tags, label in zip(found, labels, strict=True))
    print(f"{right} right and {found.count([])} unsure of {len(paths)}")
    assert right >= len(paths) / 2  # chance is a tenth


def test_tags_reach_their_shots_and_captions(step, sounds, tmp_path):
    dog, rain = (
        np.resize(read_pieces(sounds[label][2])[0].samples[: 5 * RATE], 10 * RATE)
        for label in ("Dog", "Rain")
    )
    path = write_tracks(tmp_path / "a.wav", np.r_[dog, silence(10), rain, rain, silence(10), rain])
    (evidence,) = listen(step, [path], [(0, 4), (4, 9.5), (9.5, 20), (20, 60)])
    assert [(item.shot, item.text, item.start, item.end) for item in evidence] == [
        (0, "Dog", 0, 4),
        (1, "Dog", 4, 9.5),
        (3, "Rain", 20, 40),
        (3, "Rain", 50, 60),
    ]
    assert add_sounds("A yard.", tags_of(evidence[:1])) == "A yard, with a dog barking."


def test_silence_gets_no_tags(step, tmp_path):
    assert listen(step, [write_tracks(tmp_path / "a.wav", silence(12))]) == [[]]
