"""Train the atemporal probe to pick the frame by which a video's captions find it. Imports torch."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from pydantic import Field

from shotseek.config import Settings
from shotseek.models.probe import HEAD_WIDTH, Probe, frame_logits
from shotseek.training.pairs import (
    MEASURE,
    ContrastedAtOnce,
    Pairs,
    contrastive_loss,
    owners_of,
    reciprocal_rank,
)
from shotseek.training.recipe import Job, Options, Recipe

_SPREAD = 1.5  # of a video's first logits: enough to prefer a frame, and little enough to try the others


class AtpOptions(Options):
    epochs: int = Field(30, ge=1)
    batch_size: int = Field(64, ge=2)
    micro_batch: ContrastedAtOnce = 0
    patience: int = Field(10, ge=0)
    frames: int = Field(8, ge=2, le=256)
    layers: int = Field(1, ge=1)
    width: int = Field(64, ge=HEAD_WIDTH, multiple_of=HEAD_WIDTH)
    temperature: float = Field(0.02, gt=0)


class AtpRecipe(Recipe[int]):
    options_type = AtpOptions
    measure = MEASURE

    def __init__(self, job: Job, options: AtpOptions) -> None:
        pairs, device = Pairs(job, options.frames, options.validation), job.settings.device
        self._base, self._temperature = job.base, options.temperature
        self._frames = torch.from_numpy(pairs.frames).to(device)
        self._texts = [torch.from_numpy(vectors).to(device) for vectors in pairs.text_vectors()]
        self._ranked = self._frames[: len(pairs.ranked)]
        self.training, self.validation = pairs.training, pairs.validation
        self.model = torch.nn.ParameterDict(first_weights(self._frames[self.training], options))

    @staticmethod
    def default_model(settings: Settings) -> str:
        return settings.encoders[0]

    def loss(self, batch: Sequence[int]) -> Any:
        frames, texts = self._frames[list(batch)], [self._texts[video] for video in batch]
        logits = frame_logits(self.model, frames, torch)
        picked = (torch.nn.functional.gumbel_softmax(logits, hard=True)[..., None] * frames).sum(1)
        return contrastive_loss(torch.cat(texts) @ picked.T / self._temperature, owners_of(texts))

    def score(self) -> float:
        return self._score(frame_logits(self.model, self._ranked, torch).argmax(1))

    def baselines(self) -> dict[str, float]:
        return {"middle frame": self._score(self._frames.shape[1] // 2)}

    def save(self, folder: Path) -> None:
        Probe.from_tensors(self._base, self.model).save(folder)

    def _score(self, places: Any) -> float:
        texts = self._texts[: len(self.validation)]
        picked = self._ranked[torch.arange(len(self._ranked)), places]
        return reciprocal_rank(torch.cat(texts) @ picked.T, owners_of(texts))


def first_weights(frames: Any, options: AtpOptions) -> dict[str, Any]:
    """A probe that picks the most typical frame, given the (videos, frames, dimensions) to be trained on."""
    dimensions, width = frames.shape[-1], options.width
    weights = {"centre": frames.mean((0, 1)), "typical": torch.ones(1), "out": torch.zeros(width)}
    weights["in"] = torch.randn(dimensions, width) / dimensions**0.5
    shapes = {"attention": (1, 3), "attended": (1, 1), "up": (1, 2), "down": (2, 1)}
    for layer in range(options.layers):
        for name, (rows, columns) in shapes.items():
            weights[f"{name}_{layer}"] = torch.randn(rows * width, columns * width) / (rows * width) ** 0.5
    weights = {name: each.to(frames.device) for name, each in weights.items()}
    spread = frame_logits(weights, frames, torch).std(1).mean()
    return weights | {"typical": weights["typical"] * _SPREAD / spread.clamp(min=1e-3)}
