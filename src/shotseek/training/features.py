"""What a frozen model makes of videos' frames, computed once and kept on disk for every later training."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shotseek.caching import cache_folder, digest, trim
from shotseek.errors import MediaError
from shotseek.files import replacing
from shotseek.indexing.decoders import Order, decode_all
from shotseek.machine import cores
from shotseek.media.decode import Decoded, Sample
from shotseek.media.listing import fingerprint
from shotseek.records import FrameRequest, Pixels
from shotseek.store.cache import FEATURES
from shotseek.training.recipe import Job

_BACKLOG = 32  # frames between the decoders and the model
_IN_USE_SECONDS = 24 * 3600  # another training may still want what was read this lately


class Frames(NamedTuple):
    """One video's sampled frames, in time order."""

    times: NDArray[np.float64]
    values: NDArray[Any]  # (frames, ...), as the model's function gave them


class Features(Mapping[str, Frames]):
    """By video id. Each is read when it is asked for, so the set may be larger than memory."""

    def __init__(self, files: Mapping[str, Path]) -> None:
        self._files = files

    def __getitem__(self, video: str) -> Frames:
        os.utime(self._files[video])
        with np.load(self._files[video]) as arrays:
            return Frames(arrays["times"], arrays["values"])

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)


def frame_features(
    job: Job,
    videos: Iterable[str],
    request: FrameRequest,
    see: Callable[[Sequence[Pixels]], Iterable[NDArray[Any]]],
    model_stamp: str,
) -> Features:
    """Map `see`, which `model_stamp` stands for, over the frames of whole videos.

    A video that cannot be read, or has no picture, is left out and entered in `job.failed`.
    """
    root = cache_folder() / FEATURES
    shelf = root / digest(f"{model_stamp} {request} {job.settings.precision}")[:16]
    files = {}
    for video in videos:
        try:
            files[video] = shelf / f"{fingerprint(job.videos[video])}.npz"
            os.utime(files[video])
        except MediaError as error:
            job.failed[job.videos[video]] = str(error)
        except FileNotFoundError:
            continue
    if missing := [(job.videos[video], file) for video, file in files.items() if not file.exists()]:
        _compute(job, missing, request, see)
        trim(root.glob("*/*.npz"), job.settings.cache_gigabytes * 1e9, in_use_seconds=_IN_USE_SECONDS)
    return Features({video: file for video, file in files.items() if job.videos[video] not in job.failed})


def _compute(
    job: Job,
    missing: Sequence[tuple[Path, Path]],
    request: FrameRequest,
    see: Callable[[Sequence[Pixels]], Iterable[NDArray[Any]]],
) -> None:
    orders = [Order(path, path.stat().st_size, "whole", [request], thumbnails=False) for path, _ in missing]
    decoders = [None] * (job.settings.decoders or max(cores() // 2, 1))
    advance = partial(job.progress, "features", len(orders))
    seen: dict[int, list[tuple[float, NDArray[Any]]]] = defaultdict(list)
    for batch in decode_all(
        orders, gpus=decoders, backlog=_BACKLOG, stall_seconds=job.settings.stall_seconds
    ):
        if samples := [(number, message) for number, message in batch if isinstance(message, Sample)]:
            results = see([sample.pixels for _, sample in samples])
            for (number, sample), values in zip(samples, results, strict=True):
                seen[number].append((sample.time, values))
        for number, message in batch:
            if isinstance(message, Sample | float):
                continue
            (path, file), frames = missing[number], seen.pop(number, None)
            if not isinstance(message, Decoded):
                job.failed[path] = str(message)
            elif message.problem or not frames:  # its labels may be about what is lost
                job.failed[path] = message.problem or f"There is no picture in {path}."
            else:
                times, arrays = zip(*frames, strict=True)
                with replacing(file) as stream:
                    np.savez(stream, times=np.array(times), values=np.stack(arrays))
            advance(1)
