"""Load a Cnn14 checkpoint of PANNs (Kong and others, 2020) as a sound tagger. Imports torch."""

import csv
import importlib
import importlib.util
import pickle
import sys
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch

from shotseek.errors import ModelError, require_extra
from shotseek.files import read_text
from shotseek.models.checkpoint import Checkpoint
from shotseek.models.graphs import token_graph
from shotseek.models.parts import Network
from shotseek.models.tagger import Ear, padded
from shotseek.models.torch_runtime import TorchNetwork

_LABELS_FILE = "class_labels_indices.csv"
_LABELS_ADDRESS = f"https://storage.googleapis.com/us_audioset/youtube_corpus/v1/csv/{_LABELS_FILE}"
_FOURIER = "spectrogram_extractor.stft.conv_real.weight"
_LAST_LAYER = "fc_audioset.bias"
_ALIAS = "_shotseek_panns"

# Some checkpoints keep the state of their training sampler, which is arrays of numbers.
_ARRAYS = [
    np.ndarray,
    np.dtype,
    *(type(np.dtype(code)) for code in "?bBhHiIlLqQefd"),
    *(
        (maker, f"numpy.{core}.multiarray.{maker.__name__}")  # type: ignore[union-attr]
        for maker in (np.zeros(0).__reduce__()[0], np.int64().__reduce__()[0])
        for core in ("core", "_core")
    ),
]


def load_ear(checkpoint: Checkpoint) -> Ear:
    _models()  # a missing extra is the first thing to mend
    weights = _weights(checkpoint)
    labels, rate = _labels(checkpoint), _rate(weights)
    if len(labels) != len(weights[_LAST_LAYER]):
        raise ModelError(
            f"{checkpoint.spec} has {len(weights[_LAST_LAYER])} classes, not the {len(labels)} of its labels."
        )
    return Ear(rate, labels, exclusive=False, prepare=partial(padded, rate=rate))


def load_network(checkpoint: Checkpoint, device: str) -> Network:
    weights = _weights(checkpoint)
    rate = _rate(weights)
    # The variant that pools its decisions has weights of the same names and shapes.
    by_decision = "DecisionLevelMax" in Path(checkpoint.name).name
    model = (_models().Cnn14_DecisionLevelMax if by_decision else _models().Cnn14)(
        sample_rate=rate,
        window_size=weights[_FOURIER].shape[-1],
        hop_size=rate // 100,
        mel_bins=64,
        fmin=50,
        fmax=min(rate // 2, 14_000),
        classes_num=len(weights[_LAST_LAYER]),
    )
    model.load_state_dict(weights)
    graph = token_graph(model, lambda clips: model(clips)["clipwise_output"], ())
    return TorchNetwork(graph, device, half=False)  # its power spectrum is out of the range of 16 bits


def _rate(weights: dict[str, Any]) -> int:
    """The models for 32, 16 and 8 kHz all look at 32 ms at a time."""
    return weights[_FOURIER].shape[-1] * 1000 // 32


def _weights(checkpoint: Checkpoint) -> dict[str, Any]:
    try:
        with torch.serialization.safe_globals(_ARRAYS):
            saved = torch.load(checkpoint.name, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise ModelError(
            f"{checkpoint.spec} is damaged, or holds more than weights and could run code."
        ) from error
    weights = saved.get("model", saved)
    if _FOURIER not in weights or _LAST_LAYER not in weights:
        raise ModelError(f"{checkpoint.spec} is not a Cnn14 checkpoint of PANNs.")
    return weights


def _labels(checkpoint: Checkpoint) -> tuple[str, ...]:
    folders = Path(checkpoint.name).parent, Path.home() / "panns_data"
    for folder in folders:
        if (folder / _LABELS_FILE).is_file():
            rows = csv.DictReader(read_text(folder / _LABELS_FILE).splitlines())
            return tuple(row["display_name"] for row in rows)
    raise ModelError(f"{checkpoint.spec} does not name its labels. Save {_LABELS_ADDRESS} in {folders[0]}.")


def _models() -> ModuleType:
    """Import `panns_inference.models` without its `__init__`, which runs wget into the home folder."""
    require_extra("panns", "panns_inference")
    found = importlib.util.find_spec("panns_inference")
    assert found
    package = sys.modules.setdefault(_ALIAS, ModuleType(_ALIAS))
    package.__path__ = list(found.submodule_search_locations or ())
    # It imports pyplot and never uses it, and that alone would write a font cache in the home folder.
    stand_ins = {
        name: ModuleType(name) for name in ("matplotlib", "matplotlib.pyplot") if name not in sys.modules
    }
    sys.modules.update(stand_ins)
    try:
        return importlib.import_module(f"{_ALIAS}.models")
    finally:
        for name in stand_ins:
            del sys.modules[name]
