"""Run passes over videos on this machine: decoders feed the models, and whole videos come out."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from shotseek.config import Settings
from shotseek.errors import ShotseekError
from shotseek.indexing.decoders import Order, decode_all
from shotseek.indexing.passes import Pass, sample_columns, stamp
from shotseek.machine import cores
from shotseek.media.decode import Decoded, Sample
from shotseek.media.master import Boundaries
from shotseek.records import FrameRequest
from shotseek.store.writer import Output

_CPU_BACKLOG = 48  # frames between the decoders and the models
_GPU_BACKLOG = 512


@dataclass(frozen=True)
class Job:
    """The passes, by name, that one file lacks."""

    path: Path
    size: int
    shots: Literal["detect", "whole"] | Boundaries
    passes: tuple[str, ...]
    thumbnails: bool


@dataclass(frozen=True)
class Result:
    job: int
    outcome: Decoded | ShotseekError
    outputs: dict[str, Output]


def run_jobs(
    jobs: Sequence[Job], passes: Sequence[Pass], settings: Settings, advance: Callable[[float], None]
) -> Iterator[list[Result]]:
    """Yield the videos that have been finished since the last time. `advance` is told of bytes read."""
    by_name = {step.name: step for step in passes}
    videos = [_Unfinished(job, [by_name[name] for name in job.passes]) for job in jobs]
    orders = [
        Order(video.job.path, video.job.size, video.job.shots, video.requests, video.job.thumbnails)
        for video in videos
    ]
    on_cpu = passes[0].model.device == "cpu"
    for batch in decode_all(
        orders,
        processes=settings.decoders or (max(cores() // 2, 2) if on_cpu else cores()),
        backlog=_CPU_BACKLOG if on_cpu else _GPU_BACKLOG,
        stall_seconds=settings.stall_seconds,
    ):
        samples = [(videos[number], message) for number, message in batch if isinstance(message, Sample)]
        for step in passes:
            wanted = [(video, sample) for video, sample in samples if video.wants(step, sample)]
            results = step.process([sample.pixels for _, sample in wanted]) if wanted else []
            for (video, sample), result in zip(wanted, results, strict=True):
                video.seen[step.name].append((sample.shot, sample.time, sample.start, result))
        finished = []
        for number, message in batch:
            if isinstance(message, float):
                advance(videos[number].reach(message))
            elif not isinstance(message, Sample):
                advance(videos[number].reach(1.0))
                finished.append(Result(number, message, videos[number].finish(message)))
        if finished:
            yield finished


class _Unfinished:
    """What has been computed of a video that is still being decoded."""

    def __init__(self, job: Job, passes: Sequence[Pass]) -> None:
        self.job = job
        self._passes = passes
        needs = {step.name: FrameRequest(step.sampling, step.model.card.view) for step in passes}
        self.requests = list(dict.fromkeys(needs.values()))  # models that see alike share their frames
        self._request_of = {name: self.requests.index(need) for name, need in needs.items()}
        self.seen: dict[str, list[tuple[int, float, float, Any]]] = defaultdict(list)
        self._share = 0.0

    def wants(self, step: Pass, sample: Sample) -> bool:
        return self._request_of.get(step.name) == sample.request

    def reach(self, share: float) -> float:
        """Note how much of the file has been read, and return the bytes gained."""
        gain = float(np.clip(share, self._share, 1)) - self._share
        self._share += gain
        return gain * self.job.size

    def finish(self, outcome: Decoded | ShotseekError) -> dict[str, Output]:
        outputs = {}
        for step in self._passes:
            seen = self.seen.pop(step.name, [])
            if isinstance(outcome, Decoded):
                rows: Any = {}
                if seen:
                    shots, times, starts, results = zip(*seen, strict=True)
                    rows = step.rows(sample_columns(shots, times, starts, outcome.shots[:, 1]), results)
                outputs[step.name] = Output(stamp(step), len(seen), rows)
        return outputs
