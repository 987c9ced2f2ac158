"""Train the MLP that tells a video model's feature of a clip from those of its parts. Imports torch."""

from collections.abc import Sequence
from itertools import combinations, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import Field

from shotseek.config import Settings
from shotseek.errors import MediaError
from shotseek.models.video import VideoModel
from shotseek.records import Floats
from shotseek.spans.cover import Span
from shotseek.spans.footage import open_footage
from shotseek.spans.fusor import Fusor, predict
from shotseek.spans.memory import VIDEO_CLIP_MS, SpanMemory
from shotseek.store.cache import open_cache
from shotseek.training.data import split_videos
from shotseek.training.recipe import Job, Options, Recipe

_PARTS = 3
_GAIN = 4  # of the first layer at the start, as its inputs are well under 1
_SHORTEST = 0.1  # of a window, for a part

Division = tuple[Floats, Floats, Floats]
"""A clip's vector, those of its parts, and their shares of its length. Unused places have no share."""


class FusorOptions(Options):
    epochs: int = Field(40, ge=1)
    batch_size: int = Field(64, ge=1)
    patience: int = Field(10, ge=0)
    windows: int = Field(2, ge=1)
    width: int = Field(32, ge=1)


class FusorRecipe(Recipe[Division]):
    options_type = FusorOptions
    needs_labels = False
    measure = "cosine loss"
    lower_is_better = True

    def __init__(self, job: Job, options: FusorOptions) -> None:
        self._base, self._device = job.base, job.settings.device
        divisions = divide_videos(job, options.windows)
        self.training, self.validation = (
            [division for video in videos for division in divisions[video]]
            for videos in split_videos(divisions, options.validation)
        )
        dimensions, width = len(self.training[0][0]), options.width
        weights = {name: _GAIN * torch.randn(width) for name in ("share", "distance", "spread")}
        # It starts as the weighted average.
        weights |= {
            "bias": torch.randn(width),
            "weigh": torch.zeros(width, 1),
            "shift": torch.zeros(width, dimensions),
        }
        self.model = torch.nn.ParameterDict(weights).to(self._device)

    @staticmethod
    def default_model(settings: Settings) -> str:
        return settings.video_model or "hf:microsoft/xclip-base-patch32"

    def loss(self, batch: Sequence[Division]) -> Any:
        whole, parts, shares = self._tensors(batch)
        return _cosine_loss(predict(self.model, parts, shares), whole)

    def score(self) -> float:
        return float(self.loss(self.validation))

    def baselines(self) -> dict[str, float]:
        whole, parts, shares = self._tensors(self.validation)
        return {"unweighted average": float(_cosine_loss(((shares > 0)[..., None] * parts).sum(1), whole))}

    def save(self, folder: Path) -> None:
        Fusor.from_tensors(self._base, self.model).save(folder)

    def _tensors(self, divisions: Sequence[Division]) -> list[Any]:
        return [torch.from_numpy(np.stack(each)).to(self._device) for each in zip(*divisions, strict=True)]


def _cosine_loss(vectors: Any, truths: Any) -> Any:
    return 1 - torch.cosine_similarity(vectors, truths).mean()


def divide_videos(job: Job, windows: int) -> dict[str, list[Division]]:
    """Examples from each video that can be read. The model's vectors are kept in the memory of spans."""
    model, divisions = VideoModel(job.base, job.settings), {}
    cache = open_cache(job.settings)
    for video, path in job.videos.items():
        try:
            footage = open_footage(path, cache)
            random = np.random.default_rng(int(footage.fingerprint, 16))
            cuts = [_cut_window(footage.span(0, footage.seconds), random) for _ in range(windows)]
            clips = [Span(*ends) for times in cuts for ends in combinations(times, 2)]
            memory = SpanMemory(cache, model, job.settings.precision, footage)
            vectors = dict(zip(clips, memory.vectors(clips), strict=True))
            divisions[video] = [division for times in cuts for division in _divisions(times, vectors)]
        except MediaError as error:
            job.failed[path] = str(error)
        job.progress("features", len(job.videos), 1)
    return divisions


def _cut_window(video: Span, random: np.random.Generator) -> list[int]:
    """The ends of the parts of a clip, all at random."""
    length = min(VIDEO_CLIP_MS, video.length_ms)
    shares = _SHORTEST + (1 - _PARTS * _SHORTEST) * random.dirichlet(np.ones(_PARTS))
    start = random.integers(video.length_ms - length + 1)
    return (start + np.cumsum([0, *shares]) * length).round().astype(int).tolist()


def _divisions(times: Sequence[int], vectors: dict[Span, Floats]) -> list[Division]:
    """Every way in which some of the stretches between these times make up another."""
    divisions = []
    for count in range(2, _PARTS + 1):
        for chosen in combinations(times, count + 1):
            whole, parts = Span(chosen[0], chosen[-1]), [Span(*ends) for ends in pairwise(chosen)]
            shares = np.zeros(_PARTS, np.float32)
            shares[:count] = [part.length_ms / whole.length_ms for part in parts]
            padded = np.stack([vectors[part] for part in (parts * _PARTS)[:_PARTS]])
            divisions.append((vectors[whole], padded, shares))
    return divisions
