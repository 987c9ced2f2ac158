"""Cameras reuse their file names, and their cards all mount at one place. Another card is not an edit."""

import re
from dataclasses import replace
from pathlib import Path

from shotseek.errors import MediaError
from shotseek.store.catalogue import Video

_CARD_FOLDER = re.compile(r"DCIM|AVCHD|M4ROOT|XDROOT|BPAV|CONTENTS|CLIPS?[0-9]*|PANA_GRP")
# C0001, MVI_0001, GX010001, A001C001_240501_R1AB
_COUNTED_NAME = re.compile(
    r"(?:(?:C|MVI_|IMG_|DSC[FN_]?|MA[HQ]|GOPR|G[HX]|DJI_|P)[0-9]{4,}|[A-Z][0-9]{3}_?C[0-9]{3})(?:_\w+)?"
)
_AWAY = "(another card)"


def is_another_recording(path: Path, video: Video) -> bool:
    """Whether a changed file is a camera's, and no longer the recording that the library has there."""
    from shotseek.media.source import open_source

    is_original = _COUNTED_NAME.fullmatch(path.stem) or any(map(_CARD_FOLDER.fullmatch, path.parent.parts))
    if not (is_original and len(video.shots)):
        return False
    try:
        with open_source(path) as source:
            now, before = source.info(None), video.info
    except MediaError:  # so it will fail, and the old rows stay
        return False
    if now.recorded or before.recorded:  # which tagging or trimming leaves alone
        return (now.recorded, now.timecode) != (before.recorded, before.timecode)
    return video.status == "ok"  # a partial one was most likely still being copied


def set_aside(video: Video) -> Video:
    """Under a path that leads nowhere it is offline, until its card is back and it counts as moved."""
    path = Path(video.path)
    return replace(video, path=str(path.parent / _AWAY / path.name))
