"""The pass that gives each shot a caption."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shotseek.caching import digest
from shotseek.config import Settings
from shotseek.indexing.passes import Pass
from shotseek.media.decode import Sample
from shotseek.models.checkpoint import Checkpoint
from shotseek.records import Evidence, FrameRequest, Output, PassInfo
from shotseek.vtt.captioner import Captioner, Description


class CaptionPass(Pass):
    """A shot is captioned once it has all its frames, so only the last shot of a video holds pixels."""

    name = "captions"
    tier = 3
    writes_text = True

    def __init__(self, settings: Settings, pin: Callable[[str], Checkpoint]) -> None:
        self.captioner = Captioner(settings, pin)
        self.checkpoint, *others = self.captioner.checkpoints
        self.stamp = settings.caption_method + (f" with {digest(repr(others))[:12]}" if others else "")
        if probe := self.captioner.probe:
            self.stamp += f" on the frames of {probe.revision[:12]}"
        self._open: dict[int, list[tuple[int, Sample]]] = defaultdict(list)
        self._done: dict[int, list[tuple[int, float, Description | None]]] = defaultdict(list)

    def describe(self) -> PassInfo:
        self.captioner.load()
        card = self.captioner.proposers[0].card
        return PassInfo(self.name, "captions", self.checkpoint.spec, self.checkpoint.revision, card.to_json())

    def requests(self) -> Sequence[FrameRequest]:
        return self.captioner.requests()

    @cached_property
    def _frames_a_shot(self) -> int:
        return sum(len(request.sampling.positions) for request in self.requests())

    def take(self, batch: Sequence[tuple[int, int, Any]]) -> None:
        whole = []
        for video, place, sample in batch:
            self._open[video].append((place, sample))
            if len(self._open[video]) == self._frames_a_shot:
                whole.append((video, self.captioner.choose(self._by_request(self._open.pop(video)))))
        frames = [[[sample.pixels for sample in samples] for samples in shot] for _, shot in whole]
        for (video, (samples, *_)), description in zip(whole, self.captioner.describe(frames), strict=True):
            middle = samples[len(samples) // 2]
            self._done[video].append((middle.shot, middle.time, description))

    def finish(self, video: int, shots: NDArray[np.float64]) -> Output:
        done = self._done.pop(video, [])
        evidence = [
            Evidence(shot, time, float(shots[shot, 0]), float(shots[shot, 1]), said.text, said.confidence)
            for shot, time, said in done
            if said
        ]
        return Output(self.stamp, len(done) * self._frames_a_shot, evidence=evidence)

    def drop(self, video: int) -> None:
        self._open.pop(video, None)
        self._done.pop(video, None)

    @staticmethod
    def _by_request(samples: Sequence[tuple[int, Sample]]) -> list[list[Sample]]:
        places = sorted({place for place, _ in samples})
        return [[sample for place, sample in samples if place == wanted] for wanted in places]
