"""Turn a spec string into an exact set of weights."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from shotseek.caching import digest, file_digest
from shotseek.errors import ModelError, ShotseekError, UsageError
from shotseek.files import user_path

BACKENDS = ("hf", "open_clip", "openai", "panns")

_ASK_AGAIN_SECONDS = 60


@dataclass(frozen=True)
class Checkpoint:
    """A model at one revision: a commit on the hub, or a digest of local files."""

    spec: str
    revision: str

    @property
    def backend(self) -> str:
        return self.spec.partition(":")[0]

    @property
    def name(self) -> str:
        return self.spec.partition(":")[2]

    @property
    def folder(self) -> Path | None:
        """Where the model is, unless it comes from a hub."""
        return Path(self.name) if Path(self.name).is_absolute() else None

    def file(self, name: str) -> Path:
        """One of the files of an `hf:` model."""
        return self.folder / name if self.folder else hub_file(self.name, name, self.revision or None)


def full_spec(spec: str) -> str:
    """Check a spec, and make its folder absolute so that it means the same from anywhere."""
    backend, _, name = spec.partition(":")
    if backend not in BACKENDS or not name:
        raise UsageError(
            f"{spec!r} is not a model spec. Write hf:NAME, open_clip:ARCHITECTURE/TAG, "
            "openai:MODEL or panns:FILE, as in hf:facebook/dinov2-small. A folder may stand for a name."
        )
    folder = user_path(name)
    is_local = backend == "panns" or (backend != "openai" and folder.is_dir())
    return f"{backend}:{folder.resolve()}" if is_local else spec


def trained_spec(name: str) -> str:
    """The full spec of a trained model's folder, which may be named with or without `hf:`."""
    return full_spec(f"hf:{name.removeprefix('hf:')}")


def short_name(spec: str) -> str:
    """The name by which hits and weights files know a model."""
    checkpoint = Checkpoint(spec, "")
    if checkpoint.backend == "open_clip" and not checkpoint.folder:
        return checkpoint.name
    return Path(checkpoint.name).name


def resolve(spec: str, pinned: str | None = None) -> Checkpoint:
    """Find the revision of a full spec. A hub is asked only for a model that is neither pinned nor cached."""
    checkpoint = Checkpoint(spec, pinned or "")
    if checkpoint.backend == "openai":  # an endpoint does not say
        return checkpoint
    if checkpoint.folder:
        found = Checkpoint(spec, _folder_digest(checkpoint.folder))
        if pinned and found != checkpoint:
            raise changed_model(spec)
        return found
    if pinned:
        return checkpoint
    with naming(spec):
        if checkpoint.backend == "hf":
            return Checkpoint(spec, checkpoint.file("config.json").parent.name)
        from shotseek.models.openclip import weights_file

        return Checkpoint(spec, file_digest(weights_file(checkpoint)))


def hub_file(repository: str, name: str, revision: str | None = None) -> Path:
    """A file of a hub model, from the cache if it is there."""
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    try:
        if isinstance(cached := try_to_load_from_cache(repository, name, revision=revision), str):
            return Path(cached)
        if not hub_answers(repository):
            raise out_of_reach(repository)
        return Path(hf_hub_download(repository, name, revision=revision))
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise ModelError(
            f"Cannot load hf:{repository}: it is no folder, and no model that the hub lets you read. "
            "Check the name, or run `hf auth login` if it is private or gated."
        ) from error
    except errors.RemoteEntryNotFoundError as error:
        raise ModelError(
            f"Cannot load hf:{repository}: it has no {name}. Choose a model of the kind that is asked for."
        ) from error


def hub_answers(repository: str) -> bool:
    """Without a network, huggingface_hub would try for half a minute to fetch each file."""
    return _answered(repository, int(time.monotonic() / _ASK_AGAIN_SECONDS))


@lru_cache
def _answered(repository: str, period: int) -> bool:
    from huggingface_hub import constants, get_session, hf_hub_url

    url = hf_hub_url(repository, "config.json")  # any status will do
    try:
        get_session().head(url, timeout=constants.HF_HUB_ETAG_TIMEOUT, follow_redirects=False)
    except Exception:  # its HTTP library's errors, and its own for HF_HUB_OFFLINE
        return False
    return True


def out_of_reach(repository: str) -> ModelError:
    return ModelError(
        f"Cannot load {repository}: it is not all downloaded, and the hub cannot be reached. "
        "Connect, unset HF_HUB_OFFLINE if it is set, and run the command again."
    )


def changed_model(spec: str) -> ModelError:
    return ModelError(
        f"{spec} is not the model that this library was indexed with: its files have changed. "
        f"Restore them, or run `shotseek remove --source {short_name(spec)}` and index again."
    )


@contextmanager
def naming(spec: str) -> Iterator[None]:
    """Report whatever a model library raises as an error that names the model."""
    try:
        yield
    except ShotseekError:
        raise
    except Exception as error:
        cause = next((line for line in str(error).splitlines() if line.strip()), type(error).__name__)
        raise ModelError(f"Cannot load {spec}: {cause}") from error


def _folder_digest(folder: Path) -> str:
    if folder.is_file():
        return file_digest(folder)
    if not folder.is_dir():
        raise ModelError(f"Cannot load the model {folder}: it is not there.")
    suffixes = {".json", ".safetensors", ".bin", ".pt", ".pth", ".model"}
    files = sorted(file for file in folder.iterdir() if file.suffix in suffixes and file.name[0] != ".")
    return digest("".join(f"{file.name}:{file_digest(file)}\n" for file in files))
