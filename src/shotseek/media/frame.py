"""A decoded frame, and the pictures made from it. Each is scaled straight from YUV, and only on demand."""

from collections import defaultdict
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from shotseek.media import hdr
from shotseek.media.pictures import crop, scaled_size
from shotseek.records import Floats, Pixels, View

BLANK_CONTRAST = 20  # of 255

BT709, _UNTAGGED, _BT601 = 1, 2, 6  # FFmpeg's numbers for colour matrices
# swscale refuses "reserved", which careless encoders write, and the constant-luminance kind of BT.2020.
_NEAREST_MATRIX = {3: _UNTAGGED, 10: 9}
_HD_WIDTH = 1280


class Scaler:
    """swscale, with a context kept for each kind of output, as making one costs more than using it."""

    def __init__(self) -> None:
        self._contexts: defaultdict[object, VideoReformatter] = defaultdict(VideoReformatter)

    def scale(self, raw: av.VideoFrame, size: tuple[int, int], layout: str, method: str) -> av.VideoFrame:
        if raw.format.name == "nv12" and size == (raw.width, raw.height):
            # With nothing to scale, swscale would treat the colour of a GPU's layout differently.
            raw = raw.reformat(format="yuv420p", threads=1)
        context = self._contexts[size, layout, method]
        return context.reformat(raw, *size, layout, interpolation=method, threads=1)


@dataclass(eq=False)
class Frame:
    """A frame as the decoder gave it, with its place in the video."""

    raw: av.VideoFrame
    time: float
    end: float
    cut_time: (
        float  # the best guess for a cut just before this frame; earlier than `time` after skipped frames
    )
    number: int  # among the frames decoded
    pixel_aspect: float
    scaler: Scaler = field(repr=False)

    def __post_init__(self) -> None:
        self.raw.colorspace = _NEAREST_MATRIX.get(self.raw.colorspace, self.raw.colorspace)

    @property
    def matrix(self) -> int:
        """Players take untagged HD for BT.709, where swscale would take it for BT.601."""
        if self.raw.colorspace != _UNTAGGED:
            return self.raw.colorspace
        return BT709 if max(self.raw.width, self.raw.height) >= _HD_WIDTH else _BT601

    @property
    def is_hdr(self) -> bool:
        return self.raw.color_trc in (hdr.PQ, hdr.HLG)

    @property
    def display_size(self) -> tuple[float, float]:
        width, height = self.raw.width * self.pixel_aspect, self.raw.height
        return (height, width) if self._orientation[0] else (width, height)

    def pixels(self, view: View) -> Pixels:
        """Return the picture as a player shows it, in the shape of `view`."""
        transposed, down, across = self._orientation
        width, height = scaled_size(*self.display_size, view)
        size = (height, width) if transposed else (width, height)
        raw = _one_field(self.raw) if self.raw.interlaced_frame else self.raw
        if self.matrix == BT709:
            raw.colorspace = BT709
        scaled = self.scaler.scale(raw, size, "rgb48le" if self.is_hdr else "rgb24", view.resample.upper())
        rgb: NDArray[Any] = scaled.to_ndarray()
        if self.is_hdr:
            rgb = hdr.tone_map(rgb, raw.color_trc)
        return crop((rgb.swapaxes(0, 1) if transposed else rgb)[::down, ::across], view)

    @cached_property
    def sketch(self) -> Floats:
        """18x32 RGB, for finding cuts. Every frame needs one, so it reads only 16 pixels for each cell."""
        points = self.scaler.scale(self.raw, (128, 72), "yuv444p", "POINT")
        return self.scaler.scale(points, (32, 18), "rgb24", "AREA").to_ndarray().astype(np.float32)

    @cached_property
    def cells(self) -> NDArray[np.int16]:
        """54x96 RGB. A cell averages all its pixels, which removes sensor noise and keeps small objects."""
        return self.scaler.scale(self.raw, (96, 54), "rgb24", "AREA").to_ndarray().astype(np.int16)

    @cached_property
    def is_blank(self) -> bool:
        """Whether the picture is all black, all white or one grey."""
        return bool(np.ptp(self.cells) < BLANK_CONTRAST)

    @cached_property
    def _orientation(self) -> tuple[bool, int, int]:
        """Whether to swap the axes, and then the step along each. `raw.rotation` would miss mirrors."""
        matrix = self.raw.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return False, 1, 1
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        transposed = abs(b) > abs(a)
        down, across = (b, c) if transposed else (d, a)
        return transposed, -1 if down < 0 else 1, -1 if across < 0 else 1


def _one_field(raw: av.VideoFrame) -> av.VideoFrame:
    """Keep every other line of an interlaced frame, as swscale would keep the combing."""
    graph = av.filter.Graph()
    graph.threads = 1
    source = graph.add_buffer(width=raw.width, height=raw.height, format=raw.format, time_base=Fraction(1))
    graph.link_nodes(source, graph.add("field"), graph.add("buffersink")).configure()
    graph.vpush(raw)
    return graph.vpull()
