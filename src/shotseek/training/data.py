"""Match labels to videos, and split them for validation."""

import logging
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from shotseek.caching import digest
from shotseek.english import name_some
from shotseek.errors import UsageError
from shotseek.indexing.ids import named_id
from shotseek.runs.caption_reading import read_references
from shotseek.training.recipe import Job

Label = TypeVar("Label")

_MIN_VIDEOS = 2  # on each side: CIDEr and a ranking mean nothing for one

_log = logging.getLogger(__name__)


def read_captions(job: Job) -> dict[str, list[str]]:
    """The captions of each video that has any."""
    assert job.labels
    return match_labels(job, read_references(job.labels))


def match_labels(job: Job, labels: Mapping[str, Sequence[Label]]) -> dict[str, list[Label]]:
    """Keep the labels of the job's videos, by id. A label may give its video's id or its file name."""
    names: dict[str, list[str]] = {}
    for name, items in labels.items():
        ids = "".join(name.split()), named_id(name)
        if items and (video := next((each for each in ids if each in job.videos), None)):
            names.setdefault(video, []).append(name)
    matched = {
        video: [item for name in _own(found, job.videos[video]) for item in labels[name]]
        for video, found in names.items()
    }
    if not matched:
        raise UsageError(
            f"{job.labels} labels none of the videos. It names {name_some(labels, limit=3)}, and the videos "
            f"are {name_some(job.videos, limit=3)}. Give them those ids with --manifest."
        )
    if unlabelled := [video for video in job.videos if video not in matched]:
        _log.info("Left out, as %s has no label for them: %s.", job.labels, name_some(unlabelled))
    return dict(sorted(matched.items()))


def _own(names: Sequence[str], file: Path) -> Sequence[str]:
    """Of names such as train/1.mp4 and test/1.mp4, those that mean this file."""
    if len({Path(name).parent for name in names}) == 1:
        return names
    if own := [
        name for name in names if Path(name).parent == Path() or file.parent.match(str(Path(name).parent))
    ]:
        return own
    raise UsageError(f"The labels of {name_some(names, limit=3)} could each be for {file}. Use --manifest.")


def split_videos(videos: Collection[str], share: float) -> tuple[list[str], list[str]]:
    """The ids to train on, and those to validate on.

    No seed enters, so that a training that starts from another's result holds out the same videos.
    """
    if len(videos) < 2 * _MIN_VIDEOS:
        raise UsageError(
            f"Training needs {2 * _MIN_VIDEOS} usable videos or more, and has {len(videos)}. Add some."
        )
    order = sorted(videos, key=digest)
    count = min(max(round(share * len(order)), _MIN_VIDEOS), len(order) - _MIN_VIDEOS)
    return sorted(order[count:]), sorted(order[:count])
