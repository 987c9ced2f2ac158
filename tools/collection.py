"""A collection of V3C's size, as a BigFile, whose vectors cluster as real ones do.

Each is a mixture of real frame vectors: shots of one video share a part, and frames of one shot most of it.
"""

import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
from timing import SHARED

import shotseek
from shotseek.store.snapshot import read_snapshot

SHOTS_A_VIDEO = 146  # as in V3C2


@cache
def real_vectors(library: Path | None) -> np.ndarray:
    """The first encoder's vectors in a library, or in a new one of the sample clips."""
    with tempfile.TemporaryDirectory() as folder:
        if library is None:
            library = shotseek.Library(folder).folder
            shotseek.Library(library).index(SHARED / "data" / "clips")
        snapshot = read_snapshot(library)
        rows = (snapshot.rows(next(iter(snapshot.passes)), video) for video in snapshot.videos)
        return np.concatenate([each["vector"] for each in rows if each]).astype(np.float32)


def videos(real: np.ndarray, shots: int, frames: int, encoder: int = 0) -> Iterator[np.ndarray]:
    """Unit vectors, (shots, frames, dimensions) for each video. Encoders share the content, not the noise."""
    mean = real.mean(axis=0)
    looks = real - mean
    content, own = np.random.default_rng(0), np.random.default_rng(encoder + 1)
    noise = own.standard_normal((50_000, real.shape[1]), np.float32) * looks.std(axis=0) * 0.25
    for first in range(0, shots, SHOTS_A_VIDEO):
        count = min(SHOTS_A_VIDEO, shots - first)
        shot = mean + 0.5 * looks[content.integers(len(looks))]
        shot = shot + (np.float32([0.6, 0.3]) @ looks[content.integers(len(looks), size=(count, 2))])
        frame = shot[:, None] + 0.4 * looks[own.integers(len(looks), size=(count, frames))]
        frame += noise[own.integers(len(noise), size=(count, frames))]
        yield frame / np.sqrt(np.einsum("sfd,sfd->sf", frame, frame))[..., None]


def shot_id(row: int) -> str:
    return f"shot{row // SHOTS_A_VIDEO + 1:05}_{row % SHOTS_A_VIDEO + 1}"


def write_bigfile(folder: Path, real: np.ndarray, shots: int, frames: int, encoder: int = 0) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "feature.bin").open("wb") as file:
        for video in videos(real, shots, frames, encoder):
            file.write(video.data)
    ids = (f"{shot_id(row)}_{frame}" for row in range(shots) for frame in range(frames))
    (folder / "id.txt").write_text(" ".join(ids))
    (folder / "shape.txt").write_text(f"{shots * frames} {real.shape[1]}")
    return folder
