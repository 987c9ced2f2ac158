"""Random weights in the real architectures, against what their own libraries compute."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as hf

from shotseek.config import Settings
from shotseek.errors import MissingExtraError, ModelError
from shotseek.models import tagger_panns
from shotseek.models.checkpoint import resolve
from shotseek.models.tagger import Tagger
from tests.checkpoints import tiny_encoder
from tests.sounds import tone

LABELS = ["Silence", "Dog", "Baby cry, infant cry", *(f"Label {number}" for number in range(3, 527))]
LAYERS = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    monkeypatch.setattr(Path, "home", lambda: tmp_path / "home")
    monkeypatch.setenv("SHOTSEEK_CACHE", str(tmp_path / "cache"))
    torch.manual_seed(0)
    return tmp_path / "home"


def tagger(spec, **settings):
    return Tagger(resolve(spec), Settings(**settings))


def favour_three_labels(layer):
    layer.bias.data.fill_(-9)
    layer.bias.data[:3] = torch.tensor([3.0, 2.0, 1.0])


@pytest.mark.filterwarnings("ignore:At least one mel filter")
@pytest.mark.parametrize("precision", ["auto", "float32"])
def test_ast_scores_each_label_alone(tmp_path, precision):
    model = hf.ASTForAudioClassification(hf.ASTConfig(**LAYERS, id2label=dict(enumerate(LABELS)))).eval()
    favour_three_labels(model.classifier.dense)
    extractor, clip = hf.ASTFeatureExtractor(), tone(3).astype(np.float32)
    for part in model, extractor:
        part.save_pretrained(tmp_path / "ast")
    scores = model(**extractor(clip, sampling_rate=16_000, return_tensors="pt")).logits[0].sigmoid().tolist()
    expected = pytest.approx({LABELS[1]: scores[1], LABELS[2]: scores[2]}, abs=0.01)
    assert tagger(f"hf:{tmp_path / 'ast'}", precision=precision).tag([clip]) == [expected]


def test_a_classifier_of_waveforms_takes_clips_of_any_length(tmp_path):
    config = hf.Wav2Vec2Config(**LAYERS, conv_dim=[8] * 7, id2label=dict(enumerate(LABELS[1:5])))
    model = hf.Wav2Vec2ForSequenceClassification(config)
    favour_three_labels(model.classifier)
    for part in model, hf.Wav2Vec2FeatureExtractor(sampling_rate=8000):
        part.save_pretrained(tmp_path / "model")
    loaded = tagger(f"hf:{tmp_path / 'model'}", precision="float32")
    assert loaded.ear.rate == 8000
    assert [list(tags) for tags in loaded.tag([tone(n, rate=8000) for n in (1, 10)])] == [["Dog"], ["Dog"]]


def test_a_model_of_pictures_is_refused(tmp_path):
    with pytest.raises(ModelError, match="does not classify sound"):
        tagger(tiny_encoder(tmp_path / "clip")).tag([tone(1)])


@pytest.fixture
def panns(tmp_path, monkeypatch):
    """Where a checkpoint may be saved, beside its labels. Running any command fails the test."""
    pytest.importorskip("torchlibrosa")
    monkeypatch.setattr(os, "system", pytest.fail)
    rows = [f'{number},/m/{number},"{label}"' for number, label in enumerate(LABELS)]
    (tmp_path / "class_labels_indices.csv").write_text("\n".join(["index,mid,display_name", *rows]))
    return tmp_path / "Cnn14.pth"


def test_panns_runs_at_its_own_rate_and_leaves_the_home_folder_alone(panns, home):
    model = tagger_panns._models().Cnn14(32_000, 1024, 320, 64, 50, 14_000, 527).eval()
    favour_three_labels(model.fc_audioset)
    torch.save({"model": model.state_dict(), "sampler": {"queue": [np.int64(1)], "at": np.arange(3)}}, panns)
    clip = tone(10, rate=32_000).astype(np.float32)
    with torch.no_grad():
        scores = model(torch.from_numpy(clip)[None])["clipwise_output"][0].tolist()
    loaded = tagger(f"panns:{panns}")
    assert loaded.tag([clip]) == [pytest.approx({LABELS[1]: scores[1], LABELS[2]: scores[2]}, abs=1e-5)]
    assert loaded.ear.rate == 32_000
    assert not list(home.iterdir()) and "panns_inference" not in sys.modules
    panns.with_name("class_labels_indices.csv").unlink()
    with pytest.raises(ModelError, match=r"Save .*class_labels_indices\.csv"):
        tagger(f"panns:{panns}").tag([clip])
    panns.unlink()


def test_a_checkpoint_that_holds_code_is_refused(panns, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"model": Payload()}, panns)
    with pytest.raises(ModelError, match="could run code"):
        tagger(f"panns:{panns}").tag([tone(1)])
    assert not (tmp_path / "ran").exists()


def test_a_missing_extra_names_its_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "panns_inference", None)
    (tmp_path / "a.pth").touch()
    with pytest.raises(MissingExtraError, match=r'pip install "\.\[panns\]"'):
        tagger(f"panns:{tmp_path / 'a.pth'}").tag([tone(1)])
