"""Run passes over videos on this machine: decoders feed the models, and whole videos come out."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from shotseek.config import Settings
from shotseek.errors import ShotseekError
from shotseek.indexing.decoders import Decoders, Order, Piece
from shotseek.indexing.passes import Pass
from shotseek.indexing.text_index import with_text
from shotseek.machine import cores
from shotseek.media.decode import Decoded
from shotseek.media.master import Boundaries
from shotseek.models.model import choose_device
from shotseek.models.text_embedder import TextEmbedder
from shotseek.records import Output

_BACKLOG = 48  # frames or pieces of sound between the decoders and the models
_GPU_ENCODER_BACKLOG = 512  # their frames are small, and a GPU wants large batches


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


Step = tuple[dict[int, float], list[Result]]
"""The share that has been read of each job that has moved on, and the jobs that have ended."""

Embedders = Mapping[str, TextEmbedder]


def run_jobs(
    jobs: Sequence[Job],
    passes: Sequence[Pass],
    settings: Settings,
    advance: Callable[[float], None],
    embedders: Embedders | None = None,
) -> Generator[list[Result], None, None]:
    """Yield the videos that have been finished since the last time. `advance` is told of bytes read."""
    with closing(Pipeline(passes, settings, embedders)) as pipeline:
        pipeline.add(dict(enumerate(jobs)))
        yield from follow(jobs, pipeline.step, advance)


def follow(
    jobs: Sequence[Job], step: Callable[[], Step], advance: Callable[[float], None]
) -> Iterator[list[Result]]:
    """Take steps, here or on a cluster, until every job has ended."""
    read = [0.0] * len(jobs)
    remaining = len(jobs)
    while remaining:
        shares, results = step()
        for number, share in shares.items():
            advance(max(share - read[number], 0) * jobs[number].size)
            read[number] = max(share, read[number])
        remaining -= len(results)
        if results:
            yield results


class Pipeline:
    """One thread may add jobs while another takes steps. With `embedders`, evidence gets its vectors."""

    def __init__(self, passes: Sequence[Pass], settings: Settings, embedders: Embedders | None) -> None:
        self._passes, self._embedders = passes, embedders
        self._needs = {step.name: list(step.requests()) for step in passes}
        self._open: dict[int, tuple[Job, Order]] = {}
        device = choose_device(settings.device)
        # Later tiers wait for their models, not for frames, and need the GPU's memory.
        is_decode_bound = device != "cpu" and not passes[0].tier
        gpus = _plan_decoders(device, settings.decoders, is_decode_bound)
        backlog = _GPU_ENCODER_BACKLOG if is_decode_bound else _BACKLOG
        self._decoders = Decoders(gpus, backlog, settings.stall_seconds)
        self.width = len(gpus)  # how many files it reads at once

    def add(self, jobs: Mapping[int, Job]) -> None:
        for number, job in jobs.items():
            # Models that see alike share their frames.
            requests = list(dict.fromkeys(request for name in job.passes for request in self._needs[name]))
            self._open[number] = job, Order(job.path, job.size, job.shots, requests, job.thumbnails)
        self._decoders.add({number: self._open[number][1] for number in jobs})

    def step(self) -> Step:
        """Run the models on whatever has been decoded. Without anything, it returns after a moment."""
        batch = self._decoders.take()
        pieces = [(number, *self._open[number], each) for number, each in batch if isinstance(each, Piece)]
        for step in self._passes:
            wanted = [
                (number, place, piece)
                for number, job, order, piece in pieces
                if step.name in job.passes
                for place, need in enumerate(self._needs[step.name])
                if need == order.requests[piece.request]
            ]
            if wanted:
                step.take(wanted)
        shares = {number: each for number, each in batch if isinstance(each, float)}
        results = [self._finish(n, each) for n, each in batch if isinstance(each, Decoded | ShotseekError)]
        return shares | {result.job: 1.0 for result in results}, results

    def close(self) -> None:
        self._decoders.close()

    def _finish(self, number: int, outcome: Decoded | ShotseekError) -> Result:
        job, _ = self._open.pop(number)
        steps = [step for step in self._passes if step.name in job.passes]
        if isinstance(outcome, ShotseekError):
            for step in steps:
                step.drop(number)
            return Result(number, outcome, {})
        outputs = {step.name: step.finish(number, outcome.shots) for step in steps}
        return Result(number, outcome, with_text(outputs, self._embedders) if self._embedders else outputs)


def _plan_decoders(device: str, count: int, is_decode_bound: bool) -> list[int | None]:
    """The GPU of each decoder process, or None. The CPU's come first, as a few files can share its cores."""
    if device == "cpu":
        return [None] * (count or max(cores() // 2, 2))
    gpus: list[int] = []
    if is_decode_bound and device.startswith("cuda"):
        from shotseek.models.torch_runtime import room_for_decoders

        gpus = room_for_decoders(device)[: count // 2 if count else cores() * 3 // 4]
    on_cpu = count - len(gpus) if count else cores()
    return [*[None] * on_cpu, *gpus]
