"""The speech recogniser role: the words in windows of speech, each with its time, by Whisper."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shotseek.config import Settings
from shotseek.errors import ModelError, UsageError
from shotseek.machine import in_parallel
from shotseek.models.checkpoint import Checkpoint, naming
from shotseek.models.model import Model
from shotseek.models.parts import Parts
from shotseek.models.speech_text import Word, without_loops
from shotseek.models.voice import RATE, Window
from shotseek.records import Floats

_CPU_BATCH = 4
_GPU_BATCH = 16
_HOP = 160  # samples to a column of the spectrogram
_COLUMNS = 3000
_STEP_SECONDS = 0.02  # of the encoder's output
_MOST_TOKENS = 220  # Whisper writes about this many for a window, and then stops
_LONGEST_WORD_SECONDS = 3.0
_SHORTEST_DIVIDED_SECONDS = 8.0


@dataclass(frozen=True)
class _Reading:
    """What Whisper made of one window. It is not `whole` if Whisper lost its place there."""

    words: list[Word]
    whole: bool = True


class Recogniser(Model):
    role = "speech recogniser"

    def __init__(self, checkpoint: Checkpoint, settings: Settings) -> None:
        super().__init__(checkpoint, settings)
        self._language = settings.language
        self._whisper: Any = None
        self._vocabulary: Any = None
        self._encodes_apart = False

    def load(self) -> None:
        if self._whisper is not None:
            return
        self.require("hf")
        import tokenizers

        from shotseek.models import speech_runtime

        with naming(self.checkpoint.spec):
            folder = speech_runtime.converted(self.checkpoint, self.cache)
            whisper = speech_runtime.start(folder, self.device, self._precision)
            self._vocabulary = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        known = whisper.is_multilingual and self._vocabulary.token_to_id(f"<|{self._language}|>")
        if self._language not in ("", "en") and not (known and len(self._language) <= 3):
            raise UsageError(
                f"{self.checkpoint.spec} knows no language {self._language!r}. "
                "Give a code such as en, de or zh, or none to detect it."
            )
        if self.device == "cpu" and self._precision != "float32" and speech_runtime.has_bfloat16():
            self.network("encoder")
            self._encodes_apart = True
        self._whisper = whisper

    def transcribe(self, windows: Sequence[Window]) -> list[list[Word]]:
        """The words of each window. One in which Whisper loops or skips is read again in two halves."""
        if not windows:
            return []
        self.load()
        at_once = self._whisper.num_workers * (_CPU_BATCH if self._whisper.device == "cpu" else _GPU_BATCH)
        try:
            readings = [
                reading
                for first in range(0, len(windows), at_once)
                for reading in self._read(windows[first : first + at_once])
            ]
        except RuntimeError as error:
            raise ModelError(
                f"Cannot run {self.checkpoint.spec} on {self._whisper.device}: {error}"
            ) from error
        return [
            reading.words
            if reading.whole or window.seconds < _SHORTEST_DIVIDED_SECONDS
            else self._in_halves(window)
            for window, reading in zip(windows, readings, strict=True)
        ]

    def _load_parts(self) -> Parts:
        from shotseek.models import speech_runtime

        return speech_runtime.load_encoder(self.checkpoint)

    def _in_halves(self, window: Window) -> list[Word]:
        middle = window.pause(0.3, 0.7)
        first, second = self.transcribe([window.part(slice(middle)), window.part(slice(middle, None))])
        return first + second

    def _read(self, windows: Sequence[Window]) -> list[_Reading]:
        """Share the windows among CTranslate2's workers."""
        from ctranslate2 import StorageView

        inputs = np.stack(in_parallel(self._spectrogram, windows))
        if self._encodes_apart:
            (inputs,) = self.network("encoder")(inputs)

        def read(part: slice) -> list[_Reading]:
            view = StorageView.from_array(inputs[part])
            return self._decode(windows[part], view if self._encodes_apart else self._whisper.encode(view))

        size = math.ceil(len(windows) / self._whisper.num_workers)
        parts = [slice(first, first + size) for first in range(0, len(windows), size)]
        return [reading for readings in in_parallel(read, parts) for reading in readings]

    def _decode(self, windows: Sequence[Window], encoded: Any) -> list[_Reading]:
        tokenizers = [self._tokenizer(language) for language in self._languages(encoded, len(windows))]
        # Whisper's own timestamps are often a second out and ignore sentences, so words are aligned instead.
        results = self._whisper.generate(
            encoded,
            [[*tokenizer.sot_sequence, tokenizer.no_timestamps] for tokenizer in tokenizers],
            beam_size=1,
            return_no_speech_prob=True,
        )
        texts = [
            [token for token in result.sequences_ids[0] if token < tokenizers[0].eot] for result in results
        ]
        columns = [window.frames.size // _HOP for window in windows]
        readings = {}
        # An alignment takes one language, so each that occurs gets its own.
        for tokenizer in {tokenizer.language: tokenizer for tokenizer in tokenizers}.values():
            own = [other.language == tokenizer.language for other in tokenizers]
            padded = [
                text if wanted and text else [tokenizer.eot] for text, wanted in zip(texts, own, strict=True)
            ]
            alignments = self._whisper.align(encoded, tokenizer.sot_sequence, padded, columns)
            for index in np.flatnonzero(own).tolist():
                readings[index] = _reading(
                    windows[index], tokenizer, texts[index], alignments[index], results[index].no_speech_prob
                )
        return [readings[index] for index in sorted(readings)]

    def _languages(self, encoded: Any, count: int) -> list[str]:
        if self._language or not self._whisper.is_multilingual:
            return [self._language] * count
        return [ranking[0][0].strip("<|>") for ranking in self._whisper.detect_language(encoded)]

    def _tokenizer(self, language: str) -> Any:
        from faster_whisper.tokenizer import Tokenizer

        return Tokenizer(self._vocabulary, self._whisper.is_multilingual, "transcribe", language)

    def _spectrogram(self, window: Window) -> Floats:
        samples = window.frames.ravel()
        return self._extractor(samples, padding=_COLUMNS * _HOP - len(samples)).astype(np.float32)

    @cached_property
    def _extractor(self) -> Any:
        from faster_whisper.feature_extractor import FeatureExtractor

        return FeatureExtractor(self._whisper.n_mels, RATE, _HOP)


def _reading(window: Window, tokenizer: Any, tokens: list[int], alignment: Any, no_speech: float) -> _Reading:
    if not tokens or not alignment.alignments:
        return _Reading([], whole=False)
    places, steps = np.array(alignment.alignments).T
    starts = steps[np.searchsorted(places, range(len(tokens) + 1)).clip(max=len(steps) - 1)] * _STEP_SECONDS
    words, first = [], 0
    for text, own in zip(*tokenizer.split_to_word_tokens(tokens), strict=True):
        last = first + len(own)
        chance = float(np.mean(alignment.text_token_probs[first:last])) * (1 - no_speech)
        words.append(Word(text, *window.span(starts[first], starts[last]), chance))
        first = last
    kept = without_loops(words)
    skipped = np.diff(starts, prepend=0, append=window.seconds).max() > _LONGEST_WORD_SECONDS
    return _Reading(kept, whole=len(kept) == len(words) and len(tokens) < _MOST_TOKENS and not skipped)
