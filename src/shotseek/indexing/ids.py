"""Video ids: from a manifest, or else from file names."""

import csv
import io
import itertools
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from shotseek.errors import FormatError
from shotseek.files import PathLike, read_text


def stem_id(path: Path) -> str:
    """The stem without white space, spelt the same on macOS as elsewhere."""
    stem = unicodedata.normalize("NFC", path.stem)
    return "".join(letter for letter in stem if letter.isprintable() and not letter.isspace()) or "video"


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
    order = 1
    reader = csv.reader(io.StringIO(read_text(manifest)), skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row if cell.strip()]
            names = [cell.lower().removeprefix("video_") for cell in cells]
            if sorted(names) == ["id", "path"]:
                order = 1 if names[0] == "id" else -1
            if not cells or sorted(names) == ["id", "path"]:
                continue
            if len(cells) != 2:
                raise ValueError("expected an id and a path, separated by a comma")
            video_id, file = cells[::order]
            named = Path(manifest).expanduser().parent / Path(file).expanduser()
            path = named.parent.resolve() / named.name
            if len(video_id.split()) > 1:
                raise ValueError(f"the id {video_id!r} holds white space, which a run file cannot")
            if video_id in seen or path in ids:
                raise ValueError(f"{video_id if video_id in seen else path} is listed twice")
            if not path.is_file():
                raise ValueError(f"there is no file {path}")
            ids[path] = video_id
            seen.add(video_id)
    except (ValueError, csv.Error) as error:
        raise FormatError(f"{manifest}, line {reader.line_num}: {error}.") from None
    return ids
