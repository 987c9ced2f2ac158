"""Ask a library or a file questions, and find moments."""

import os
import time
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

from shotseek.api.arguments import Paths, absolute, as_folders, as_texts, list_footage, no_progress, several
from shotseek.api.base import Opened
from shotseek.api.outputs import check_text_output
from shotseek.config import validated
from shotseek.errors import LibraryError, MediaError, ShotseekWarning, UsageError
from shotseek.files import PathLike, user_path
from shotseek.indexing.ids import assign_ids, best_fit, named_id, stem_id
from shotseek.qa.answers import (
    FRAMES,
    WINDOWS,
    Answer,
    Approach,
    Method,
    MomentMethod,
    Retrieve,
    Window,
    check_choice,
)
from shotseek.records import Progress
from shotseek.runs.run import check_depth
from shotseek.store.catalogue import Video
from shotseek.store.inventory import find_videos

if TYPE_CHECKING:
    from shotseek.api.loose_file import LooseFile
    from shotseek.qa.retrieval import Retriever
    from shotseek.qa.witness import Witnesses
    from shotseek.runs.answers import Reply
    from shotseek.runs.moments import FoundMoments, MomentQuery
    from shotseek.runs.questions import Question

Item = TypeVar("Item", "Question", "MomentQuery")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Batch(Generic[Result]):
    """The results for a file of questions or queries, in its order, and by id why any have none."""

    results: tuple[Result, ...]
    problems: dict[str, str]


class Asking(Opened):
    def ask(
        self,
        question: str,
        *,
        video: PathLike | None = None,
        choices: Sequence[str] = (),
        within: Paths = (),
        method: Method = "auto",
        retrieve: Retrieve = "both",
        k: int = FRAMES,
        describe: bool = True,
        progress: Progress = no_progress,
    ) -> Answer:
        """Answer from `k` clips of the library, or of one `video`: an id, or a file that need not be indexed.

        With `describe`, a cited frame of which no text is stored is put into words.
        """
        from shotseek.qa.answering import answer
        from shotseek.qa.wording import Asked

        asked = Asked(question, as_texts(choices))
        approach = Approach(method, retrieve, k, describe)
        return answer(asked, self._retriever(video, within, progress), self._witnesses, approach)

    def moments(
        self,
        text: str,
        video: PathLike | None,
        *,
        k: int = WINDOWS,
        method: MomentMethod = "auto",
        progress: Progress = no_progress,
    ) -> list[Window]:
        """The `k` windows of a video that best show a text. None of them overlap."""
        from shotseek.qa.moments import score_frames
        from shotseek.qa.wording import Asked

        _check_moments(k, method)
        if video is None:
            raise UsageError("Name the video with --video. To look through a library, use `shotseek search`.")
        asked = Asked(text)
        return score_frames(asked, self._retriever(video, (), progress), self._witnesses, method).windows(k)

    def ask_all(
        self,
        questions: PathLike,
        output: PathLike | None = None,
        *,
        videos: Paths = (),
        format: str | None = None,
        video: PathLike | None = None,
        within: Paths = (),
        method: Method = "auto",
        retrieve: Retrieve = "both",
        k: int = FRAMES,
        progress: Progress = no_progress,
    ) -> "Batch[Reply]":
        """Answer a file of questions, whose videos are in the library or under `videos`.

        Questions that name no video go to `video`, or else to the library.
        """
        from shotseek.qa.answering import answer
        from shotseek.qa.wording import Asked
        from shotseek.runs.answers import GENERATED_ANSWERS, Reply, answer_format, write_answers
        from shotseek.runs.questions import read_questions

        check_text_output(output, questions)
        listed = read_questions(questions)
        is_benchmark = output is not None and answer_format(output, listed, format) != "jsonl"
        approach = Approach(method, retrieve, k, describe=False, guesses=GENERATED_ANSWERS * is_benchmark)

        def reply(question: "Question", place: PathLike | None) -> Reply:
            asked, started = Asked(question.text, question.choices), time.perf_counter()
            retriever = self._retriever(place or video, () if place else within, no_progress)
            found = answer(asked, retriever, self._witnesses, approach)
            details = {"confidence": found.confidence, "evidence": list(map(asdict, found.evidence))}
            return Reply(question.id, found.ranked, time.perf_counter() - started, details=details)

        batch = self._each(listed, reply, videos, progress)
        if output is not None and batch.results:
            write_answers(output, listed, batch.results, format)
        return batch

    def moments_all(
        self,
        queries: PathLike,
        output: PathLike | None = None,
        *,
        videos: Paths = (),
        k: int = WINDOWS,
        method: MomentMethod = "auto",
        progress: Progress = no_progress,
    ) -> "Batch[FoundMoments]":
        """Windows and highlights for a file of queries, whose videos are in the library or under `videos`."""
        from shotseek.qa.moments import score_frames
        from shotseek.qa.wording import Asked
        from shotseek.runs.moments import CLIP_SECONDS, FoundMoments, read_moment_queries, write_moments

        _check_moments(k, method)
        check_text_output(output, queries)
        listed = read_moment_queries(queries)

        def find(query: "MomentQuery", place: PathLike | None) -> FoundMoments:
            retriever = self._retriever(place, (), no_progress)
            curve = score_frames(Asked(query.text), retriever, self._witnesses, method)
            windows = [(window.start, window.end, window.score) for window in curve.windows(k)]
            return FoundMoments(query.id, windows, curve.every(CLIP_SECONDS))

        batch = self._each(listed, find, videos, progress)
        if output is not None and batch.results:
            write_moments(output, listed, batch.results)
        return batch

    def _each(
        self,
        items: Sequence[Item],
        work: Callable[[Item, PathLike | None], Result],
        videos: Paths,
        progress: Progress,
    ) -> Batch[Result]:
        """One video after another. A missing or bad one costs only its own items."""
        place = _finder(list_footage(videos, None)[0].files if several(videos) else (), self._videos())
        results, problems = {}, {}
        for item in sorted(items, key=lambda item: item.video or ""):
            try:
                results[item.id] = work(item, item.video and place(item.video))
            except (LibraryError, MediaError, UsageError) as error:
                problems[item.id] = str(error)
            progress("questions", len(items), 1)
        return Batch(tuple(results[item.id] for item in items if item.id in results), problems)

    def _retriever(self, name: PathLike | None, within: Paths, progress: Progress) -> "Retriever":
        from shotseek.qa.retrieval import Retriever

        searcher, video, folders = self._searcher, None, as_folders(within)
        if name is not None:
            if folders:
                raise UsageError("Give --video or --in, not both.")
            if not (video := self._indexed(name)):
                searcher = self._loose_file(absolute(name), progress)._searcher
                (video,) = searcher.snapshot().videos.values()
            if video.problem:
                warnings.warn(f"{video.id}: {video.problem}", ShotseekWarning, stacklevel=3)
            folders = (Path(video.path),)
        return Retriever(
            searcher.prepare("shot", folders, None, partial=True, image=True), video, self._cache()
        )

    def _indexed(self, name: PathLike) -> Video | None:
        """The library's video of this id or path, or None for a file that it does not have as it is now."""
        from shotseek.qa.frames import is_intact

        if not isinstance(name, str | os.PathLike):
            raise UsageError(f"Name a video by its id or its file, not by a {type(name).__name__}.")
        videos = self._videos()
        is_file = name not in videos and os.path.isfile(user_path(name))  # noqa: PTH113
        try:
            video, *others = find_videos(videos, name)
        except LibraryError:
            if is_file:
                return None
            raise LibraryError(
                f"{os.fspath(name)!r} is neither a file nor a video of {self.folder}."
            ) from None
        if others:
            raise UsageError(f"{name} holds several videos. Name one of them, or use --in.")
        if is_file and not (len(video.shots) and is_intact(video)):
            return None
        if not len(video.shots):
            raise LibraryError(f"{video.id} is not indexed. {video.problem or 'Run `shotseek index`.'}")
        return video

    def _videos(self) -> dict[str, Video]:
        return snapshot.videos if (snapshot := self._searcher.snapshot_if_any()) else {}

    def _loose_file(self, path: Path, progress: Progress) -> "LooseFile":
        from shotseek.api.loose_file import LooseFile
        from shotseek.media.listing import fingerprint

        mark = fingerprint(path)
        # As `index` would name it, so that no citation's id means another video in the library.
        video_id = assign_ids([path], {path: mark}, self._videos())[path]
        stamp = path, path.stat().st_mtime_ns, mark, video_id
        if stamp not in (kept := self._loose_files):
            settings = self._named | {"encoders": self._settings().encoders}
            loose = LooseFile(Video(video_id, str(path), fingerprint=mark), settings, progress)
            loose._searcher.models = self._searcher.models
            self._loose_files = kept = {stamp: loose}
        return kept[stamp]

    @cached_property
    def _loose_files(self) -> dict[tuple[object, ...], "LooseFile"]:
        """The last that was asked."""
        return {}

    @cached_property
    def _witnesses(self) -> "Witnesses":
        """Only models that are named now, so that no frame goes to an endpoint that a library remembers."""
        from shotseek.qa.witness import Witnesses

        return Witnesses(validated(self._named), self._cache())


def _finder(offered: Iterable[Path], videos: Mapping[str, Video]) -> Callable[[str], PathLike]:
    """A file of questions may come from anywhere, so it can name only what the user has offered."""
    ids = {Path(video.path): video.id for video in videos.values() if video.has_file}
    loose, indexed = _by_stem(offered), _by_stem(ids)

    def place(name: str) -> PathLike:
        for stem in "".join(name.split()), named_id(name):
            files = indexed.get(stem, [])
            if stem in loose:
                return best_fit(name, loose[stem], files)
            if stem in videos and (stem == name or not files):  # an id from a manifest need not be its stem
                return stem
            if files:
                return ids[best_fit(name, (), files)]
        raise LibraryError(f"There is no video {name}. Index it, or name its folder with --videos.")

    return place


def _by_stem(files: Iterable[Path]) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = {}
    for file in files:
        found.setdefault(stem_id(file), []).append(file)
    return found


def _check_moments(k: int, method: MomentMethod) -> None:
    check_choice("method", method, MomentMethod)
    check_depth(k)
