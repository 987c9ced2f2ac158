"""Decode on an NVIDIA GPU, but only what comes out exactly as it does on the CPU."""

from functools import cache

import av
from av.codec.hwaccel import HWAccel

_EXACT_CODECS = frozenset({"h264", "hevc"})


def accelerator(gpu: int) -> HWAccel:
    """Return what makes `av.open` decode on this GPU."""
    _hold_context(gpu)
    return _settings(gpu)


def is_exact(raw: av.VideoFrame, codec: str, stated_size: tuple[int, int]) -> bool:
    """Tell whether a frame from a GPU is known to equal the CPU's."""
    return (
        codec in _EXACT_CODECS
        and raw.format.name == "nv12"  # 8-bit 4:2:0
        and (raw.width, raw.height) == stated_size  # a GPU does not crop at the top or left
        and not raw.interlaced_frame
        and not raw.is_corrupt
    )


def _settings(gpu: int) -> HWAccel:
    return HWAccel("cuda", str(gpu), options={"primary_ctx": "1"})


@cache
def _hold_context(gpu: int) -> av.CodecContext:
    """A CUDA context is slow to make and ends with its last user, so this one outlives every file."""
    return av.CodecContext.create("h264", "r", hwaccel=_settings(gpu))
