"""Small frozen records that cross packages. Times are seconds from the start of playback."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
"""RGB, (height, width, 3); a batch has one more axis in front."""

Floats = NDArray[np.float32]
Indices = NDArray[np.intp]

Unit = Literal["shot", "video"]
"""What a search ranks."""

FusionMethod = Literal["minmax", "rrf"]
"""How sources are put on one scale: by their range, or by reciprocal rank."""

Expand = Literal["text", "image", "feedback"]
"""What a query is expanded by: paraphrases, generated pictures, or the library's own best frames."""

Pooling = Literal["weighted", "best", "mean"]
"""How the frames of a shot or a video make one score."""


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
    has not changed. `every`, when set, takes every n-th frame instead, changed or not. `positions`, when
    set, takes exactly one frame at each of these rising shares of the shot's length.
    """

    seconds: float = 2.0
    every: int | None = None
    positions: tuple[float, ...] = ()


@dataclass(frozen=True)
class FrameRequest:
    """The frames that one pass needs."""

    sampling: Sampling
    view: View


@dataclass(frozen=True)
class SoundRequest:
    """The sound that one pass needs, at `rate` samples a second."""

    rate: int


Request = FrameRequest | SoundRequest


@dataclass(frozen=True)
class Sound:
    """Up to half a minute of one track for one request, as mono samples that begin at `start`."""

    request: int
    track: int
    start: float
    samples: Floats = field(repr=False)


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
    picture_start: float = 0.0  # when the first frame shows, which is later than 0 if the sound leads


@dataclass(frozen=True)
class Detection:
    """One object in one frame."""

    label: int  # its place in the model's labels
    score: float
    box: tuple[float, float, float, float]  # left, top, right, bottom, as shares of the frame


Rows = Mapping[str, NDArray[Any]]
"""What a pass makes of one video: named columns of one length, in the order of the shots.

Every pass gives `shot` (from 0), `time`, and the `start` and `end` of the stretch that the frame stands for.
Unknown times are NaN.
"""


@dataclass(frozen=True)
class Evidence:
    """Words about a stretch of one shot: what is said, seen or heard there.

    A sentence that is spoken across cuts is evidence in each of those shots. `text`, `start` and `end` are
    then the whole sentence's, and `words` has those of this shot, with the time at which each begins.
    """

    shot: int
    time: float
    start: float
    end: float
    text: str
    confidence: float
    words: tuple[tuple[str, float], ...] = ()


@dataclass(frozen=True)
class Output:
    """One pass's result for one video. `frames` counts what the pass looked at."""

    stamp: str
    frames: int
    rows: Rows = field(default_factory=dict)
    evidence: Sequence[Evidence] = ()  # in the order of the shots


@dataclass(frozen=True)
class PassInfo:
    """What made a pass's rows. `name` is also the name of the source that searches them."""

    name: str
    kind: Literal["vectors", "objects", "speech", "sounds", "captions", "text"]
    spec: str
    revision: str
    card: str  # the model's preprocessing and outputs, as JSON
    imported: bool = False


def text_name(name: str) -> str:
    """The name under which a pass's evidence, and the vectors of its sentences, are stored."""
    return f"{name}:text"


@dataclass(frozen=True)
class Shot:
    """`start` and `end` are None for imported shots that came without times."""

    shot_id: str
    video_id: str
    start: float | None
    end: float | None
    thumbnail: Path | None


@dataclass(frozen=True)
class Hit:
    """One shot or video in a ranking.

    `time` is that of the best frame, which stands for `match_start` to `match_end`: in a long shot these
    are the matching seconds. `sources` holds what each source added to `score`, and `raw` what each gave
    before scaling, such as an encoder's cosine.
    """

    rank: int
    shot_id: str
    video_id: str
    path: Path | None
    start: float | None
    end: float | None
    time: float | None
    match_start: float | None
    match_end: float | None
    score: float
    sources: dict[str, float]
    raw: dict[str, float]
    text: str | None  # the speech, caption or sound that matched
    later_times: tuple[float, ...]  # at which a quoted phrase is spoken again in this shot or video
    then_shot_id: str | None = None  # where the part that follows is
    then_time: float | None = None
    duplicates: tuple[str, ...] = ()  # the shots that were folded into this one


@dataclass(frozen=True)
class FileReport:
    """How indexing left one file. `frames` counts the samples of the library's first encoder."""

    path: Path
    video_id: str
    status: Literal["ok", "partial", "failed"]
    duration: float | None
    shots: int
    frames: int
    problem: str | None
    changed: bool  # False where the library already held everything


@dataclass(frozen=True)
class IndexReport:
    files: tuple[FileReport, ...]
    passed_over: int  # files and folders that are not footage


@dataclass(frozen=True)
class ImportReport:
    sources: tuple[str, ...]
    videos: int
    shots: int
    frames: int
    skipped: tuple[str, ...]  # a sentence for each unusable vector or picture


@dataclass(frozen=True)
class SourceStatus:
    name: str
    spec: str
    revision: str
    videos: int
    frames: int
    unfinished: int  # videos that still wait for it


@dataclass(frozen=True)
class Status:
    """What a library holds. `problems` gives the cause for each partial or failed file."""

    videos: int
    shots: int
    seconds: float
    pending: int
    offline: int  # videos whose file is not there now
    folders: dict[str, int]
    sources: tuple[SourceStatus, ...]
    problems: dict[str, str]
    settings: dict[str, Any]


Progress = Callable[[str, float, float], None]
"""Called with a stage's name, all the work that it has, and the work done since the last call."""


def unit(vectors: Floats) -> Floats:
    """Vectors as they cross packages: of length 1 along the last axis. Zeros stay zeros."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-6)


def known(seconds: float) -> float | None:
    """A stored time as users see it: to the microsecond, or None where it is not known."""
    return None if math.isnan(seconds) else round(float(seconds), 6)
