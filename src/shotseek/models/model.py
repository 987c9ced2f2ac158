"""One model on this machine's best runtime, loaded no sooner and no further than it is needed."""

import ctypes
import platform
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property, partial
from pathlib import Path

from shotseek.caching import cache_folder, digest
from shotseek.config import Settings
from shotseek.errors import ModelError
from shotseek.files import write_text
from shotseek.models.checkpoint import Checkpoint, naming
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
        self._starting = threading.Lock()
        self._loaded: Parts | None = None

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
        return Card.from_json(file.read_text()) if file.exists() else self._parts().card

    @cached_property
    def device(self) -> str:
        return choose_device(self._device)

    @property
    def _is_on_torch(self) -> bool:
        return self.device != "cpu" or self._precision == "float32"

    @contextmanager
    def _loading(self) -> Iterator[None]:
        """Around whatever imports torch or loads weights."""
        with LOADING, naming(self.checkpoint.spec):
            yield

    def network(self, name: str) -> Network:
        with self._starting, naming(self.checkpoint.spec):
            if name not in self._networks:
                self._networks[name] = self._start(name)
            return self._networks[name]

    def start_ahead(self, *names: str) -> None:
        """Open those networks that are converted already, while the caller goes on to import torch."""

        def start(converted: list[str]) -> None:
            with suppress(ModelError):  # the first use raises it again
                for name in converted:
                    self.network(name)

        if not self._is_on_torch:
            converted = [name for name in names if self._compiled_file(name).exists()]
            threading.Thread(target=start, args=[converted]).start()

    def _start(self, name: str) -> Network:
        if self._is_on_torch:
            with self._loading():
                return self._start_on_torch(name)
        from shotseek.models.cpu_runtime import CpuNetwork

        if not (file := self._compiled_file(name)).exists():
            with self._loading():
                from shotseek.models.conversion import convert

                convert(self._parts(), file.parent, int8=self._precision == "auto")
        self._loaded = None  # the float32 weights are no longer needed
        return CpuNetwork(file)

    def _start_on_torch(self, name: str) -> Network:
        from shotseek.models.torch_runtime import GrowingNetwork, TorchNetwork, gpus_of

        graph, half = self._parts().graphs[name], self._precision != "float32"
        if self.device.startswith("cuda") and name != "text":
            return GrowingNetwork(graph, partial(self._fresh_graph, name), gpus_of(self.device), half=half)
        return TorchNetwork(graph, self.device, half=half)

    def _compiled_file(self, name: str) -> Path:
        from shotseek.models.cpu_runtime import compiled_file

        return compiled_file(self.cache, name, int8=self._precision == "auto")

    def _fresh_graph(self, name: str) -> Graph:
        """A graph's calls are bound to its weights, so another GPU cannot use a copy."""
        with self._loading():
            return self._load_parts().graphs[name]

    def _parts(self) -> Parts:
        with self._loading():
            if not (parts := self._loaded):
                parts = self._load_parts()
                if parts.tokenizer_json:
                    write_text(self.cache / "tokenizer.json", parts.tokenizer_json)
                write_text(self.cache / "card.json", parts.card.to_json())
                self._loaded = parts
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
