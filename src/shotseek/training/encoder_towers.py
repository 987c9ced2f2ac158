"""Run the top of a tower on what its frozen layers gave, which is computed once. Imports torch."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from shotseek.models.parts import Graph
from shotseek.store.cache import open_cache
from shotseek.training.recipe import Job

BATCH = 32

Inputs = Sequence[NDArray[Any]]


class _Tap(torch.nn.Module):  # type: ignore[misc]
    """A layer that gives the states that it holds. If it holds none, it keeps those that reach it."""

    def __init__(self, states: Any = None) -> None:
        super().__init__()
        self.states = states

    def forward(self, states: Any, *_: Any, **__: Any) -> Any:
        self.states = states if self.states is None else self.states
        return self.states


class Tower:
    """`stack` is the module of `graph` that holds the layers, and `prepare` makes its inputs from keys."""

    def __init__(
        self, job: Job, graph: Graph, stack: Any, layers: int, prepare: Callable[[Sequence[str]], Inputs]
    ) -> None:
        self._module, self._stack, self._prepare = graph.module.to(job.settings.device), stack, prepare
        self._device, self._is_half = torch.device(job.settings.device), job.settings.precision != "float32"
        cut = max(len(stack.layers) - layers, 0)
        self._frozen, self.trained = stack.layers[:cut], stack.layers[cut:]
        self._cache = open_cache(job.settings)
        self._shelf = f"states {job.base.revision} {graph.example[0].shape} {cut} {self._is_half}"

    def states(self, keys: Sequence[str]) -> list[NDArray[np.int16]]:
        """The bits of the frozen layers' output in bfloat16, a type that NumPy lacks."""
        return self._cache.fetch(self._shelf, keys, self._run_frozen, BATCH)

    def embed(self, keys: Sequence[str], inputs: Inputs) -> Any:
        """Unit vectors. The `inputs` give masks and the token to pool, so blank pictures do for real ones."""
        states = torch.from_numpy(np.stack(self.states(keys))).view(torch.bfloat16)
        vectors = self._run([_Tap(states.to(self._device, torch.float32)), *self.trained], inputs)
        return torch.nn.functional.normalize(vectors.float(), dim=-1)

    def _run_frozen(self, keys: Sequence[str]) -> NDArray[np.int16]:
        with torch.no_grad():
            self._run([*self._frozen, tap := _Tap()], self._prepare(keys))
        return tap.states.bfloat16().view(torch.int16).cpu().numpy()

    def _run(self, layers: Sequence[Any], inputs: Inputs) -> Any:
        whole, self._stack.layers = self._stack.layers, torch.nn.ModuleList(layers)
        try:
            with torch.autocast(self._device.type, torch.bfloat16, enabled=self._is_half):
                return self._module(*(torch.from_numpy(array).to(self._device) for array in inputs))[0]
        finally:
            self._stack.layers = whole
