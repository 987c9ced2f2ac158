"""Map HDR to the ordinary pictures on which models are trained. The curves are those of ITU-R BT.2100.

swscale can do this too, but takes seconds to set up for each size, and burns out real skies.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from shotseek.records import Floats, Pixels

PQ, HLG = 16, 18  # FFmpeg's numbers for the two transfer functions

_WHITE_NITS = 203  # of a sheet of paper, by ITU-R BT.2408
_KNEE = 0.6  # light above this share of white is compressed
_STRIP_PIXELS = 2**14  # so that the steps between stay in the processor's cache
_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)


def tone_map(rgb: NDArray[np.uint16], transfer: int) -> Pixels:
    """Turn 16-bit BT.2020 RGB with a PQ or HLG transfer function into 8-bit BT.709."""
    pixels = rgb.reshape(-1, 3)
    mapped = np.empty(pixels.shape, np.uint8)
    for first in range(0, len(pixels), _STRIP_PIXELS):
        strip = slice(first, first + _STRIP_PIXELS)
        mapped[strip, 0], mapped[strip, 1], mapped[strip, 2] = _map_channels(pixels[strip].T, transfer)
    return mapped.reshape(rgb.shape)


def _map_channels(codes: NDArray[np.uint16], transfer: int) -> Floats:
    """Both are (3, pixels)."""
    nits = _linear(transfer).take(codes)
    if transfer == HLG:
        nits *= 1000 * (_LUMINANCE @ nits) ** 0.2
    light = np.maximum(_TO_BT709 @ nits / _WHITE_NITS, 0)
    # One gain for all three channels, so that a bright sky keeps its colour.
    peak = light.max(axis=0, initial=_KNEE)
    excess = peak - _KNEE
    light *= (_KNEE + excess / (1 + excess / (1 - _KNEE))) / peak
    return np.rint(255 * light ** (1 / 2.4))


@cache
def _linear(transfer: int) -> Floats:
    """The light of each 16-bit code: in nits for PQ, and as a share of the scene's brightest for HLG."""
    signal = np.linspace(0, 1, 2**16, dtype=np.float32)
    if transfer == HLG:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        return np.where(signal <= 0.5, signal**2 / 3, bright)
    power = signal ** (1 / 78.84375)
    ratio = np.divide(np.maximum(power - 0.8359375, 0), 18.8515625 - 18.6875 * power)
    return 10_000 * np.power(ratio, 1 / 0.1593017578)
