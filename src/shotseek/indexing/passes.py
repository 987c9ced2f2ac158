"""Passes: each turns one video into rows, and never touches the store."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shotseek.english import counted, listed
from shotseek.models.checkpoint import Checkpoint
from shotseek.models.detector import Detector
from shotseek.models.encoder import Encoder
from shotseek.records import (
    Detection,
    Evidence,
    Floats,
    FrameRequest,
    Output,
    PassInfo,
    Pixels,
    Request,
    Rows,
    Sampling,
)
from shotseek.store.vectors import vector_columns

_SURE = 0.9  # of a detection that is put into words


class Pass(ABC):
    """Several videos are decoded at once, so a pass keeps what it has of each under that video's number."""

    name: str
    tier: int
    """A tier's passes share one decode, and finish for every video before the next tier starts."""
    checkpoint: Checkpoint
    stamp: str
    """The settings that shape the rows. Rows with another stamp are made again."""
    writes_text = False
    """Whether its outputs carry evidence for the text index."""

    @abstractmethod
    def describe(self) -> PassInfo:
        """What the library remembers. This is where a model that cannot be loaded must fail."""

    @abstractmethod
    def requests(self) -> Sequence[Request]:
        """The frames, or else the sound, that it needs. Asking should not load a model."""

    @abstractmethod
    def take(self, batch: Sequence[tuple[int, int, Any]]) -> None:
        """Work on what has been decoded: (video, place in `requests`, `Sample` or `Sound`), in time order."""

    @abstractmethod
    def finish(self, video: int, shots: NDArray[np.float64]) -> Output:
        """The rows of a video that has ended, given the start and end of its shots."""

    @abstractmethod
    def drop(self, video: int) -> None:
        """Forget a video that has failed."""


class FramePass(Pass):
    """A pass that has one result for each sampled frame."""

    def __init__(self, name: str, model: Encoder | Detector, sampling: Sampling) -> None:
        self.name, self.checkpoint, self.model, self._sampling = name, model.checkpoint, model, sampling
        self.stamp = f"every {sampling.every} frames" if sampling.every else f"every {sampling.seconds:g} s"
        self._seen: dict[int, list[tuple[int, float, float, Any]]] = defaultdict(list)

    @abstractmethod
    def process(self, pictures: Sequence[Pixels]) -> Sequence[Any]:
        """One result for each picture."""

    @abstractmethod
    def output(self, samples: Rows, results: Sequence[Any]) -> Output:
        """One video's output, from where its samples are and the result for each."""

    def describe(self) -> PassInfo:
        kind: Any = "vectors" if isinstance(self.model, Encoder) else "objects"
        return PassInfo(
            self.name, kind, self.checkpoint.spec, self.checkpoint.revision, self.model.card.to_json()
        )

    def requests(self) -> Sequence[FrameRequest]:
        return [FrameRequest(self._sampling, self.model.card.view)]

    def take(self, batch: Sequence[tuple[int, int, Any]]) -> None:
        results = self.process([sample.pixels for *_, sample in batch])
        for (video, _, sample), result in zip(batch, results, strict=True):
            self._seen[video].append((sample.shot, sample.time, sample.start, result))

    def finish(self, video: int, shots: NDArray[np.float64]) -> Output:
        if not (seen := self._seen.pop(video, None)):
            return Output(self.stamp, 0)
        numbers, times, starts, results = zip(*seen, strict=True)
        return self.output(sample_columns(numbers, times, starts, shots[:, 1]), results)

    def drop(self, video: int) -> None:
        self._seen.pop(video, None)


class EncoderPass(FramePass):
    tier = 0
    model: Encoder

    def process(self, pictures: Sequence[Pixels]) -> Sequence[Floats]:
        return list(self.model.embed_images(pictures))

    def output(self, samples: Rows, results: Sequence[Floats]) -> Output:
        samples = _repeated(samples, results)
        return Output(
            self.stamp, len(results), {**samples, **vector_columns(np.concatenate(results), samples["shot"])}
        )


class ObjectPass(FramePass):
    tier = 1
    writes_text = True
    model: Detector

    def process(self, pictures: Sequence[Pixels]) -> Sequence[list[Detection]]:
        return self.model.detect(pictures)

    def output(self, samples: Rows, results: Sequence[list[Detection]]) -> Output:
        found = [detection for detections in results for detection in detections]
        rows = {
            **_repeated({**samples, "frame": np.arange(len(results), dtype=np.int32)}, results),
            "label": np.array([detection.label for detection in found], np.int32),
            "score": np.array([detection.score for detection in found], np.float32),
            "box": np.array([detection.box for detection in found], np.float32).reshape(-1, 4),
        }
        columns = (samples[name].tolist() for name in ("shot", "time", "start", "end"))
        evidence = [
            Evidence(shot, time, start, end, sentence, detections[0].score)
            for shot, time, start, end, detections in zip(*columns, results, strict=True)
            if (sentence := self._sentence(detections))
        ]
        return Output(self.stamp, len(results), rows, evidence)

    def _sentence(self, detections: Sequence[Detection]) -> str:
        """As in "2 people, a dog and an umbrella"."""
        counts = Counter(self.model.card.labels[each.label] for each in detections if each.score >= _SURE)
        return listed([counted(label, count) for label, count in counts.most_common()])


def sample_columns(shots: Any, times: Any, starts: Any, shot_ends: Any) -> Rows:
    """Where a video's samples are. Each lasts until the next one of its shot, or the shot's end."""
    shots, starts = np.asarray(shots, np.int32), np.asarray(starts, np.float64)
    ends = np.asarray(shot_ends, np.float64)[shots]
    continued = np.flatnonzero(shots[1:] == shots[:-1])
    ends[continued] = starts[continued + 1]
    return {"shot": shots, "time": np.asarray(times, np.float64), "start": starts, "end": ends}


def _repeated(samples: Rows, results: Sequence[Any]) -> Rows:
    counts = [len(result) for result in results]
    return {name: np.repeat(column, counts) for name, column in samples.items()}
