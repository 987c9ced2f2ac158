"""Footage whose colour tells the second, and text that a page or a spreadsheet might obey."""

import numpy as np

from tests.videos import RATE, flat

COLOURS = {
    "red": (220, 20, 20),
    "green": (20, 170, 40),
    "blue": (20, 40, 220),
    "brown": (110, 60, 20),
    "orange": (250, 130, 10),
    "purple": (130, 20, 170),
    "white": (245, 245, 245),
}
MARKUP = '<img src=x onerror=alert(1)> "50% #1&?'
MARKUP_ID = MARKUP.replace(" ", "")
FORMULA = '=HYPERLINK("x") an <b>orange</b> wall.'


def wall(colour, seconds):
    """Bricks, since a flat picture counts as blank."""
    picture = flat(COLOURS[colour])
    picture[::20] = picture[:, ::40] = 0
    picture[1::20] = picture[:, 1::40] = 0
    return [picture] * (seconds * RATE)


def colour_of(pixels):
    typical = np.median(np.asarray(pixels).reshape(-1, 3), axis=0)
    return min(COLOURS, key=lambda name: np.abs(typical - COLOURS[name]).sum())
