"""The forms in which callers may give paths, topics and weights."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_args

from shotseek.errors import UsageError
from shotseek.files import PathLike, user_path
from shotseek.fusion.tuning import Tuning
from shotseek.fusion.weights import Weights, read_weights
from shotseek.indexing.ids import read_manifest
from shotseek.media.listing import Listing, list_media
from shotseek.records import Expand
from shotseek.runs.topics import read_topics

Paths = PathLike | Iterable[PathLike]
"""One path or several."""

Texts = str | Iterable[str]

WeightsLike = Weights | Tuning | Mapping[str, float] | PathLike


def no_progress(stage: str, total: float, done: float) -> None:
    pass


def list_footage(paths: Paths, manifest: PathLike | None) -> tuple[Listing, dict[Path, str]]:
    """The media files under `paths`, or else those of the manifest, and the ids that it gives."""
    ids = read_manifest(manifest) if manifest else {}
    named = several(paths)
    listing = list_media(named or ids)
    if not listing.files:
        where = f" in {', '.join(map(str, named))}" if named else ""
        raise UsageError(f"There is no footage{where}. Name video files, or folders that hold some.")
    return listing, ids


def absolute(path: PathLike) -> Path:
    return user_path(path).resolve()


def several(paths: Paths | None) -> list[Path]:
    return list(map(user_path, _listed(paths)))


def as_folders(paths: Paths) -> tuple[Path, ...]:
    return tuple(map(absolute, several(paths)))


def as_texts(texts: Texts | None) -> tuple[str, ...]:
    return tuple(_listed(texts))


def _listed(given: Any) -> Iterable[Any]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        return () if given is None else [given]
    return given


def as_expand(expand: Texts | None) -> tuple[Expand, ...]:
    """A list of names, or one text with commas between them."""
    names: Any = [name for text in as_texts(expand) for name in str(text).replace(",", " ").split()]
    if unknown := [name for name in names if name not in get_args(Expand)]:
        raise UsageError(f"A query is expanded by {', '.join(get_args(Expand))}, not by {unknown[0]!r}.")
    return tuple(dict.fromkeys(names))


def as_topics(topics: Paths | Mapping[str, str]) -> dict[str, str]:
    if isinstance(topics, Mapping):
        return {str(topic): text for topic, text in topics.items()}
    texts: dict[str, str] = {}
    for file in several(topics):
        for topic, text in read_topics(file).items():
            if texts.setdefault(topic, text) != text:
                raise UsageError(f"{file} gives topic {topic} another text than an earlier file does.")
    return texts


def as_weights(weights: WeightsLike | None) -> Weights | None:
    if weights is None or isinstance(weights, Weights):
        return weights
    if isinstance(weights, Tuning):
        return Weights(weights.weights)
    return Weights(weights) if isinstance(weights, Mapping) else read_weights(weights)
