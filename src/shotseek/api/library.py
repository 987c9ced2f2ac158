"""`Library`. Each call imports the packages that only it needs, so that a search starts quickly."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from shotseek.api.arguments import (
    Paths,
    WeightsLike,
    absolute,
    as_folders,
    as_topics,
    as_weights,
    list_footage,
    no_progress,
    several,
    spare,
)
from shotseek.api.runs import save_tuning
from shotseek.avs.scope import Scope
from shotseek.avs.searcher import Searcher
from shotseek.avs.source import Query
from shotseek.config import gather
from shotseek.errors import UsageError
from shotseek.files import PathLike
from shotseek.fusion.tuning import Tuning, tune
from shotseek.records import (
    Evidence,
    Hit,
    ImportReport,
    IndexReport,
    Pixels,
    Progress,
    Shot,
    Status,
    Unit,
    text_name,
)
from shotseek.runs.qrels import read_qrels
from shotseek.runs.run import DEPTH, Run
from shotseek.runs.submission import Submission
from shotseek.runs.writing import RunFormat
from shotseek.store import inventory
from shotseek.store.evidence import read_evidence


class Library:
    """A folder of indexed video. Any thread may search it, and each call sees the latest commit.

    `settings` (docs/settings.md) override the `config` file, which overrides the `preset`, which overrides
    what the library remembers.
    """

    def __init__(
        self,
        folder: PathLike | None = None,
        *,
        preset: str | None = None,
        config: PathLike | None = None,
        **settings: Any,
    ) -> None:
        self.folder = absolute(folder or os.environ.get("SHOTSEEK_LIBRARY") or ".shotseek")
        self._named = gather(preset, config, settings)
        self._searcher = Searcher(self.folder, self._named)

    def __repr__(self) -> str:
        return f"Library({str(self.folder)!r})"

    def index(
        self,
        paths: Paths = (),
        *,
        manifest: PathLike | None = None,
        reindex: bool = False,
        progress: Progress = no_progress,
        preset: str | None = None,
        config: PathLike | None = None,
        **settings: Any,
    ) -> IndexReport:
        """Do what is missing for these files and folders, or without any for those that the library has.

        A file that fails is reported, not raised.
        """
        from shotseek.indexing.indexer import index_files
        from shotseek.store.writer import open_writer

        named = self._named | gather(preset, config, settings)
        paths = several(paths)
        if not paths and not manifest and self.folder.exists():
            videos = self._searcher.snapshot().videos.values()
            paths = [video.path for video in videos if video.has_file and Path(video.path).exists()]
        listing, ids = list_footage(paths, manifest)
        with open_writer(self.folder) as writer:
            files = index_files(
                writer,
                listing.files,
                named,
                manifest=ids,
                reindex=reindex,
                progress=progress,
            )
        return IndexReport(tuple(files), listing.passed_over + len(listing.files) - len(files))

    def import_(
        self,
        path: PathLike,
        *,
        name: str | None = None,
        ids: PathLike | None = None,
        progress: Progress = no_progress,
        **settings: Any,
    ) -> ImportReport:
        """Take in vectors (BigFile or `.npy`) that the one of `encoders` made, or a folder of keyframes."""
        from shotseek.indexing.features import open_features
        from shotseek.indexing.importing import import_keyframes, import_vectors
        from shotseek.store.writer import open_writer

        named, origin = self._named | gather(None, None, settings), absolute(path)
        if not origin.exists():
            raise UsageError(f"There is no {origin}.")
        features = open_features(origin, absolute(ids) if ids else None)
        with open_writer(self.folder) as writer:
            snapshot = self._searcher.snapshot()
            if features is None:
                return import_keyframes(writer, snapshot, origin, named, progress)
            name = name or origin.name.removesuffix(".npy")
            return import_vectors(writer, snapshot, origin, features, name, named, progress)

    def search(
        self,
        text: str = "",
        *,
        image: PathLike | Pixels | None = None,
        k: int = 10,
        by: Unit = "shot",
        within: Paths = (),
        weights: WeightsLike | None = None,
    ) -> list[Hit]:
        """The `k` best shots or videos for words, a picture (a file or an RGB array), or both."""
        if isinstance(image, str | os.PathLike):
            from shotseek.media.pictures import read_image

            image = read_image(absolute(image))
        query = Query(text or "", None if image is None else np.asarray(image))
        search = self._searcher.prepare(
            by, as_folders(within), as_weights(weights), partial=True, image=image is not None
        )
        return search.hits(query, k)

    def run(
        self,
        topics: Paths | Mapping[str, str],
        output: PathLike | None = None,
        *,
        format: RunFormat | None = None,
        submission: Submission | None = None,
        k: int = DEPTH,
        by: Unit = "shot",
        within: Paths = (),
        weights: WeightsLike | None = None,
        allow_partial: bool = False,
    ) -> Run:
        """Search for every topic. With `output`, write the run there, and how it was made beside it."""
        from shotseek.avs.topics import describe_search, make_run
        from shotseek.runs.sidecar import write_with_sidecar

        topics = topics if isinstance(topics, Mapping) else several(topics)
        spare(output, topics, weights)
        texts = as_topics(topics)
        search = self._searcher.prepare(by, as_folders(within), as_weights(weights), partial=allow_partial)
        run = make_run(search, texts, k)
        if output is not None:
            write_with_sidecar(
                run, output, format, submission, {"k": k, **describe_search(search), "topics": texts}
            )
        return run

    def tune(
        self,
        topics: Paths | Mapping[str, str],
        qrels: Paths,
        output: PathLike | None = None,
        *,
        step: float = 0.1,
        by: Unit | None = None,
        within: Paths = (),
        allow_partial: bool = False,
    ) -> Tuning:
        """Choose the sources' weights by forward selection. `by` defaults to what the qrels judge."""
        from shotseek.avs.topics import topic_scores, tuned_weights

        topics, qrels = topics if isinstance(topics, Mapping) else several(topics), several(qrels)
        spare(output, topics, qrels)
        texts, judged = as_topics(topics), read_qrels(*qrels)
        videos = self._searcher.snapshot().videos
        by = by or (
            "video"
            if any(name in videos for pool in judged.pools.values() for name in pool.kinds)
            else "shot"
        )
        search = self._searcher.prepare(by, as_folders(within), None, partial=allow_partial, tuning=True)
        tuning = tune(topic_scores(search, texts), judged, step=step)
        save_tuning(tuning, tuned_weights(search, tuning.weights), output)
        return tuning

    def shots(self, video: PathLike | None = None) -> Iterator[Shot]:
        """The shots of one video, named by its id or path, or of them all."""
        snapshot = self._searcher.snapshot()
        videos = snapshot.videos.values() if video is None else inventory.find_videos(snapshot.videos, video)
        return (shot for found in videos for shot in inventory.shots_of(snapshot, found))

    def evidence(self, video: str, name: str = "speech") -> list[Evidence]:
        """What the `speech`, `captions`, `sounds` or `objects` pass has written of a video, in order."""
        found = inventory.find_videos(self._searcher.snapshot().videos, video)
        return [item for each in found for item in read_evidence(self.folder, each.id, text_name(name))]

    def status(self) -> Status:
        return inventory.status_of(self._searcher.snapshot())

    def known_ids(self, by: Unit = "shot", within: Paths = ()) -> Callable[[str], bool]:
        """A test of whether the library has a shot, or a video, of some id."""
        scope = Scope(self._searcher.snapshot(), by, as_folders(within))
        return lambda name: scope.row_of(name) is not None

    def remove(self, videos: Paths) -> list[str]:
        """Forget videos, named by id, file or folder, and return their ids. The files are not touched."""
        from shotseek.store.writer import open_writer

        with open_writer(self.folder, create=False) as writer:
            stored = writer.contents().videos
            names = [videos] if isinstance(videos, str | os.PathLike) else videos
            ids = sorted({video.id for name in names for video in inventory.find_videos(stored, name)})
            writer.remove_videos(ids)
        return ids

    def remove_source(self, name: str) -> None:
        """Forget one encoder's vectors, or the objects, and stop making them."""
        from shotseek.indexing.recipe import forget
        from shotseek.store.writer import open_writer

        with open_writer(self.folder, create=False) as writer:
            forget(writer, name)
