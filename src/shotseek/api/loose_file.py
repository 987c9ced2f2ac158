"""A file that is in no library, indexed for questions alone."""

import io
import weakref
import zipfile
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from shotseek.api.base import Opened
from shotseek.caching import digest
from shotseek.config import UNREMEMBERED, Settings
from shotseek.errors import MediaError
from shotseek.indexing.ids import stem_id
from shotseek.indexing.indexer import index_files
from shotseek.models.checkpoint import full_spec, resolve
from shotseek.qa.witness import place_of
from shotseek.records import Progress
from shotseek.store.catalogue import Video
from shotseek.store.writer import open_writer

_SHELF = "loose files"


class LooseFile(Opened):
    """Its library is a temporary folder, which is kept in the cache and so under that one's size limit.

    The user's own library is left alone, since no search may depend on earlier questions.
    """

    def __init__(self, video: Video, settings: Mapping[str, Any], progress: Progress) -> None:
        temporary = TemporaryDirectory(prefix="shotseek-", ignore_cleanup_errors=True)
        super().__init__(temporary.name, **settings)
        path = Path(video.path)
        recipe = sorted((name, value) for name, value in self._named.items() if name not in UNREMEMBERED)
        made_of = path, path.stat().st_mtime_ns, video.fingerprint, recipe, _makers(self._settings())
        key = digest(ascii(made_of) + video.id.removeprefix(stem_id(path)))
        if kept := self._cache().get(_SHELF, [key]):
            zipfile.ZipFile(io.BytesIO(kept[key].tobytes())).extractall(self.folder)
        else:
            packed = np.frombuffer(self._packed(path, video.id, progress), np.uint8)
            self._cache().put(_SHELF, {key: packed}, lambda _: [video])
        # The folder lasts for as long as any question still reads it.
        weakref.finalize(self._searcher.snapshot(), temporary.cleanup)

    def _packed(self, path: Path, video_id: str, progress: Progress) -> bytes:
        with open_writer(self.folder) as writer:
            (report,) = index_files(
                writer, [path], self._named, manifest={path: video_id}, reindex=False, progress=progress
            )
        if report.status == "failed":
            raise MediaError(report.problem)
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for file in self.folder.rglob("*"):
                archive.write(file, file.relative_to(self.folder))
        return packed.getvalue()


def _makers(settings: Settings) -> list[object]:
    """The models that index a file, as they are now, and where and how exactly they run."""
    by_pass = {
        "objects": [settings.detector],
        "speech": [settings.recogniser],
        "sounds": [settings.tagger],
        "captions": settings.captioners,
    }
    further = (spec for name in settings.passes for spec in (*by_pass[name], settings.text_embedder))
    models = [resolve(full_spec(spec)) for spec in (*settings.encoders, *further)]
    places = [place_of(model, settings) for model in models]
    return [*models, *(place for place in places if place != "auto")]
