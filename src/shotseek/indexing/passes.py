"""Passes: each turns the frames of one video into rows, and never touches the store."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from shotseek.config import Settings
from shotseek.errors import LibraryError
from shotseek.models.checkpoint import digest, resolve, short_name
from shotseek.models.detector import Detector
from shotseek.models.encoder import Encoder
from shotseek.models.model import Model
from shotseek.records import Detection, Floats, PassInfo, Pixels, Rows, Sampling
from shotseek.store.vectors import vector_columns


class Pass(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def model(self) -> Model: ...
    @property
    def sampling(self) -> Sampling: ...

    kind: Any
    tier: int
    """A tier's passes share one decode, and finish for every video before the next tier starts."""

    def process(self, pictures: Sequence[Pixels]) -> Sequence[Any]:
        """One result for each picture. The pictures may come from several videos."""

    def rows(self, samples: Rows, results: Sequence[Any]) -> Rows:
        """The rows of one video, from where its samples are and the result for each."""


@dataclass
class EncoderPass:
    name: str
    model: Encoder
    sampling: Sampling
    kind: Any = "vectors"
    tier: int = 0

    def process(self, pictures: Sequence[Pixels]) -> Sequence[Floats]:
        return list(self.model.embed_images(pictures))

    def rows(self, samples: Rows, results: Sequence[Floats]) -> Rows:
        samples = _repeated(samples, results)
        return {**samples, **vector_columns(np.concatenate(results), samples["shot"])}


@dataclass
class ObjectPass:
    name: str
    model: Detector
    sampling: Sampling
    kind: Any = "objects"
    tier: int = 1

    def process(self, pictures: Sequence[Pixels]) -> Sequence[list[Detection]]:
        return self.model.detect(pictures)

    def rows(self, samples: Rows, results: Sequence[list[Detection]]) -> Rows:
        found = [detection for detections in results for detection in detections]
        return {
            **_repeated({**samples, "frame": np.arange(len(results), dtype=np.int32)}, results),
            "label": np.array([detection.label for detection in found], np.int32),
            "score": np.array([detection.score for detection in found], np.float32),
            "box": np.array([detection.box for detection in found], np.float32).reshape(-1, 4),
        }


def make_passes(settings: Settings, stored: Mapping[str, PassInfo]) -> list[Pass]:
    """The passes that the settings ask for, with the names and model revisions that the library has."""
    passes: list[Pass] = []
    known = {info.spec: info for info in stored.values() if info.kind == "vectors" and not info.imported}
    for spec in settings.encoders:
        info = known.get(spec)
        name = info.name if info else short_name(spec)
        if not info and name in {"objects", *stored, *(other.name for other in passes)}:
            name = f"{name}-{digest(spec)[:6]}"
        checkpoint = resolve(spec, info.revision if info else None)
        passes.append(EncoderPass(name, Encoder(checkpoint, settings), settings.sampling))
    if "objects" in settings.passes:
        info = stored.get("objects")
        if info and info.spec != settings.detector:
            raise LibraryError(
                f"This library's objects come from {info.spec}. "
                "Run `shotseek remove --source objects` before using another detector."
            )
        checkpoint = resolve(settings.detector, info.revision if info else None)
        passes.append(
            ObjectPass("objects", Detector(checkpoint, settings), Sampling(settings.object_seconds))
        )
    return passes


def describe(step: Pass) -> PassInfo:
    """Loads the model if this machine has never done so, which is where a wrong spec fails."""
    checkpoint = step.model.checkpoint
    return PassInfo(step.name, step.kind, checkpoint.spec, checkpoint.revision, step.model.card.to_json())


def stamp(step: Pass) -> str:
    """The settings that shape a pass's rows. Rows with another stamp are made again."""
    every, seconds = step.sampling.every, step.sampling.seconds
    return f"every {every} frames" if every else f"every {seconds:g} s"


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
