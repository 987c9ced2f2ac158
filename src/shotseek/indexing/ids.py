"""Video ids: from a manifest, or else from file names."""

import itertools
import operator
import os
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from shotseek.errors import FormatError, ShotseekWarning, UsageError
from shotseek.files import PathLike, line_error, read_text, user_path
from shotseek.media.listing import MEDIA_SUFFIXES
from shotseek.runs.submission import is_word
from shotseek.runs.tables import DELIMITERS, Row, csv_rows, named_rows

_ID_FIELDS = ("id", "video_id")
_PATH_FIELDS = ("path", "video_path", "file")


def stem_id(path: Path) -> str:
    """The stem without white space, spelt the same on macOS as elsewhere."""
    stem = unicodedata.normalize("NFC", path.stem)
    return "".join(letter for letter in stem if letter.isprintable() and not letter.isspace()) or "video"


def named_id(name: str) -> str:
    """The id for what a file of questions or labels calls a video. The end of "take.2" is no suffix."""
    path = _either_slash(name)
    is_file = path.suffix[1:2].isalpha() or path.suffix.lower() in MEDIA_SUFFIXES
    return stem_id(Path(path.name if is_file else f"{path.name}.mp4"))


def best_fit(name: str, offered: Sequence[Path], indexed: Sequence[Path]) -> Path:
    """Of the files with a name's id, the one whose path ends most like it. One `offered` wins a tie."""
    *folders, last = _either_slash(name).parts or [name]

    def fit(file: Path) -> tuple[int, bool, bool]:
        shared = itertools.takewhile(bool, map(operator.eq, reversed(folders), reversed(file.parent.parts)))
        return sum(shared), file.name == last, file in offered

    best, *others = sorted(dict.fromkeys([*offered, *indexed]), key=fit, reverse=True)
    if others and fit(others[0]) == fit(best):
        raise UsageError(f"Both {best} and {others[0]} could be {name}. Give more of its path, or its id.")
    # A stranger's file must not make us call a server, which Windows names after // or /??/.
    is_path = folders and {"//", "??"}.isdisjoint(folders[:2])
    sizes = {Path(file).stat().st_size for file in (name, best) if is_path and os.path.isfile(file)}  # noqa: PTH113
    if len(sizes) > 1:
        raise UsageError(f"{name} is another file than {best}. Index it, or name it with --videos.")
    return best


def _either_slash(name: str) -> PurePosixPath:
    return PurePosixPath(name.replace("\\", "/"))


def assign_ids(listing: Sequence[Path], new: Mapping[Path, str], taken: Collection[str]) -> dict[Path, str]:
    """Ids for the `new` files of a sorted listing, given with their fingerprints."""
    stems = {path: stem_id(path) for path in listing}
    counts = Counter(stems.values())
    used = {*taken, *stems.values()}
    ids = {}
    for path, fingerprint in new.items():
        stem = stems[path]
        if counts[stem] == 1 and stem not in taken:
            ids[path] = stem
            continue
        marked = f"{stem}-{fingerprint[:6] or 'unread'}"
        copies = (f"{marked}-{number}" for number in itertools.count(2))
        ids[path] = next(name for name in itertools.chain([marked], copies) if name not in used)
        used.add(ids[path])
    return ids


def read_manifest(manifest: PathLike) -> dict[Path, str]:
    """Read `id,path` rows. A relative path starts at the manifest's folder."""
    ids: dict[Path, str] = {}
    seen: set[str] = set()
    for row in _manifest_rows(manifest, read_text(manifest)):
        video_id, file = row.id(*_ID_FIELDS), row.required(*_PATH_FIELDS)
        if not is_word(video_id):
            raise row.error(f"the id {video_id!r:.60} must be one word, as a run file needs.")
        named = user_path(manifest).parent / user_path(file)
        if not os.path.isfile(named):  # noqa: PTH113 (any length)
            raise row.error(f"there is no file {named}.")
        path = named.parent.resolve() / named.name
        if video_id in seen or path in ids:
            raise row.error(f"{video_id if video_id in seen else path} is listed twice.")
        ids[path] = video_id
        seen.add(video_id)
    if not ids:
        raise FormatError(f"{manifest} lists no videos. Write an id, a comma and a path on each line.")
    if shortened := [
        path for path, id in ids.items() if id.isdecimal() and id == path.stem.lstrip("0") != path.stem
    ]:
        message = (
            f"{manifest} gives {shortened[0].name} the id {ids[shortened[0]]}. "
            "If a spreadsheet dropped its zeros, remove the video and index it again with the id as text."
        )
        warnings.warn(message, ShotseekWarning, stacklevel=2)
    return ids


def _manifest_rows(manifest: PathLike, text: str) -> Iterator[Row]:
    if (rows := named_rows(manifest, text, _ID_FIELDS, _PATH_FIELDS)) is not None:
        yield from rows
        return
    delimiter = re.search(f"[{DELIMITERS}]", text)  # the first follows an id, and so is not part of a path
    for line, cells in csv_rows(manifest, text, delimiter[0] if delimiter else ","):
        if len(filled := list(filter(str.strip, cells))) != 2:
            raise line_error(manifest, line, "expected an id and a path, separated by a comma.")
        yield Row(manifest, line, {"id": filled[0], "path": filled[1]})
