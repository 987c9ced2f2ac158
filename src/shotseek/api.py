"""The Python API. Packages are imported by the calls that need them, so that a search starts quickly."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from shotseek.avs.scope import Scope
from shotseek.avs.searcher import Search, Searcher
from shotseek.avs.source import Query
from shotseek.config import gather
from shotseek.errors import ShotseekWarning, UsageError
from shotseek.files import PathLike
from shotseek.fusion.run_fusion import fuse_runs, scores_of_runs
from shotseek.fusion.tuning import Tuning, tune
from shotseek.fusion.weights import Weights, read_weights, write_weights
from shotseek.records import Hit, ImportReport, IndexReport, Method, Pixels, Progress, Shot, Status, Unit
from shotseek.runs.check import check_run as _check_run
from shotseek.runs.evaluation import Evaluation
from shotseek.runs.evaluation import compare as compare
from shotseek.runs.evaluation import evaluate as _evaluate
from shotseek.runs.qrels import read_qrels
from shotseek.runs.reading import read_run
from shotseek.runs.run import DEPTH, Run
from shotseek.runs.submission import Submission
from shotseek.runs.topics import read_topics
from shotseek.runs.writing import RunFormat
from shotseek.store import inventory

Paths = PathLike | Iterable[PathLike]
"""One path or several."""

WeightsLike = Weights | Mapping[str, float] | PathLike


def _no_progress(stage: str, total: float, done: float) -> None:
    pass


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
        self.folder = _absolute(folder or os.environ.get("SHOTSEEK_LIBRARY") or ".shotseek")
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
        progress: Progress = _no_progress,
        preset: str | None = None,
        config: PathLike | None = None,
        **settings: Any,
    ) -> IndexReport:
        """Do what is missing for these files and folders. A file that fails is reported, not raised."""
        from shotseek.indexing.ids import read_manifest
        from shotseek.indexing.indexer import index_files
        from shotseek.indexing.pipeline import run_jobs
        from shotseek.media.listing import list_media
        from shotseek.store.writer import open_writer

        named = self._named | gather(preset, config, settings)
        ids = read_manifest(manifest) if manifest else {}
        listing = list_media(_several(paths) or ids)
        if not listing.files:
            where = ", ".join(map(str, _several(paths))) or "what was given"
            raise UsageError(
                f"There is nothing to index in {where}. Name video files, or folders that hold some."
            )
        with open_writer(self.folder) as writer:
            files = index_files(
                writer,
                listing.files,
                named,
                manifest=ids,
                reindex=reindex,
                runner=run_jobs,
                progress=progress,
            )
        return IndexReport(tuple(files), listing.passed_over)

    def import_(
        self,
        path: PathLike,
        *,
        name: str | None = None,
        ids: PathLike | None = None,
        progress: Progress = _no_progress,
        **settings: Any,
    ) -> ImportReport:
        """Take in vectors (BigFile or `.npy`) that the one of `encoders` made, or a folder of keyframes."""
        from shotseek.indexing.features import open_features
        from shotseek.indexing.importing import import_keyframes, import_vectors
        from shotseek.store.writer import open_writer

        named, origin = self._named | gather(None, None, settings), _absolute(path)
        if not origin.exists():
            raise UsageError(f"There is no {origin}.")
        features = open_features(origin, _absolute(ids) if ids else None)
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

            image = read_image(_absolute(image))
        query = Query(text, image)
        return self._prepare(by, within, weights, partial=True).hits(query, k)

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

        _spare(output, topics, weights)
        texts = _topics(topics)
        search = self._prepare(by, within, weights, partial=allow_partial)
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

        _spare(output, topics, qrels)
        texts, judged = _topics(topics), read_qrels(*_several(qrels))
        videos = self._searcher.snapshot().videos
        by = by or (
            "video"
            if any(name in videos for pool in judged.pools.values() for name in pool.kinds)
            else "shot"
        )
        search = self._prepare(by, within, None, partial=allow_partial)
        tuning = tune(topic_scores(search, texts), judged, step=step)
        _save_tuning(tuning, tuned_weights(search, tuning.weights), output)
        return tuning

    def shots(self, video: PathLike | None = None) -> Iterator[Shot]:
        """The shots of one video, named by its id or path, or of them all."""
        snapshot = self._searcher.snapshot()
        videos = snapshot.videos.values() if video is None else inventory.find_videos(snapshot.videos, video)
        return (shot for found in videos for shot in inventory.shots_of(snapshot, found))

    def status(self) -> Status:
        return inventory.status_of(self._searcher.snapshot())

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

    def _prepare(self, by: Unit, within: Paths, weights: WeightsLike | None, *, partial: bool) -> Search:
        folders = tuple(map(_absolute, _several(within)))
        return self._searcher.prepare(by, folders, _weights(weights), partial=partial)


def evaluate(run: Run | PathLike, qrels: Paths) -> Evaluation:
    """xinfAP and NIST's other measures, for each topic and overall."""
    return _evaluate(run if isinstance(run, Run) else read_run(run), read_qrels(*_several(qrels)))


def fuse(
    runs: Paths,
    output: PathLike | None = None,
    *,
    weights: WeightsLike | None = None,
    method: Method | None = None,
    format: RunFormat | None = None,
    submission: Submission | None = None,
    k: int = DEPTH,
) -> Run:
    """Fuse run files. Weights know each by its file name, without the last suffix."""
    from shotseek.models.checkpoint import file_digest
    from shotseek.runs.sidecar import write_with_sidecar

    _spare(output, runs, weights)
    files, given = _by_name(runs), _weights(weights)
    run = fuse_runs({name: read_run(file) for name, file in files.items()}, given, method, k)
    if output is not None:
        inputs = {
            name: {"path": str(file.resolve()), "sha1": file_digest(file)} for name, file in files.items()
        }
        recipe = {"k": k, "runs": inputs, "weights": given and asdict(given), "method": method}
        write_with_sidecar(run, output, format, submission, recipe)
    return run


def tune_runs(runs: Paths, qrels: Paths, output: PathLike | None = None, *, step: float = 0.1) -> Tuning:
    """Choose weights for `fuse` by forward selection."""
    _spare(output, runs, qrels)
    scores = scores_of_runs({name: read_run(file) for name, file in _by_name(runs).items()})
    tuning = tune(scores, read_qrels(*_several(qrels)), step=step)
    _save_tuning(tuning, Weights(tuning.weights, normalised_over="runs"), output)
    return tuning


def check_run(
    run: PathLike, *, topics: Paths | None = None, library: Library | None = None, within: Paths = ()
) -> list[str]:
    """What NIST would refuse in a run. Topics and ids are checked against those that are given."""
    scopes: Sequence[Scope] = ()
    if library:
        snapshot, folders = library._searcher.snapshot(), list(map(_absolute, _several(within)))
        scopes = Scope(snapshot, "shot", folders), Scope(snapshot, "video", folders)
    return _check_run(
        run,
        topics=_topics(topics) if topics else None,
        is_known=(lambda name: any(scope.row_of(name) is not None for scope in scopes)) if scopes else None,
    )


def _save_tuning(tuning: Tuning, weights: Weights, output: PathLike | None) -> None:
    from shotseek.fusion.plot import plot_selection

    if not tuning.score:
        message = "No source found a relevant shot. Do the qrels judge this collection?"
        warnings.warn(message, ShotseekWarning, stacklevel=3)
    if output is not None:
        write_weights(weights, output)
        plot_selection(tuning, f"{output}.svg")


def _absolute(path: PathLike) -> Path:
    return Path(path).expanduser().resolve()


def _several(paths: Paths) -> list[Path]:
    return [Path(path).expanduser() for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def _spare(output: PathLike | None, *inputs: object) -> None:
    """Refuse, before any work, an output that is a folder or would overwrite one of the inputs."""
    named = [
        path
        for given in inputs
        if isinstance(given, str | os.PathLike | Sequence)
        for path in _several(given)
    ]
    if output is not None and (Path(output).is_dir() or _absolute(output) in map(_absolute, named)):
        raise UsageError(f"{output} is a folder or one of the inputs. Name another file for the output.")


def _topics(topics: Paths | Mapping[str, str]) -> dict[str, str]:
    if isinstance(topics, Mapping):
        return dict(topics)
    texts: dict[str, str] = {}
    for file in _several(topics):
        for topic, text in read_topics(file).items():
            if texts.setdefault(topic, text) != text:
                raise UsageError(f"{file} gives topic {topic} another text than an earlier file does.")
    return texts


def _weights(weights: WeightsLike | None) -> Weights | None:
    if weights is None or isinstance(weights, Weights):
        return weights
    return Weights(weights) if isinstance(weights, Mapping) else read_weights(weights)


def _by_name(runs: Paths) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for file in _several(runs):
        name = Path(file.name.removesuffix(".gz")).stem
        if name in files:
            raise UsageError(f"{files[name]} and {file} are both called {name!r}. Rename one.")
        files[name] = file
    return files
