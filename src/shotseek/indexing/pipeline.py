"""Run passes over videos on this machine: decoders feed the models, and whole videos come out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from shotseek.config import Settings
from shotseek.errors import ShotseekError
from shotseek.indexing.decoders import Order, Piece, decode_all
from shotseek.indexing.passes import Pass
from shotseek.machine import cores
from shotseek.media.decode import Decoded
from shotseek.media.master import Boundaries
from shotseek.models.model import choose_device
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


def run_jobs(
    jobs: Sequence[Job], passes: Sequence[Pass], settings: Settings, advance: Callable[[float], None]
) -> Iterator[list[Result]]:
    """Yield the videos that have been finished since the last time. `advance` is told of bytes read."""
    needs = {step.name: list(step.requests()) for step in passes}
    orders = []
    for job in jobs:
        # Models that see alike share their frames.
        requests = list(dict.fromkeys(request for name in job.passes for request in needs[name]))
        orders.append(Order(job.path, job.size, job.shots, requests, job.thumbnails))
    shares = [0.0] * len(jobs)
    device = choose_device(settings.device)
    # Later tiers wait for their models, not for frames, and need the GPU's memory.
    is_decode_bound = device != "cpu" and not passes[0].tier
    for batch in decode_all(
        orders,
        gpus=_plan_decoders(device, settings.decoders, is_decode_bound),
        backlog=_GPU_ENCODER_BACKLOG if is_decode_bound else _BACKLOG,
        stall_seconds=settings.stall_seconds,
    ):
        pieces = [(number, message) for number, message in batch if isinstance(message, Piece)]
        for step in passes:
            wanted = [
                (number, place, piece)
                for number, piece in pieces
                if step.name in jobs[number].passes
                for place, need in enumerate(needs[step.name])
                if need == orders[number].requests[piece.request]
            ]
            if wanted:
                step.take(wanted)
        finished = []
        for number, message in batch:
            if isinstance(message, Piece):
                continue
            share = max(message if isinstance(message, float) else 1.0, shares[number])
            advance((share - shares[number]) * jobs[number].size)
            shares[number] = share
            if not isinstance(message, float):
                steps = [step for step in passes if step.name in jobs[number].passes]
                finished.append(Result(number, message, _finish(number, message, steps)))
        if finished:
            yield finished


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


def _finish(number: int, outcome: Decoded | ShotseekError, steps: Sequence[Pass]) -> dict[str, Output]:
    if isinstance(outcome, Decoded):
        return {step.name: step.finish(number, outcome.shots) for step in steps}
    for step in steps:
        step.drop(number)
    return {}
