"""Train a captioner by cross-entropy, SCST (Rennie and others, 2017) or DMO (Takada and others, 2024)."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

import numpy as np
import torch
from pydantic import Field, ValidationInfo, field_validator

from shotseek.config import Settings
from shotseek.english import counted
from shotseek.models.vision_language import CHAT_FAMILIES, LocalVisionLanguage
from shotseek.models.vision_language_style import Style
from shotseek.records import FrameRequest, Sampling
from shotseek.runs.caption_metrics import score_captions
from shotseek.training.augmenting import Augmentation, Augmenter
from shotseek.training.caption_chat import ChatCaptioner
from shotseek.training.caption_classic import ClassicCaptioner
from shotseek.training.data import read_captions, split_videos
from shotseek.training.features import frame_features
from shotseek.training.loop import autocast
from shotseek.training.recipe import Job, Recipe
from shotseek.training.reward import Reward
from shotseek.training.student import StudentOptions, family_of
from shotseek.vtt.methods import evenly
from shotseek.vtt.wording import plain_sentence

_Lesson = tuple[list[list[int]], Any]
"""Captions as tokens, and a tensor of their weights."""

_MAX_WORDS = 150  # as in Ueki and others, TREC 2024
_AT_ONCE = 24  # validation videos
_COVERED = 0.95  # the share of the captions that the trained model has room to write

_log = logging.getLogger(__name__)


class CaptionerOptions(StudentOptions):
    epochs: int = Field(2, ge=1)
    batch_size: int = Field(4, ge=1)
    objective: Literal["cross_entropy", "scst", "dmo"] = "cross_entropy"
    frames: int = Field(3, ge=1)  # of a video, of which a step takes one
    captions: int = Field(20, ge=1)  # the most of one video in a step
    samples: int = Field(5, ge=1)  # of one video in a step of SCST
    augment: tuple[Augmentation, ...] = ()
    augmented: int = Field(5, ge=1)  # how many of a video's captions, those that earn most
    instruction: str = ""
    beams: int = Field(0, ge=0)

    @field_validator("augment", mode="before")
    @classmethod
    def _listed(cls, value: Any, others: ValidationInfo) -> Any:
        if value and others.data.get("objective") == "scst":
            raise ValueError("SCST learns only from the model's own captions")
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @classmethod
    def usual_rate(cls, named: Mapping[str, Any]) -> float:
        return super().usual_rate(named) / (4 if named.get("objective") == "scst" else 1)


class CaptionerRecipe(Recipe[str]):
    """An example is a video, so that its captions share the work on its picture."""

    options_type = CaptionerOptions
    measure = "CIDEr-D"

    def __init__(self, job: Job, options: CaptionerOptions) -> None:
        self._job, self._options = job, options
        self._references = _without_long(read_captions(job))
        base = LocalVisionLanguage(job.base, job.settings)
        self._is_video_model = base.frames > 1
        positions = evenly(base.frames if self._is_video_model else options.frames)
        request = FrameRequest(Sampling(positions=positions), base.card.view)
        self._student = (ChatCaptioner if family_of(job) in CHAT_FAMILIES else ClassicCaptioner)(job, options)
        self.model, self.mixed_precision = self._student.model, self._student.mixed_precision
        self._features = frame_features(
            job, self._references, request, self._student.see, self._student.tower
        )
        self.training, self.validation = split_videos(self._features, options.validation)
        self._reward = Reward({video: self._references[video] for video in self.training})
        self._targets = self._weighed_captions()
        self._baselines = {}
        if (style := self._style()) != self._student.own_style:
            self._student.set_style(self._student.own_style)
            with torch.no_grad(), autocast(self, job):
                self._baselines["before, with its own prompt"] = self.score()
        self._student.set_style(style)

    @staticmethod
    def default_model(settings: Settings) -> str:
        return settings.captioners[0]

    def _style(self) -> Style:
        style, options = self._student.own_style, self._options
        texts = [text for video in self.training for text in self._references[video]]
        lengths = list(map(len, self._student.tokenizer(texts, add_special_tokens=False)["input_ids"]))
        return replace(
            style,
            instruction=options.instruction or style.instruction,
            first_word="",  # the captions say how to begin
            beams=options.beams or style.beams,
            max_tokens=max(int(np.quantile(lengths, _COVERED)) + 1, style.max_tokens),
        )

    def _weighed_captions(self) -> dict[str, dict[str, float]]:
        """For each training video, the captions to learn, each with its weight."""
        options, references = self._options, self._references
        reworded: dict[str, list[str]] = {}
        chosen: dict[str, list[int]] = {video: [] for video in self.training}
        if options.augment:
            for video in self.training:
                rewards = self._reward(video, references[video], range(len(references[video])))
                chosen[video] = np.argsort(np.negative(rewards), kind="stable")[: options.augmented].tolist()
            captions = {references[video][place] for video, places in chosen.items() for place in places}
            reworded = Augmenter(self._job).reword(captions, options.augment)
            _log.info("Augmentation gave %d new captions.", sum(map(len, reworded.values())))
        targets: dict[str, dict[str, float]] = {}
        for video in self.training:
            pairs = list(enumerate(references[video]))
            pairs += [(place, text) for place in chosen[video] for text in reworded[references[video][place]]]
            sources, texts = zip(*pairs, strict=True)
            weights = self._reward(video, texts, sources) if options.objective == "dmo" else []
            targets[video] = dict.fromkeys(texts, 0.0)
            for text, weight in zip(texts, weights if any(weights) else [1.0] * len(texts), strict=True):
                targets[video][text] += weight
        return targets

    def loss(self, batch: Sequence[str]) -> Any:
        clips = [clips[torch.randint(len(clips), ())] for clips in map(self._clips, batch)]
        if self._options.objective == "scst":
            lessons = self._self_criticism(batch, clips)
        else:
            lessons = [self._some_captions(video) for video in batch]
        losses = [
            -(self._student.caption_likelihoods(clip, captions) * weights).sum()
            for clip, (captions, weights) in zip(clips, lessons, strict=True)
        ]
        return torch.stack(losses).mean()

    def _some_captions(self, video: str) -> _Lesson:
        texts, weights = list(self._targets[video]), torch.tensor(list(self._targets[video].values()))
        if len(texts) > self._options.captions:
            drawn, weights = weights.multinomial(self._options.captions, True).unique(return_counts=True)
            texts = [texts[place] for place in drawn]
        return list(map(self._student.encode, texts)), weights / weights.sum()

    def _self_criticism(self, batch: Sequence[str], clips: Sequence[Any]) -> list[_Lesson]:
        """Sampled captions, each weighed by how much more it earns than the greedy one."""
        self.model.eval()  # with dropout, they would be scored by another model than wrote them
        with torch.no_grad():
            written = self._student.sample(clips, self._options.samples)
        lessons = []
        for video, pairs in zip(batch, written, strict=True):
            texts, tokens = zip(*pairs, strict=True)
            rewards = torch.tensor(self._reward(video, texts))
            lessons.append((list(tokens[1:]), (rewards[1:] - rewards[0]) / self._options.samples))
        return lessons

    def score(self) -> float:
        """The mean over the frames, each captioned alone."""
        references = {video: self._references[video] for video in self.validation}
        scores = []
        for place in range(1 if self._is_video_model else self._options.frames):
            captions: dict[str, str] = {}
            for first in range(0, len(self.validation), _AT_ONCE):
                videos = self.validation[first : first + _AT_ONCE]
                texts = self._student.write([self._clips(video)[place] for video in videos])
                captions |= dict(zip(videos, map(plain_sentence, texts), strict=True))
            scores.append(score_captions(captions, references).overall["cider_d"])
        return fmean(scores)

    def _clips(self, video: str) -> Any:
        """What the model reads at once: all the frames for a video model, and otherwise each alone."""
        values = self._features[video].values
        return values[None] if self._is_video_model else values[:, None]

    def baselines(self) -> dict[str, float]:
        return self._baselines

    def save(self, folder: Path) -> None:
        self._student.save(folder)

    def saved(self, folder: Path) -> None:
        self._student.saved(folder)


def _without_long(references: dict[str, list[str]]) -> dict[str, list[str]]:
    kept = {
        video: [text for text in texts if len(text.split()) <= _MAX_WORDS]
        for video, texts in references.items()
    }
    if dropped := sum(map(len, references.values())) - sum(map(len, kept.values())):
        _log.info("Left out %s of more than %d words.", counted("caption", dropped), _MAX_WORDS)
    return {video: texts for video, texts in kept.items() if texts}
