"""Footage with a planted pattern: its colour tells what is in it."""

import numpy as np

from tests.videos import SIZE, scene, write_video

COLOURS = {"dog": (220, 30, 30), "man": (30, 30, 220), "nothing": (30, 200, 30)}


def picture(thing, seed):
    return (0.8 * np.array(COLOURS[thing]) + 0.2 * scene(seed, SIZE)).astype(np.uint8)


def planted_video(path, things, seed):
    """Each of the things shows for two seconds."""
    pictures = [picture(thing, seed * 100 + place) for place, thing in enumerate(things) for _ in range(4)]
    return write_video(path, pictures, rate=2)
