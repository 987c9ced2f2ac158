"""Expansions as plain files that people may read, edit and carry. What a file says is what is searched."""

import re
import secrets
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from shotseek.caching import digest
from shotseek.errors import FormatError
from shotseek.files import numbered_lines, read_text, write_text
from shotseek.media.listing import STILL_SUFFIXES
from shotseek.records import Expand, Pixels
from shotseek.runs.tables import sentence

MOST_KEPT = 2000

_LABEL = "dropped: "  # which stays behind when somebody restores a line by deleting its #
_DROPPED = f"# {_LABEL}"


@dataclass(frozen=True)
class Expansion:
    """The paraphrases of a query, or the files of its pictures. Those `dropped` were too far from it."""

    query: str
    kind: Expand
    path: Path
    kept: tuple[str, ...]
    dropped: tuple[str, ...]


def place(folder: Path, query: str, kind: Expand, recipe: str) -> Path:
    """A folder for each query, and in it a file or a folder for each way of expanding it."""
    slug = "-".join(re.findall("[a-z0-9]+", query.lower()))[:50]
    name = f"paraphrases-{digest(recipe)[:8]}.txt" if kind == "text" else f"images-{digest(recipe)[:8]}"
    return folder / f"{slug}-{digest(query)[:10]}".lstrip("-") / name


def read(path: Path, query: str, kind: Expand) -> Expansion:
    if kind == "text":
        lines = [line.strip() for _, line in numbered_lines(path, read_text(path))]
        kept = [line.removeprefix(_LABEL) for line in lines if not line.startswith("#")]
        dropped = [line.removeprefix(_DROPPED) for line in lines if line.startswith(_DROPPED)]
    else:
        kept, dropped = _pictures(path), _pictures(path / "dropped")
    if len(kept) > MOST_KEPT:
        raise FormatError(f"{path} has {len(kept):,} expansions, over the limit of {MOST_KEPT:,}.")
    return Expansion(query, kind, path, tuple(kept), tuple(dropped))


def write_paraphrases(path: Path, heading: Sequence[str], texts: Sequence[tuple[str, bool]]) -> None:
    """Each text comes with whether it is kept."""
    lines = [f"# {line}" for line in (*heading, "Every line that does not begin with # is searched.")]
    lines += [text if is_kept else _DROPPED + text for text, is_kept in texts]
    write_text(path, "".join(sentence(line.replace("\ufeff", "")) + "\n" for line in lines))


def write_pictures(path: Path, heading: Sequence[str], pictures: Sequence[tuple[Pixels, str, bool]]) -> None:
    """Each picture comes with how it was drawn, and whether it is kept. The folder appears whole."""
    from PIL import Image

    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    (draft / "dropped").mkdir(parents=True)
    try:
        lines = [*heading, "Every picture in this folder is searched, and none in dropped/.", ""]
        for number, (picture, origin, is_kept) in enumerate(pictures, 1):
            Image.fromarray(picture).save(draft / ("" if is_kept else "dropped") / f"{number:03}.png")
            lines.append(f"{number:03}.png: {origin}")
        write_text(draft / "about.txt", "\n".join(lines) + "\n")
        if not path.exists():  # or else another process was quicker
            draft.rename(path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _pictures(folder: Path) -> list[str]:
    files = folder.glob("[!.]*")
    return sorted(str(file) for file in files if file.suffix.lower() in STILL_SUFFIXES)
