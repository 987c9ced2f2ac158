"""Small frozen records that cross packages. Times are seconds from the start of playback."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
"""RGB, (height, width, 3); a batch has one more axis in front."""

Floats = NDArray[np.float32]
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class View:
    """The shape in which a model wants an upright picture.

    `stretch` fills width x height whatever the aspect ratio. `crop` scales the picture until it covers
    that size times `zoom`, and keeps the centre. `inside` keeps the whole picture and its aspect ratio,
    as large as fits with the short side at most `height` and the long side at most `width`.
    """

    width: int
    height: int
    fit: Literal["stretch", "crop", "inside"] = "stretch"
    zoom: float = 1.0
    resample: Literal["bilinear", "bicubic"] = "bicubic"


@dataclass(frozen=True)
class Sampling:
    """Which frames of a video a pass sees. Each shot gives at least one.

    A shot is divided into parts of about `seconds`, and each gives its middle frame unless the picture
    has not changed. `every`, when set, takes every n-th frame instead, changed or not.
    """

    seconds: float = 2.0
    every: int | None = None


@dataclass(frozen=True)
class FrameRequest:
    """The frames that one pass needs."""

    sampling: Sampling
    view: View


@dataclass(frozen=True)
class MediaInfo:
    """What a library remembers of a file, so that it can be shown and exported while the drive is away."""

    duration: float | None = None
    width: int | None = None  # as displayed; None without a picture
    height: int | None = None
    frame_rate: Fraction | None = None
    timecode: str | None = None  # of the first frame, as the camera wrote it
    recorded: str | None = None  # ISO 8601
    audio: tuple[str, ...] = ()  # the channel layout of each track
