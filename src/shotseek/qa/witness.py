"""A reader that is shown a library's frames, and works nothing out twice."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shotseek.caching import digest
from shotseek.config import Settings
from shotseek.errors import ModelError
from shotseek.models.checkpoint import Checkpoint, full_spec, resolve
from shotseek.models.reader import Features, Prompt, Reply, open_reader
from shotseek.qa.frames import AT_ONCE, Frame, look_once, read_pictures
from shotseek.qa.spotter import Spotter
from shotseek.records import Floats
from shotseek.store.cache import Cache


def place_of(checkpoint: Checkpoint, settings: Settings) -> str | None:
    """What a model's output depends on besides its checkpoint: the endpoint, or else the precision."""
    if checkpoint.backend == "openai":
        return settings.endpoint or os.environ.get("OPENAI_BASE_URL")
    return settings.precision


class Witness:
    """A frame's features serve every model with the same vision tower, and every later question."""

    def __init__(self, spec: str, settings: Settings, cache: Cache) -> None:
        checkpoint = resolve(full_spec(spec))
        self.reader, self._cache = open_reader(checkpoint, settings), cache
        self.is_remote = checkpoint.backend == "openai"
        self._shelf = f"replies {digest(f'{checkpoint} {place_of(checkpoint, settings)}')}"

    def features(self, frames: Sequence[Frame]) -> list[Features]:
        if not frames:
            return []
        if not self.reader.tower:
            raise ModelError(
                f"{self.reader.checkpoint.spec} reads no pictures. "
                "Name it as --language-model, with --method text."
            )
        if self.is_remote:  # whose features are only the pixels, which are not worth keeping
            return read_pictures(frames, self.reader.view)
        return look_once(
            frames, self._cache, f"features {self.reader.tower}", self.reader.view, self.reader.see
        )

    def odds(self, frames: Sequence[Frame], prompt: Prompt) -> Floats:
        """For each frame alone, the log-odds of the first reply against the second."""
        scores = self.score([[frame] for frame in frames], prompt)
        return scores[:, 0] - scores[:, 1]

    def score(self, groups: Sequence[Sequence[Frame]], prompt: Prompt) -> Floats:
        """(groups, replies): the log-likelihoods after each group of frames."""
        task = ("pick", prompt) if self.is_remote else prompt
        scores = self._recall(groups, task, lambda pictures: self.reader.score(pictures, prompt), np.ptp)
        return np.array(scores, np.float32).reshape(len(groups), len(prompt.replies))

    def write(
        self,
        groups: Sequence[Sequence[Frame]],
        prompt: Prompt,
        count: int,
        max_tokens: int,
        quoted: Sequence[Frame] = (),
    ) -> list[list[Reply]]:
        """`quoted` is where the prompt's quotes are from, since a reply may repeat them."""

        def write(pictures: Sequence[Features]) -> NDArray[Any]:
            return np.array(self.reader.write(pictures, prompt, count, max_tokens), str)

        task = prompt, count, max_tokens
        written = self._recall(groups, ("plain", task) if self.is_remote else task, write, len, quoted)
        return [[Reply(text, float(score)) for text, score in replies.tolist()] for replies in written]

    def _recall(
        self,
        groups: Sequence[Sequence[Frame]],
        task: object,
        work: Callable[[Sequence[Features]], NDArray[Any]],
        tells: Callable[[NDArray[Any]], object],
        quoted: Sequence[Frame] = (),
    ) -> list[NDArray[Any]]:
        """A server's reply that `tells` nothing is asked for again next time."""
        keys = [digest(ascii((task, [frame.key for frame in group]))) for group in groups]
        by_key = dict(zip(keys, groups, strict=True))

        def compute(missing: list[str]) -> list[NDArray[Any]]:
            features = iter(self.features([frame for key in missing for frame in by_key[key]]))
            return [work([next(features) for _ in by_key[key]]) for key in missing]

        return self._cache.fetch(
            self._shelf,
            keys,
            compute,
            AT_ONCE,
            lambda key: [frame.video for frame in (*by_key[key], *quoted)],
            lambda value: not self.is_remote or tells(value),
        )


class Witnesses:
    """The model in each part. Parts with the same model share it, and none is opened before it is used."""

    def __init__(self, settings: Settings, cache: Cache) -> None:
        self._settings, self._cache = settings, cache
        self._open = functools.cache(lambda spec: Witness(spec, settings, cache))
        self.has_localizer = bool(settings.localizer)

    @property
    def answerer(self) -> Witness:
        return self._open(self._settings.answerer)

    @property
    def localizer(self) -> Witness:
        return self._open(self._settings.localizer or self._settings.answerer)

    @property
    def language_model(self) -> Witness:
        return self._open(self._settings.language_model)

    @functools.cached_property
    def spotter(self) -> Spotter:
        return Spotter(self._settings, self._cache)
