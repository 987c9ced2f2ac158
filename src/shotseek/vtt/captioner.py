"""Carry out a caption method: the frames of shots in, a sentence for each out."""

import hashlib
import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from statistics import fmean
from typing import Any, TypeVar

import numpy as np

from shotseek.config import Settings
from shotseek.errors import ShotseekWarning, UsageError
from shotseek.media.decode import Sample
from shotseek.media.frame import BLANK_CONTRAST
from shotseek.models.checkpoint import Checkpoint, full_spec
from shotseek.models.encoder import Encoder
from shotseek.models.language import open_language_model
from shotseek.models.probe import Probe
from shotseek.models.vision_language import Draft, VisionLanguage, open_vision_language
from shotseek.records import FrameRequest, Pixels, Sampling
from shotseek.vtt.methods import METHODS, evenly
from shotseek.vtt.selecting import agreement, grounding
from shotseek.vtt.wording import plain_sentence

Frames = Sequence[Sequence[Pixels]]
"""The pictures of one shot, for each of `Captioner.requests`."""

Item = TypeVar("Item")
Result = TypeVar("Result")

_BLANK = Draft("A blank screen.", 1.0)  # a model would make something up
_CANDIDATES = evenly(9)  # for a probe
_MERGED_DRAFTS = 5
_MIN_GROUNDING = 0.8  # the share of a merged sentence's words that the drafts must hold


@dataclass(frozen=True)
class Description:
    """`confidence` is from 0 to 1: how far the drafts agree with the text, and how sure the models were."""

    text: str
    confidence: float


class Captioner:
    """`pin` gives the checkpoint of a full spec. Only the models that the method uses are opened."""

    def __init__(self, settings: Settings, pin: Callable[[str], Checkpoint]) -> None:
        def opened(open_model: Callable[[Checkpoint, Settings], Result], spec: str) -> Result:
            return open_model(pin(full_spec(spec)), settings)

        self.method = METHODS[settings.caption_method]
        self.proposers = [opened(open_vision_language, spec) for spec in dict.fromkeys(settings.captioners)]
        self.probe = Probe.load(settings.caption_probe) if settings.caption_probe else None
        self._encoder = opened(Encoder, settings.encoders[0]) if self.method.compared or self.probe else None
        if self.probe and self._encoder:
            self.probe.require(self._encoder.checkpoint)
        self._merger = opened(open_language_model, settings.language_model) if self.method.merge else None

    @property
    def checkpoints(self) -> list[Checkpoint]:
        return [model.checkpoint for model in (*self.proposers, self._encoder, self._merger) if model]

    def load(self) -> None:
        """Fail now if any model cannot be used."""
        if self._encoder and not self._encoder.card.reads_text:
            raise UsageError(
                f"{self._encoder.checkpoint.spec} reads no text, so it cannot choose among captions. "
                "Name another encoder first, or use the caption method consensus."
            )
        if self._encoder:
            self._encoder.start_ahead("image", *["text"] * bool(self.method.compared))
        for model in filter(None, [*self.proposers, self._merger]):
            model.load()

    def requests(self) -> list[FrameRequest]:
        """The frames of each proposer, and last the encoder's."""
        captioned = _CANDIDATES if self.probe else self.method.captioned
        wanted = [
            (evenly(model.frames) if model.frames > 1 else captioned, model.card.view)
            for model in self.proposers
        ]
        if self._encoder:
            wanted.append((_CANDIDATES if self.probe else self.method.compared, self._encoder.card.view))
        return [FrameRequest(Sampling(positions=positions), view) for positions, view in wanted]

    def choose(self, shot: Sequence[Sequence[Sample]]) -> Sequence[Sequence[Sample]]:
        """Of the samples for each of `requests`, those to go on with.

        Where a method captions several frames, a probe picks one in each of as many parts of the shot.
        """
        if not (self.probe and self._encoder):
            return shot
        (vectors,) = _once_each(self._encoder.embed_images, [[each.pixels for each in shot[-1]]], _digest)
        (logits,) = self.probe.logits(np.mean(vectors, axis=1)[None])
        parts = np.array_split(np.arange(len(logits)), len(self.method.captioned))
        places = [part[logits[part].argmax()] for part in parts]
        narrowed = [model.frames == 1 for model in self.proposers]
        narrowed.append(self.method.compared == self.method.captioned)
        return [
            [samples[place] for place in places] if is_narrowed else samples
            for samples, is_narrowed in zip(shot, narrowed, strict=True)
        ]

    def describe(self, shots: Sequence[Frames]) -> list[Description | None]:
        """A description of each shot, or None where no model had anything to say."""
        return self.decide(shots, self.propose(shots))

    def propose(self, shots: Sequence[Frames]) -> list[list[list[Draft]]]:
        """For each shot, a list of clean drafts, best first, from each proposer and frame."""
        by_model = [
            _propose(model, [frames[place] for frames in shots]) for place, model in enumerate(self.proposers)
        ]
        return [list(chain.from_iterable(lists)) for lists in zip(*by_model, strict=True)]

    def decide(
        self, shots: Sequence[Frames], proposals: Sequence[Sequence[Sequence[Draft]]]
    ) -> list[Description | None]:
        pools = [_pool(lists, self.method.drafts) for lists in proposals]
        ranked = map(self._rank, pools, self._cosines(shots, pools))
        return [
            _described(text, pool) if pool else None
            for text, pool in zip(self._merge(list(ranked)), pools, strict=True)
        ]

    def _cosines(self, shots: Sequence[Frames], pools: Sequence[Sequence[Draft]]) -> list[list[float]]:
        """Each draft's mean cosine with the frames of its shot; 0 in a method without an encoder."""
        if not (self.method.compared and (encoder := self._encoder)):
            return [[0.0] * len(pool) for pool in pools]
        pictures = _once_each(encoder.embed_images, [frames[-1] for frames in shots], _digest)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ShotseekWarning)  # the start of a long draft is enough to rank it
            texts = _once_each(encoder.embed_texts, [[draft.text for draft in pool] for pool in pools], str)
        return [
            [float((frames @ vector).max(axis=1).mean()) for vector in vectors]
            for frames, vectors in zip(map(np.array, pictures), texts, strict=True)
        ]

    def _rank(self, pool: Sequence[Draft], cosines: Sequence[float]) -> list[str]:
        """The distinct texts, best first. The likelier breaks a tie."""
        scores = {
            draft.text: (self.method.score(draft.text, pool, cosine), draft.likelihood)
            for draft, cosine in zip(pool, cosines, strict=True)
        }
        return sorted(scores, key=scores.__getitem__, reverse=True)

    def _merge(self, ranked: Sequence[Sequence[str]]) -> list[str]:
        """The best draft stands where all say the same, or where the language model makes things up."""
        shots = [captions[:_MERGED_DRAFTS] for captions in ranked]
        texts = [captions[0] if captions else "" for captions in shots]
        if self.method.merge and self._merger:
            differing = [index for index, captions in enumerate(shots) if len(captions) > 1]
            replies = self.method.merge(self._merger, [shots[index] for index in differing])
            for index, merged in zip(differing, map(plain_sentence, replies), strict=True):
                if grounding(merged, shots[index]) >= _MIN_GROUNDING:
                    texts[index] = merged
        return texts


def _propose(model: VisionLanguage, shots: Sequence[Sequence[Pixels]]) -> list[list[list[Draft]]]:
    clips = [[frames] if model.frames > 1 else [[frame] for frame in frames] for frames in shots]

    def write(distinct: Sequence[Sequence[Pixels]]) -> list[list[Draft]]:
        blank = [all(np.ptp(picture) < BLANK_CONTRAST for picture in clip) for clip in distinct]
        written = iter(model.caption([clip for clip, skip in zip(distinct, blank, strict=True) if not skip]))
        return [[_BLANK] if skip else _cleaned(next(written)) for skip in blank]

    return _once_each(write, clips, lambda clip: tuple(map(_digest, clip)))


def _cleaned(drafts: Sequence[Draft]) -> list[Draft]:
    return [replace(draft, text=text) for draft in drafts if (text := plain_sentence(draft.text))]


def _pool(lists: Sequence[Sequence[Draft]], count: int) -> list[Draft]:
    """The first few of each list, weighed so that each proposer and frame has one vote."""
    kept = [drafts[:count] for drafts in lists]
    return [
        replace(draft, weight=draft.weight / sum(other.weight for other in drafts))
        for drafts in kept
        for draft in drafts
    ]


def _described(text: str, drafts: Sequence[Draft]) -> Description:
    likelihood = fmean([draft.likelihood for draft in drafts], [draft.weight for draft in drafts])
    return Description(text, round(math.sqrt(agreement(text, drafts) * likelihood), 4))


def _once_each(
    work: Callable[[list[Item]], Any], groups: Sequence[Sequence[Item]], key: Callable[[Item], object]
) -> list[list[Any]]:
    """Map over groups of items in one batch, without repeats: the frames of a still shot are all alike."""
    keys = [list(map(key, group)) for group in groups]
    distinct = dict(zip(chain.from_iterable(keys), chain.from_iterable(groups), strict=True))
    results = dict(zip(distinct, work(list(distinct.values())) if distinct else [], strict=True))
    return [[results[each] for each in group] for group in keys]


def _digest(picture: Pixels) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(picture).data).digest()
