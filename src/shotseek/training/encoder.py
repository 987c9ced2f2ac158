"""Tune a dual encoder contrastively: both towers on picked frames, or the text tower alone. Imports torch."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
import transformers
from pydantic import Field
from tokenizers import Tokenizer

from shotseek.config import Settings
from shotseek.errors import UsageError
from shotseek.files import replacing
from shotseek.media.listing import fingerprint
from shotseek.media.seeking import frames_at
from shotseek.models.checkpoint import resolve
from shotseek.models.encoder import Encoder
from shotseek.models.huggingface import fetch, load_encoder
from shotseek.models.lineage import note_same_pictures
from shotseek.models.probe import Probe
from shotseek.models.tokens import tokenize
from shotseek.training.atp import AtpOptions, first_weights
from shotseek.training.encoder_towers import BATCH, Inputs, Tower
from shotseek.training.pairs import MEASURE, ContrastedAtOnce, Pairs, contrastive_loss, reciprocal_rank
from shotseek.training.recipe import Job, Recipe
from shotseek.training.student import family_of
from shotseek.training.weights import TuningOptions, merge, save_weights, unfreeze

_HEADS = {
    "clip": ("text_projection", "visual_projection"),
    "metaclip_2": ("text_projection", "visual_projection"),
    "siglip": ("text_model.head", "vision_model.head.mlp"),
}

Example = tuple[int, str]
"""A video's number, and one of its captions."""


class EncoderOptions(TuningOptions):
    epochs: int = Field(3, ge=1)
    batch_size: int = Field(64, ge=2)
    micro_batch: ContrastedAtOnce = 0
    learning_rate: float = Field(2e-4, gt=0)
    validation: float = Field(0.15, gt=0, lt=1)
    towers: Literal["both", "text"] = "both"
    layers: int = Field(1, ge=0)  # that are trained, from the top of each tower, beside its projection
    frames: int = Field(8, ge=2, le=256)
    probe: str = ""
    temperature: float = Field(0.01, gt=0)


class EncoderRecipe(Recipe[Example]):
    options_type = EncoderOptions
    measure = MEASURE

    def __init__(self, job: Job, options: EncoderOptions) -> None:
        self._job, self._options = job, options
        family = job.base.backend == "hf" and family_of(job)
        if family not in _HEADS:
            raise UsageError(f"{job.base.spec} cannot be tuned. Name an hf: CLIP, MetaCLIP or SigLIP model.")
        if probe := Probe.load(options.probe) if options.probe else None:
            probe.require(job.base)
        self._pairs = pairs = Pairs(job, options.frames, options.validation)
        self.training, self.validation = (
            [(video, text) for video in videos for text in pairs.captions[video]]
            for videos in (pairs.training, pairs.validation)
        )

        parts = load_encoder(job.base)
        self.model = parts.graphs["text"].module.model
        self._tokenizer = Tokenizer.from_str(parts.tokenizer_json)
        self._text = Tower(
            job, parts.graphs["text"], self.model.text_model.encoder, options.layers, self._tokens
        )
        self._freeze(self._text, [text for texts in pairs.captions for text in texts], "captions")
        text_head, image_head = map(self.model.get_submodule, _HEADS[family])
        trained = [*self._text.trained, text_head]
        self._image: Tower | None = None
        if options.towers == "both":
            self._picked = self._pick(probe)
            self._places = dict(zip(self._picked, pairs.videos, strict=True))
            stack = self.model.vision_model.encoder
            self._image = Tower(job, parts.graphs["image"], stack, options.layers, self._pictures)
            self._freeze(self._image, self._picked, "frames")
            trained += [*self._image.trained, image_head]
        unfreeze(self.model, *trained, lora_rank=options.rank if options.weights == "lora" else None)

    @staticmethod
    def default_model(settings: Settings) -> str:
        return settings.encoders[0]

    def loss(self, batch: Sequence[Example]) -> Any:
        videos, owners = torch.tensor([video for video, _ in batch]).unique(return_inverse=True)
        cosines = self._read(batch) @ self._see(videos.tolist()).T
        return contrastive_loss(cosines / self._options.temperature, owners)

    def score(self) -> float:
        cosines = _in_batches(self._read, self.validation) @ _in_batches(self._see, self._pairs.ranked).T
        return reciprocal_rank(cosines, torch.tensor([video for video, _ in self.validation]))

    def save(self, folder: Path) -> None:
        save_weights(merge(self.model), folder)
        for kind in (transformers.AutoTokenizer, transformers.AutoImageProcessor):
            fetch(kind, self._job.base).save_pretrained(folder)
        if not self._image:
            note_same_pictures(folder, self._job.base)

    def saved(self, folder: Path) -> None:
        """An image tower that has not changed need not be converted again."""
        before, after = self._pairs.encoder.cache, Encoder(resolve(f"hf:{folder}"), self._job.settings).cache
        for file in () if self._image else before.glob("*/image.blob"):
            with file.open("rb") as source, replacing(after / file.relative_to(before)) as copy:
                shutil.copyfileobj(source, copy)

    def _read(self, examples: Sequence[Example]) -> Any:
        texts = [text for _, text in examples]
        return self._text.embed(texts, self._tokens(texts))

    def _see(self, videos: Sequence[int]) -> Any:
        """A frozen image tower gives each video's mean frame, which is nearer to what a search scores."""
        if not self._image:
            means = torch.from_numpy(self._pairs.frames[list(videos)].mean(axis=1))
            return torch.nn.functional.normalize(means).to(self._job.settings.device)
        view = self._pairs.encoder.card.view
        blank = np.zeros((len(videos), view.height, view.width, 3), np.uint8)
        return self._image.embed([self._picked[video] for video in videos], [blank])

    def _tokens(self, texts: Sequence[str]) -> Inputs:
        return tokenize(self._tokenizer, texts).inputs

    def _pick(self, probe: Probe | None) -> list[str]:
        """A key for each video's frame: the file's fingerprint and the time."""
        pairs = self._pairs
        if probe is None:
            weights = first_weights(
                torch.from_numpy(pairs.frames[pairs.training]), AtpOptions.model_validate({})
            )
            probe = Probe.from_tensors(self._job.base, weights)
        return [
            f"{fingerprint(self._job.videos[video])} {times[place]}"
            for video, times, place in zip(pairs.videos, pairs.times, probe.pick(pairs.frames), strict=True)
        ]

    def _pictures(self, keys: Sequence[str]) -> Inputs:
        view, paths = self._pairs.encoder.card.view, (self._job.videos[self._places[key]] for key in keys)
        times = ([float(key.split()[1])] for key in keys)
        return [
            np.concatenate([frames_at(path, time, view) for path, time in zip(paths, times, strict=True)])
        ]

    def _freeze(self, tower: Tower, keys: Sequence[str], stage: str) -> None:
        for first in range(0, len(keys), BATCH):
            self._job.progress(stage, len(keys), len(tower.states(keys[first : first + BATCH])))


def _in_batches(embed: Callable[[Any], Any], items: Sequence[Any]) -> Any:
    return torch.cat([embed(items[first : first + BATCH]) for first in range(0, len(items), BATCH)])
