"""Videos and captions as a frozen dual encoder sees them, and the contrast between them. Imports torch."""

import warnings
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import AfterValidator, Field

from shotseek.errors import ShotseekWarning, UsageError
from shotseek.models.encoder import Encoder
from shotseek.records import Floats, FrameRequest, Sampling
from shotseek.store.cache import open_cache
from shotseek.training.data import read_captions, split_videos
from shotseek.training.features import frame_features
from shotseek.training.recipe import Job
from shotseek.vtt.methods import evenly

MEASURE = "MRR"

_DISTRACTORS = 200  # training videos that are ranked beside those for validation, which may be few
_TEXT_BATCH = 64


def _contrasts(size: int) -> int:
    if size == 1:
        raise ValueError("One example alone has nothing to be contrasted with")
    return size


ContrastedAtOnce = Annotated[int, Field(ge=0), AfterValidator(_contrasts)]


class Pairs:
    """Videos go by number. Those for validation come first, and `ranked` are searched for their captions."""

    def __init__(self, job: Job, frames: int, validation: float) -> None:
        self._job, self.encoder = job, Encoder(job.base, job.settings)
        captions = read_captions(job)
        if not self.encoder.card.reads_text:
            raise UsageError(f"{job.base.spec} reads no text. Name a dual encoder with --model.")
        request = FrameRequest(Sampling(positions=evenly(frames)), self.encoder.card.view)
        seen = frame_features(job, captions, request, self.encoder.embed_images, self.encoder.cache.name)
        training, held_out = split_videos(seen, validation)
        self.videos = [*held_out, *training]
        self.validation, self.training = range(len(held_out)), range(len(held_out), len(self.videos))
        self.ranked = range(min(len(held_out) + _DISTRACTORS, len(self.videos)))
        self.captions = [captions[video] for video in self.videos]
        times, vectors = zip(*map(seen.__getitem__, self.videos), strict=True)
        self.times = np.stack(times)
        self.frames: Floats = np.stack([each.mean(axis=1) for each in vectors])
        """(videos, frames, dimensions)"""

    def text_vectors(self) -> list[Floats]:
        """Those of each video's captions. They are kept for the next training."""
        shelf = f"texts {self.encoder.cache.name} {self._job.settings.precision}"
        cache, vectors = open_cache(self._job.settings), []
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ShotseekWarning)  # a long caption's start is enough
            for captions in self.captions:
                vectors.append(np.stack(cache.fetch(shelf, captions, self.encoder.embed_texts, _TEXT_BATCH)))
                self._job.progress("captions", len(self.captions), 1)
        return vectors


def owners_of(captions: Sequence[Sequence[Any]]) -> Any:
    """For each of these groups' captions in turn, the place of its group."""
    return torch.repeat_interleave(torch.tensor(list(map(len, captions))))


def contrastive_loss(logits: Any, owners: Any) -> Any:
    """CLIP's symmetric cross-entropy over (captions, videos), where a video may own several captions."""
    captions = torch.arange(len(logits))
    to_video, to_caption = (logits.log_softmax(axis)[captions, owners] for axis in (1, 0))
    return -(to_video + to_caption).mean() / 2


def reciprocal_rank(cosines: Any, owners: Any) -> float:
    """The mean over (captions, videos) for each caption's own video. Ties count against it."""
    own = cosines[torch.arange(len(cosines)), owners]
    return float((1 / (cosines >= own[:, None]).sum(1)).mean())
