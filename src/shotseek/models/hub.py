"""Keep model libraries from asking the hub about what is cached, and from running a model's own code."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NoReturn
from unittest.mock import patch

import transformers
from huggingface_hub import snapshot_download
from huggingface_hub.errors import LocalEntryNotFoundError
from transformers import backbone_utils, dynamic_module_utils
from transformers.integrations import hub_kernels

from shotseek.caching import cache_folder, digest
from shotseek.files import write_text
from shotseek.models.checkpoint import Checkpoint, hub_answers, out_of_reach
from shotseek.models.model import LOADING

# transformers asks the hub whether a detector's backbone is there or in timm. The name alone tells.
_BACKBONES = SimpleNamespace(repo_exists=lambda name: "/" in name)


@contextmanager
def local_copy(checkpoint: Checkpoint, part: str) -> Iterator[Path | None]:
    """Yield the folder to load a part of a model from, or None if the load must go through the hub.

    Given a hub name, a library asks for optional files at every load, and retries each without a network.
    But a half-filled cache may load without an error, so the hub has its say once, if it can be reached.
    """
    folder = checkpoint.folder or _snapshot(checkpoint)
    note = cache_folder() / "fetched" / digest(f"{checkpoint} {part}")
    if checkpoint.folder or (note.exists() and _files_in(folder) >= set(note.read_text().splitlines())):
        yield folder
    elif hub_answers(checkpoint.name):
        yield None
        write_text(note, "\n".join(_files_in(_snapshot(checkpoint))))
    elif folder:
        try:
            yield folder
        except OSError as error:
            raise out_of_reach(checkpoint.name) from error
    else:
        raise out_of_reach(checkpoint.name)


@contextmanager
def guarded() -> Iterator[None]:
    """Load quietly, and refuse remote code even where `trust_remote_code=False` does not reach.

    transformers would offer to run it when open_clip or diffusers is the caller. And whoever calls, it
    would download and run a kernel that a model's configuration names as its attention.
    """
    transformers.logging.set_verbosity_error()
    with (
        LOADING,
        patch.object(dynamic_module_utils, "TIME_OUT_REMOTE_CODE", 0),
        patch.object(dynamic_module_utils, "_raise_timeout_error", _refuse_code),
        patch.object(hub_kernels, "get_kernel_hub", _refuse_code, create=True),
        patch.object(backbone_utils, "hf_api", lambda: _BACKBONES, create=True),
    ):
        previous = transformers.logging.set_tqdm_hook(_hidden_bar)
        try:
            yield
        finally:
            transformers.logging.set_tqdm_hook(previous)


def _refuse_code(*_: Any, **__: Any) -> NoReturn:
    # After this type of error, a layer for which a kernel is optional goes on without it.
    raise FileNotFoundError("it needs custom code, which shotseek never runs. Choose another model.")


def _hidden_bar(make: Callable[..., Any], args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Hides "Loading weights". `disable_progress_bar` would hide the hub's download bars with it."""
    return make(*args, **options | {"disable": True})


def _snapshot(checkpoint: Checkpoint) -> Path | None:
    revision = checkpoint.revision or None
    try:
        return Path(
            snapshot_download(checkpoint.name, revision=revision, local_files_only=True, ignore_patterns="*")
        )
    except LocalEntryNotFoundError:
        return None


def _files_in(folder: Path | None) -> set[str]:
    return {str(file.relative_to(folder)) for file in folder.rglob("*") if file.exists()} if folder else set()
