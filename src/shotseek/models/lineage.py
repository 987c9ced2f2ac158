"""An encoder whose text tower alone was tuned sees pictures as its base does, and can search its vectors."""

import json
from pathlib import Path

from shotseek.files import write_text
from shotseek.models.checkpoint import Checkpoint, naming

_FILE = "pictures.json"


def pictures_revision(model: Checkpoint) -> str:
    """The revision of the model that this one has its image tower from: its own, unless it says otherwise."""
    if not (model.folder and (model.folder / _FILE).is_file()):
        return model.revision
    with naming(model.spec):
        return json.loads((model.folder / _FILE).read_bytes())["revision"]


def note_same_pictures(folder: Path, base: Checkpoint) -> None:
    write_text(folder / _FILE, json.dumps({"revision": pictures_revision(base)}))
