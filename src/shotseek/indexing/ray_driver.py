"""Ray's driver process: it keeps a worker on each GPU or node, deals out jobs, and passes on the results."""

import logging
import math
import os
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from shotseek.children import join_parent
from shotseek.errors import ShotseekError
from shotseek.indexing.cluster import LOCAL, ClusterError, Tier
from shotseek.indexing.pipeline import Job, Result, Step
from shotseek.indexing.ray_worker import Worker
from shotseek.machine import CORES_VARIABLE, cores

_MAX_CORES = 16  # one process cannot keep more busy
_LOOK_SECONDS = 1.0  # between looks for new nodes
_PATIENCE_SECONDS = 30  # before saying that no worker has started
_MAX_LOSSES = 3  # a job's last try is alone on its worker, so that it takes no other with it


@dataclass(frozen=True)
class _Place:
    """A share of a node."""

    node: str
    number: int
    cores: int
    gpus: int


@dataclass
class _Hand:
    """A worker, the call to it that is in flight, and the jobs that it holds."""

    actor: Any
    call: Any
    jobs: set[int] = field(default_factory=set)
    has_answered: bool = False


def places(nodes: Sequence[Mapping[str, Any]], device: str) -> Iterator[_Place]:
    """One worker for each GPU, with its part of the cores, or else one for each `_MAX_CORES`."""
    for node in nodes:
        cpus = int(node["Resources"].get("CPU", 0)) if node["Alive"] else 0
        gpus = 0 if device == "cpu" else int(node["Resources"].get("GPU", 0))
        if cpus and (gpus or not device.startswith("cuda")):
            count = min(gpus, cpus) or math.ceil(cpus / _MAX_CORES)
            yield from (_Place(node["NodeID"], n, cpus // count, min(gpus, 1)) for n in range(count))


class _Dealer:
    def __init__(
        self, jobs: Sequence[Job], tier: Tier, environment: Mapping[str, str], say: Callable[[str], None]
    ) -> None:
        self._jobs, self._tier, self._environment, self._say = jobs, tier, environment, say
        self._waiting = deque(range(len(jobs)))
        self._hands: dict[_Place, _Hand] = {}
        self._losses: Counter[int] = Counter()
        self._false_starts: Counter[_Place] = Counter()
        self._remote = ray.remote(Worker)
        self._looked = -math.inf
        self._heard = time.monotonic()
        self.remaining = len(jobs)

    def step(self) -> Step:
        self._hire()
        calls = {hand.call: place for place, hand in self._hands.items()}
        if not calls:
            time.sleep(_LOOK_SECONDS)
        ray.wait(list(calls), timeout=_LOOK_SECONDS)
        shares: dict[int, float] = {}
        results: list[Result] = []
        for call in ray.wait(list(calls), num_returns=len(calls), timeout=0)[0]:
            read, ended = self._hear(calls[call])
            shares |= read
            results += ended
        self.remaining -= len(results)
        if time.monotonic() - self._heard > _PATIENCE_SECONDS:
            self._heard = math.inf
            self._say("Waiting for Ray workers. `ray status` shows what the cluster has free.")
        return shares, results

    def _hire(self) -> None:
        """Start a worker wherever one has been lost, or a node has joined."""
        if time.monotonic() - self._looked < _LOOK_SECONDS:
            return
        self._looked = time.monotonic()
        for place in places(ray.nodes(), self._tier.settings.device):
            if place not in self._hands:
                actor = self._remote.options(
                    num_cpus=place.cores,
                    num_gpus=place.gpus,
                    scheduling_strategy=NodeAffinitySchedulingStrategy(place.node, soft=False),
                ).remote(self._tier, {**self._environment, CORES_VARIABLE: str(place.cores)})
                self._hands[place] = _Hand(actor, actor.exchange.remote({}))

    def _hear(self, place: _Place) -> Step:
        hand = self._hands[place]
        try:
            (shares, results), width = ray.get(hand.call)
        except RayTaskError as error:
            raise error.cause from None
        except RayError as error:
            return self._lose(place, error)
        hand.has_answered, self._heard = True, time.monotonic()
        hand.jobs -= {result.job for result in results}
        hand.call = hand.actor.exchange.remote(self._deal(hand, width))
        return shares, results

    def _deal(self, hand: _Hand, width: int) -> dict[int, Job]:
        """Enough that no decoder waits for a commit, but no more than a fair share of what is left."""
        dealt = {}
        while self._waiting and len(hand.jobs) < min(2 * width, self.remaining / len(self._hands)):
            if hand.jobs and any(self._losses[n] == _MAX_LOSSES - 1 for n in (*hand.jobs, self._waiting[0])):
                break
            number = self._waiting.popleft()
            hand.jobs.add(number)
            dealt[number] = self._jobs[number]
        return dealt

    def _lose(self, place: _Place, error: Exception) -> Step:
        hand = self._hands.pop(place)
        self._false_starts[place] = 0 if hand.has_answered else self._false_starts[place] + 1
        if self._false_starts[place] == _MAX_LOSSES:
            raise ClusterError(
                f"A Ray worker cannot start: {_last_line(error)} Each node needs this version of shotseek."
            )
        if hand.jobs:
            self._say("A Ray worker was lost. Its unfinished videos are being done again.")
        self._losses.update(hand.jobs)
        failed = [number for number in hand.jobs if self._losses[number] == _MAX_LOSSES]
        self._waiting.extendleft(sorted(hand.jobs.difference(failed), reverse=True))
        problem = "{} ended {} Ray workers in turn. They may have run out of memory."
        return dict.fromkeys(failed, 1.0), [
            Result(n, ClusterError(problem.format(self._jobs[n].path, _MAX_LOSSES)), {}) for n in failed
        ]


def _last_line(error: Exception) -> str:
    return (str(error).strip() or repr(error)).splitlines()[-1].rstrip(".") + "."


def _connect(address: str) -> None:
    # Where Ray finds a TPU, it asks a metadata service about it.
    own = {"num_cpus": cores(), "resources": {"TPU": 0}, "include_dashboard": False}
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **own if address == LOCAL else {})
    except Exception as error:
        advice = "" if address == LOCAL else " The command must run on one of the cluster's nodes."
        raise ClusterError(f"Cannot use Ray at {address}: {_last_line(error)}{advice}") from None


def main() -> None:
    receive, send = join_parent()
    for stream in (1, 2):  # what Ray prints is in its own logs too
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    address, jobs, tier, environment = receive()
    try:
        _connect(address)
        dealer = _Dealer(jobs, tier, environment, send)
        while dealer.remaining:
            send(dealer.step())
    except Exception as error:
        send(error if isinstance(error, ShotseekError) else ClusterError(f"On Ray: {_last_line(error)}"))
    receive()  # until the parent ends this process, and so its workers


if __name__ == "__main__":
    main()
