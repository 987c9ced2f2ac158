"""Write a caption file so that a rerun carries on where the last one stopped."""

import hashlib
import json
import os
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from shotseek.english import name_some
from shotseek.errors import FormatError, ShotseekWarning, UsageError
from shotseek.files import PathLike, read_text, user_path, write_text
from shotseek.records import Unit
from shotseek.runs.caption_writing import CaptionFile, CaptionFormat, RunHeader, format_of
from shotseek.runs.captions import Caption

Produce = Callable[[Collection[Path]], Iterable[Caption | None]]
"""Captions every video but those given, a file's rows together.

A None after a file's last shot lets that file be saved at once, and not only when the next one's rows begin.
"""


def write_captions(
    produce: Produce,
    output: PathLike | None,
    format: CaptionFormat | None = None,
    *,
    videos: Mapping[Path, str],
    stamp: str,
    by: Unit = "video",
    header: RunHeader | None = None,
) -> Iterator[Caption]:
    """Yield the rows that earlier runs finished, then new ones as they come, and then write `output`.

    `videos` gives each file's id, and `stamp` stands for the settings. Wrong arguments raise at once.
    """
    if output is None:
        if format or header:
            raise UsageError("A format or a header needs a file to write. Name the output.")
        return filter(None, produce(()))
    path = user_path(output)
    file = CaptionFile(path, format or format_of(path), videos, by, header)
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Name a file for the output.")
    if path.exists() and not path.is_file():
        return _to_stream(produce, file)
    journal = _Journal(file, stamp)
    journal.require_ours()
    return _resume(produce, file, journal)


def _to_stream(produce: Produce, file: CaptionFile) -> Iterator[Caption]:
    """A pipe or a device has no place for a journal, and nothing to lose."""
    rows = []
    for row in filter(None, produce(())):
        rows.append(row)
        yield row
    write_text(file.path, file.text(rows))


def _resume(produce: Produce, file: CaptionFile, journal: "_Journal") -> Iterator[Caption]:
    journal.begin()
    done = journal.finished()
    for rows in done.values():
        yield from rows
    in_hand: list[Caption] = []

    def finish() -> None:
        if in_hand:
            done[in_hand[0].path] = in_hand.copy()
            journal.keep(in_hand)
            in_hand.clear()

    for row in produce(frozenset(done)) if len(done) < len(file.videos) else ():
        if row is None or (in_hand and row.path != in_hand[0].path):
            finish()
        if row is not None:
            in_hand.append(row)
            if file.by == "video":
                finish()
            yield row
    finish()
    journal.write_output(file.text([row for path in file.videos for row in done.get(path, ())]))


class _Journal:
    """JSON Lines beside the output, only ever added to: each finished file, and each text written."""

    def __init__(self, file: CaptionFile, stamp: str) -> None:
        self._file = file
        output = file.path.resolve()
        self._path = output.with_name(f".{output.name}.journal")
        # Taken before any work, so that a file that changes while it is captioned is done again.
        self._keys = {path: [str(path), id, file.by, stamp, _state(path)] for path, id in file.videos.items()}

    def begin(self) -> None:
        """Fail now if nothing can be written here, and end a line that a kill has cut off."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._add("")

    def finished(self) -> dict[Path, list[Caption]]:
        found = {}
        for entry in self._entries("key"):
            path = Path(entry["key"][0])
            if entry["key"] == self._keys.get(path):
                found[path] = [Caption(**row | {"path": path}) for row in entry["rows"]]
        return {path: found[path] for path in self._keys if path in found}

    def keep(self, rows: Sequence[Caption]) -> None:
        """Save a file's rows, unless it lacks something that another try may bring."""
        if all(row.status == "ok" for row in rows) and any(row.caption.strip() for row in rows):
            entry = {"key": self._keys[rows[0].path], "rows": [vars(row) for row in rows]}
            self._add(json.dumps(entry, default=str))

    def require_ours(self) -> list[str]:
        """Return the files that the output holds now, or refuse it if it is not a text that we wrote."""
        output = self._file.path
        if not output.exists() or not output.stat().st_size:
            return []
        if written := {entry["wrote"]: entry["files"] for entry in self._entries("wrote")}:
            with suppress(FormatError, KeyError):
                return written[_digest(read_text(output))]
        raise UsageError(
            f"{output} exists, and was made elsewhere or edited since. Move it away, or name another output."
        )

    def write_output(self, text: str) -> None:
        held, files = self.require_ours(), [str(path) for path in self._keys]
        # Noted first: a kill between the two steps leaves the old text or the new, and both are known.
        self._add(json.dumps({"wrote": _digest(text), "files": files}))
        write_text(self._file.path, text)
        if dropped := sorted(set(held) - set(files)):
            message = (
                f"{self._file.path} no longer holds {name_some(dropped, limit=3)}. "
                "Name them too to bring their captions back."
            )
            warnings.warn(message, ShotseekWarning, stacklevel=3)

    def _entries(self, kind: str) -> Iterator[dict[str, Any]]:
        with suppress(FileNotFoundError), self._path.open("rb") as lines:
            for line in lines:
                if line.startswith(b'{"%b"' % kind.encode()):
                    with suppress(ValueError):  # cut off by a kill
                        yield json.loads(line)

    def _add(self, line: str) -> None:
        with self._path.open("ab") as file:
            file.write(f"{line}\n".encode())
            file.flush()
            os.fsync(file.fileno())


def _state(path: Path) -> list[int] | None:
    try:
        status = path.stat()
    except OSError:  # captioning it will fail, and say why
        return None
    return [status.st_size, status.st_mtime_ns]


def _digest(text: str) -> str:
    """Line endings do not count, as reading changes them."""
    return hashlib.sha256(text.replace("\r", "").replace("\n", "").encode()).hexdigest()
