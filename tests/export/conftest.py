from fractions import Fraction

import numpy as np
import pytest
from PIL import Image

from shotseek import Library
from tests.numbered import numbered
from tests.sounds import tone, write_tracks
from tests.videos import scene, write_video

CAMERAS = {
    "film": (Fraction(24000, 1001), "14:09:42:00"),
    "pal": (25, "10:00:00:00"),
    "drop": (Fraction(30000, 1001), "00:59:59;00"),
    "nondrop": (Fraction(30000, 1001), "02:00:59:00"),
    "slow": (15, None),
}


@pytest.fixture(scope="package")
def footage(tiny_models, tmp_path_factory):
    """A library in which each camera's shots are frames 0 to 19, 20 to 66, and 67 to 89."""
    folder = tmp_path_factory.mktemp("footage")
    for name, (rate, timecode) in CAMERAS.items():
        tags = {"timecode": timecode} if timecode else {}
        write_video(
            folder / f"{name}.mov", numbered(90), rate=rate, metadata=tags, sound_seconds=4 * (name == "pal")
        )
        (folder / f"{name}.csv").write_text("0,19\n20,66\n67,89\n")
    write_video(folder / "=a&<b>\n é.mov", numbered(10))
    write_tracks(folder / "sound.wav", np.stack([tone(2)] * 2, 1))
    Image.fromarray(scene(0)).save(folder / "still.jpg")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHOTSEEK_CACHE", str(tiny_models[0] / "cache"))
        library = Library(folder / "library", encoders=[tiny_models[1]], device="cpu")
        library.index([folder / f"{name}.mov" for name in CAMERAS], shots=folder)
        library.index([folder / name for name in ("=a&<b>\n é.mov", "sound.wav", "still.jpg")], shots="whole")
        yield library
