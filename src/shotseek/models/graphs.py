"""Wrap a library's model as graphs that take raw pixels or token ids. Imports torch."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from shotseek.models.parts import Graph
from shotseek.records import View


class _Call(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any, call: Callable[..., Any]) -> None:
        super().__init__()
        self.model = model
        self.call = call

    def forward(self, *inputs: Any) -> tuple[Any, ...]:
        outputs = self.call(*inputs)
        return outputs if isinstance(outputs, tuple) else (outputs,)


def pixel_graph(
    model: Any, call: Callable[[Any], Any], view: View, scale: Sequence[float], offset: Sequence[float]
) -> Graph:
    """A graph from `Pixels` to `call(pixels * scale + offset)`, with the channels first."""

    def normalise_and_call(pixels: Any) -> Any:
        values = pixels.permute(0, 3, 1, 2).to(module.scale.dtype)
        return call(values * module.scale + module.offset)

    module = _Call(model, normalise_and_call)
    for name, channels in (("scale", scale), ("offset", offset)):
        module.register_buffer(name, torch.tensor(channels, dtype=torch.float32).view(1, 3, 1, 1))
    return Graph(module.eval(), (np.zeros((1, view.height, view.width, 3), np.uint8),))


def token_graph(model: Any, call: Callable[..., Any], example: tuple[NDArray[np.int64], ...]) -> Graph:
    return Graph(_Call(model, call).eval(), example)


def output_width(graph: Graph) -> int:
    with torch.no_grad():
        return graph.module(*map(torch.from_numpy, graph.example))[0].shape[-1]
