"""One model on this machine's best runtime, loaded no sooner and no further than it is needed."""

import ctypes
import platform
import sys
import threading
from functools import cache, cached_property, partial
from pathlib import Path

from shotseek.config import Settings
from shotseek.errors import ModelError
from shotseek.files import write_text
from shotseek.models.checkpoint import Checkpoint, cache_folder, digest, naming
from shotseek.models.parts import Card, Graph, Network, Parts

_CACHE_VERSION = 1  # raise it when loading or conversion changes what is cached

LOADING = threading.RLock()  # torch's tracer and transformers' loader both change global state


class Model:
    """The base of each role. A subclass says how to load its parts."""

    role: str

    def __init__(self, checkpoint: Checkpoint, settings: Settings) -> None:
        self.checkpoint = checkpoint
        self._device, self._precision = settings.device, settings.precision
        key = digest(f"{checkpoint.spec} {checkpoint.revision} {self.role} {_CACHE_VERSION}")[:16]
        self.cache = cache_folder() / "models" / f"{Path(checkpoint.name).name}-{key}"
        self._networks: dict[str, Network] = {}

    def _load_parts(self) -> Parts:
        raise NotImplementedError

    def require(self, backend: str) -> None:
        if self.checkpoint.backend != backend:
            raise ModelError(
                f"{self.checkpoint.spec} cannot serve as the {self.role}. Try an {backend}: model."
            )

    @cached_property
    def card(self) -> Card:
        file = self.cache / "card.json"
        return Card.from_json(file.read_text()) if file.exists() else self._parts.card

    @cached_property
    def device(self) -> str:
        return choose_device(self._device)

    def network(self, name: str) -> Network:
        if name not in self._networks:
            with LOADING, naming(self.checkpoint.spec):
                if name not in self._networks:
                    self._networks[name] = self._start(name)
        return self._networks[name]

    def _start(self, name: str) -> Network:
        if self.device != "cpu" or self._precision == "float32":
            from shotseek.models.torch_runtime import GrowingNetwork, TorchNetwork, gpus_of

            half = self._precision != "float32"
            if self.device.startswith("cuda") and name != "text":
                load = partial(self._fresh_graph, name)
                return GrowingNetwork(self._parts.graphs[name], load, gpus_of(self.device), half=half)
            return TorchNetwork(self._parts.graphs[name], self.device, half=half)
        from shotseek.models.cpu_runtime import open_network

        network = open_network(self.cache, name, lambda: self._parts, int8=self._precision == "auto")
        vars(self).pop("_parts", None)  # the float32 weights are no longer needed
        return network

    def _fresh_graph(self, name: str) -> Graph:
        """A graph's calls are bound to its weights, so another GPU cannot use a copy."""
        with LOADING, naming(self.checkpoint.spec):
            return self._load_parts().graphs[name]

    @cached_property
    def _parts(self) -> Parts:
        with LOADING, naming(self.checkpoint.spec):
            parts = self._load_parts()
        if parts.tokenizer_json:
            write_text(self.cache / "tokenizer.json", parts.tokenizer_json)
        write_text(self.cache / "card.json", parts.card.to_json())
        return parts


@cache
def choose_device(setting: str) -> str:
    """Importing torch takes seconds, so for `auto` it is asked only where a GPU driver exists."""
    if setting != "auto":
        return setting
    if sys.platform == "darwin":
        plausible = platform.machine() == "arm64"
    else:
        try:
            plausible = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1") is not None
        except OSError:
            plausible = False
    if not plausible:
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
