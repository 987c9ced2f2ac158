"""Convert a model's graphs for OpenVINO, once for each kind of processor. Imports torch."""

import logging
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov
import torch
from filelock import FileLock

from shotseek.files import replacing
from shotseek.models.cpu_runtime import core, properties
from shotseek.models.parts import Graph, Parts
from shotseek.models.quantise import drawing, quantise
from shotseek.records import View

_CALIBRATION_PICTURES = 40
_TRIAL_PICTURES = 8
_MIN_COSINE = 0.985

_log = logging.getLogger(__name__)


def convert(parts: Parts, folder: Path, *, int8: bool) -> None:
    """Write each graph to `folder`, compiled. OpenVINO picks the processor's own 16-bit type, if any."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        for name, graph in parts.graphs.items():
            file = folder / f"{name}.blob"
            if file.exists():
                continue
            _log.info("Tuning the %s model for this processor. That happens once.", name)
            try:
                compiled = _compile(name, graph, parts.card.view, int8=int8)
            except Exception as error:  # the tracer and OpenVINO raise many kinds, none of them readable
                advice = "Use --precision float32, which runs it on torch."
                raise RuntimeError(f"OpenVINO cannot convert its {name} model. {advice}") from error
            with replacing(file) as stream:
                stream.write(compiled.export_model().getbuffer())


def _compile(name: str, graph: Graph, view: View, *, int8: bool) -> Any:
    compile_model = partial(core().compile_model, device_name="CPU", config=properties(name))
    model = _trace(graph, any_size=name != "text" and view.fit == "inside")
    compiled = compile_model(model)
    if int8 and name == "image" and "INT8" in core().get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        return _in_int8(model, compiled, compile_model, view) or compiled
    return compiled


def _trace(graph: Graph, *, any_size: bool) -> Any:
    shapes = [[1, -1, -1, 3] if any_size else list(array.shape) for array in graph.example]
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer warns of each shape that it fixes
        example = tuple(map(torch.from_numpy, graph.example))
        return ov.convert_model(
            graph.module, example_input=example, input=[*map(list, graph.shapes)] or shapes
        )


def _in_int8(model: Any, reference: Any, compile_model: Any, view: View) -> Any | None:
    """The model in int8, if on this processor that keeps its vectors. Some models and older chips do not."""
    count = _CALIBRATION_PICTURES + _TRIAL_PICTURES
    pictures = [drawing(seed, view.width, view.height) for seed in range(count)]
    model = model.clone()
    if not quantise(model, pictures[:_CALIBRATION_PICTURES], compile_model):
        return None
    compiled = compile_model(model)
    cosines = []
    for picture in pictures[_CALIBRATION_PICTURES:]:
        ours, theirs = (network(picture[None])[0].ravel() for network in (compiled, reference))
        cosines.append(ours @ theirs / np.linalg.norm(ours) / np.linalg.norm(theirs))
    _log.debug("int8 has a mean cosine of %.4f", np.mean(cosines))
    return compiled if np.mean(cosines) >= _MIN_COSINE else None
