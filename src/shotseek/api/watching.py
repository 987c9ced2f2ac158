"""Look at and judge what a library holds."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from shotseek.api.arguments import Paths, WeightsLike, as_folders, as_texts
from shotseek.api.outputs import check_run_output, check_text_output, spare_library
from shotseek.api.searching import Searching
from shotseek.avs.query import MAX_PARTS
from shotseek.errors import LibraryError, MediaError, UsageError
from shotseek.files import PathLike, user_path, write_text
from shotseek.media.listing import fingerprint
from shotseek.records import MediaInfo, Pixels, Shot, View, known
from shotseek.runs.qrels import read_judgments
from shotseek.runs.run import DEPTH, Ranking, Run
from shotseek.runs.sidecar import write_with_sidecar
from shotseek.runs.submission import Submission, is_word
from shotseek.runs.writing import RunFormat
from shotseek.store.catalogue import Video, split_shot_id
from shotseek.store.naming import find_footage

Marks = Mapping[str, Mapping[str, Sequence[str]]]
"""For each topic, the ids of its "good" and "bad" shots."""


@dataclass(frozen=True)
class VideoRecord:
    """What a library knows of a video. `path` is None for one that was imported without a file."""

    video_id: str
    path: Path | None
    info: MediaInfo
    shot_count: int


class Watching(Searching):
    def videos(self, within: Paths = ()) -> Iterator[VideoRecord]:
        """The videos that have shots, in the order of their ids."""
        folders = as_folders(within)
        return (
            _record(video)
            for video in self._searcher.snapshot().videos.values()
            if len(video.shots) and (not folders or any(map(video.is_within, folders)))
        )

    def video(self, video_id: str) -> VideoRecord:
        return _record(self._by_id(video_id))

    def shot(self, shot_id: str) -> Shot:
        snapshot = self._searcher.snapshot()
        video_id, shot = split_shot_id(str(shot_id)) or ("", 0)
        video = snapshot.videos.get(video_id)
        if video is None or shot >= len(video.shots):
            raise LibraryError(f"The library has no shot {shot_id!r}. `shotseek shots` lists them.")
        start, end = video.shots[shot]
        return Shot(shot_id, video_id, known(start), known(end), snapshot.thumbnail(video, shot))

    def file(self, video_id: str) -> Path:
        """A video's file, if it is there and is still the one that was indexed."""
        video = self._by_id(video_id)
        path = Path(video.path)
        if not video.has_file:
            raise MediaError(f"{video_id} was imported without its footage. Index the file to play it.")
        if not video.is_online:
            raise MediaError(
                f"{path} is offline. Plug in its drive, or run `shotseek index` on its new place."
            )
        if fingerprint(path) != video.fingerprint:
            raise MediaError(f"{path} has changed since it was indexed. Run `shotseek index` again.")
        return path

    def frames(self, video_id: str, times: Sequence[float], size: int = 512) -> list[Pixels]:
        """The upright RGB pictures that show at these seconds, with a long side of `size`."""
        from shotseek.media.seeking import frames_at

        return frames_at(self.file(video_id), times, View(size, size, "inside", resample="bilinear"))

    def preview(self, video_id: str, start: float, end: float, output: PathLike) -> None:
        """Write these seconds as an MP4 of at most 720p that any browser plays."""
        from shotseek.media.clips import cut_clip
        from shotseek.media.pictures import is_still

        path, target = self.file(video_id), user_path(output)
        if is_still(path):
            raise UsageError(
                f"{video_id} is a still picture, which has no seconds to play. Ask for its frame."
            )
        spare_library(self._searcher.snapshot(), target, [target])
        cut_clip(path, start, end, target, preview=True)

    def manual_run(
        self,
        searches: Mapping[str, Mapping[str, Any]],
        output: PathLike | None = None,
        *,
        format: RunFormat | None = None,
        submission: Submission | None = None,
        k: int = DEPTH,
        weights: WeightsLike | None = None,
    ) -> Run:
        """A run from each topic's own arguments to `search`. Its `good` shots come first, in their order.

        The run is never filed as automatic: its class is R if any shot is marked, and otherwise M.
        """

        check_run_output(output, weights)
        submission = submission or Submission()
        if submission.run_class == "F":
            is_marked = any(search.get("good") or search.get("bad") for search in searches.values())
            submission = replace(submission, run_class="R" if is_marked else "M")
        topics = {}
        for topic, search in searches.items():
            started = time.perf_counter()
            try:
                ids = self._marked_ranking(search, k, weights)
            except UsageError as error:
                raise UsageError(f"Topic {topic}: {error}") from error
            topics[topic] = Ranking(ids, range(len(ids), 0, -1), time.perf_counter() - started)
        if output is not None:
            texts = {topic: search.get("text", "") for topic, search in searches.items()}
            write_with_sidecar(Run(topics), output, format, submission, {"k": k, "topics": texts})
        return Run(topics)

    def _marked_ranking(self, search: Mapping[str, Any], k: int, weights: WeightsLike | None) -> list[str]:
        good, bad = as_texts(search.get("good")), as_texts(search.get("bad"))
        videos = self._searcher.snapshot().videos
        if odd := [name for name in good if find_footage(videos, name)[1] is None]:
            raise UsageError(f"A run lists shots, and {odd[0]} is not one. Give it under `like`.")
        latest = {"good": good[-MAX_PARTS:], "bad": bad[-MAX_PARTS:]}
        hits = self.search(**{**search, **latest}, k=k + len(bad[:-MAX_PARTS]), weights=weights)
        ranked, left_out = dict.fromkeys([*good, *(hit.shot_id for hit in hits)]), set(bad)
        return [shot for shot in ranked if shot not in left_out][:k]

    def _by_id(self, video_id: str) -> Video:
        """By id alone, so that no name can lead to a file outside the library."""
        video = self._searcher.snapshot().videos.get(video_id)
        if video is None or not len(video.shots):
            raise LibraryError(f"The library has no video {video_id!r}. `shotseek shots` lists the ids.")
        return video


def write_marks(marks: Marks, output: PathLike) -> None:
    """Write four-column qrels. Topics without marks are left out."""
    check_text_output(output)
    lines = []
    for topic, marked in marks.items():
        good, bad = as_texts(marked.get("good")), as_texts(marked.get("bad"))
        if odd := [name for name in (topic, *good, *bad) if not is_word(name)]:
            raise UsageError(f"An id in qrels must be one word, not {odd[0]!r}.")
        if both := sorted({*good} & {*bad}):
            raise UsageError(f"{both[0]} is both good and bad for topic {topic}. Keep one mark.")
        judgments = dict.fromkeys(good, 1) | dict.fromkeys(bad, 0)
        lines += [f"{topic} 0 {shot} {judgment}\n" for shot, judgment in judgments.items()]
    if not lines:
        raise UsageError("There are no marks to save. Mark some shots good or bad first.")
    write_text(output, "".join(lines))


def read_marks(qrels: PathLike) -> dict[str, dict[str, list[str]]]:
    """The good and bad shots of any qrels. Those that were pooled but not judged are neither."""
    return {
        topic: {
            "good": [shot for shot, (_, judgment) in judged.items() if judgment > 0],
            "bad": [shot for shot, (_, judgment) in judged.items() if judgment == 0],
        }
        for topic, judged in read_judgments(qrels)[0].items()
    }


def _record(video: Video) -> VideoRecord:
    return VideoRecord(video.id, Path(video.path) if video.has_file else None, video.info, len(video.shots))
