"""Decide how each video is divided into shots. Shot ids must never quietly come to mean other pictures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from shotseek.caching import digest
from shotseek.errors import ShotseekError, UsageError
from shotseek.indexing.survey import Found
from shotseek.media.master import Boundaries, find_master_file, read_master_shots
from shotseek.store.catalogue import IMPORTED


@dataclass(frozen=True)
class Cutting:
    setting: str  # "detect", "whole", or a folder of master shot files
    shots: Literal["detect", "whole"] | Boundaries
    identity: str  # the same for the same master shots, wherever their file lies


def is_master(setting: str) -> bool:
    return setting not in ("detect", "whole")


def cutting_of(setting: str, video_id: str, path: Path) -> Cutting:
    if not is_master(setting):
        return Cutting(setting, "detect" if setting == "detect" else "whole", setting)
    boundaries = read_master_shots(find_master_file(Path(setting), video_id, path))
    return Cutting(setting, boundaries, digest(repr(boundaries)))


def plan_cuttings(found: Sequence[Found], setting: str, *, named: bool, reindex: bool) -> dict[str, Cutting]:
    """How to cut each video that needs its shots made: in its own way, unless the user has `named` one."""
    cuttings = {}
    for item in found:
        video = item.video
        imported = video.cutting == IMPORTED
        own = setting if named or imported or not video.cutting else video.recut or video.cutting
        if not len(video.shots):
            item.video = replace(video, cutting=own)
        needed = reindex or video.recut or item.changed or imported or not len(video.shots)
        if item.problem or not (needed or named):
            continue
        if imported and not (is_master(own) or (own == "whole" and len(video.shots) == 1)):
            raise UsageError(
                f"Shots of {video.id} were imported, so {item.path} must be cut as they were. Give its "
                "master shots with --shots DIR, --shots whole for one shot, or another id with --manifest."
            )
        try:
            cutting = cutting_of(own, video.id, item.path)
        except ShotseekError as error:
            item.problem = str(error)
            continue
        if imported and isinstance(cutting.shots, Boundaries) and len(cutting.shots.spans) < len(video.shots):
            item.problem = f"The master shots of {item.path} are fewer than the shots imported under its id."
        elif needed:
            cuttings[video.id] = cutting
            if len(video.shots) and not imported and (reindex or own != (video.recut or video.cutting)):
                item.video = video.to_be_recut(own)
        elif cutting.identity != video.cut_identity:
            raise UsageError(
                f"{item.path} is already indexed with other shots ({video.cutting}). New boundaries "
                "would make its shot ids mean other pictures: add --reindex if you want that."
            )
    return cuttings
