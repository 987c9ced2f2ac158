"""Run Whisper on CTranslate2 and OpenVINO, converted once from a transformers checkpoint."""

import ctypes
import logging
import shutil
import sys
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
from filelock import FileLock

from shotseek.errors import ModelError, ShotseekWarning
from shotseek.machine import cores
from shotseek.models.checkpoint import Checkpoint
from shotseek.models.parts import Card, Parts
from shotseek.records import View

_MAX_WORKERS = 8
_CUBLAS = "cublas64_12.dll" if sys.platform == "win32" else "libcublas.so.12"

_log = logging.getLogger(__name__)


def converted(checkpoint: Checkpoint, cache: Path) -> Path:
    """The folder of the converted model and its tokenizer. It appears whole or not at all."""
    folder = cache / "ctranslate2"
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / "lock"):
            if not folder.exists():
                draft = cache / "draft"
                try:
                    _convert(checkpoint, draft)
                    draft.rename(folder)
                finally:
                    shutil.rmtree(draft, ignore_errors=True)
    return folder


def start(folder: Path, device: str, precision: str) -> Any:
    """Load a converted model. CTranslate2 uses CUDA or the CPU, so Apple's GPU means the CPU."""
    kind, _, index = device.partition(":")
    if kind == "cuda" and _has_cublas():
        compute = "float32" if precision == "float32" else "float16"
        return ctranslate2.models.Whisper(
            str(folder), "cuda", device_index=int(index or 0), compute_type=compute
        )
    # Decoding a token is too little work to share, so windows go faster with a core each.
    workers = min(cores(), _MAX_WORKERS)
    return ctranslate2.models.Whisper(
        str(folder),
        compute_type="int8" if precision == "auto" else "float32",
        inter_threads=workers,
        intra_threads=cores() // workers,
    )


def has_bfloat16() -> bool:
    """With it, OpenVINO runs the encoder faster than CTranslate2 does in int8."""
    from shotseek.models.cpu_runtime import core

    return "BF16" in core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def load_encoder(checkpoint: Checkpoint) -> Parts:
    import transformers

    from shotseek.models.graphs import token_graph
    from shotseek.models.huggingface import load_weights

    encoder = load_weights(transformers.WhisperForConditionalGeneration, checkpoint).model.encoder
    example: Any = np.zeros((1, encoder.num_mel_bins, 2 * encoder.max_source_positions), np.float32)
    graph = token_graph(encoder, lambda spectrograms: encoder(spectrograms).last_hidden_state, (example,))
    return Parts(Card(View(0, 0)), {"encoder": graph})


def _has_cublas() -> bool:
    """Load CUDA 12's cuBLAS for CTranslate2, which does not look in pip's folder. Torch's may be later."""
    nvidia = find_spec("nvidia")
    folders = (nvidia.submodule_search_locations or []) if nvidia else []
    for library in [
        *(file for folder in folders for file in Path(folder).glob(f"cublas/*/{_CUBLAS}")),
        _CUBLAS,
    ]:
        try:
            ctypes.CDLL(str(library))
        except OSError:
            continue
        return True
    warnings.warn(
        f"Speech is recognised on the CPU, since {_CUBLAS} is missing. Run `pip install nvidia-cublas-cu12`.",
        ShotseekWarning,
        stacklevel=2,
    )
    return False


def _convert(checkpoint: Checkpoint, folder: Path) -> None:
    import transformers
    from ctranslate2.converters import TransformersConverter

    from shotseek.models.huggingface import fetch, load_weights

    family = fetch(transformers.AutoConfig, checkpoint).model_type
    if family != "whisper":
        raise ModelError(
            f"{checkpoint.spec} is a {family} model. Speech needs one such as hf:openai/whisper-base."
        )
    _log.info("Converting %s for speed. That happens once.", checkpoint.spec)
    tokenizer = fetch(transformers.AutoTokenizer, checkpoint)
    converter = TransformersConverter(str(checkpoint.file("config.json").parent))  # which it reads itself
    converter.load_model = lambda kind, *_, **__: load_weights(kind, checkpoint)  # refuses missing weights
    converter.load_tokenizer = lambda *_, **__: tokenizer
    converter.convert(str(folder), force=True)
    tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))
