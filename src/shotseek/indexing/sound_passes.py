"""The passes that listen: one writes down speech, and one names other sounds."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shotseek.config import Settings
from shotseek.indexing.passes import Pass
from shotseek.machine import in_parallel
from shotseek.media.sound import PIECE_SECONDS, is_silent
from shotseek.models.checkpoint import Checkpoint
from shotseek.models.speech import Recogniser
from shotseek.models.speech_text import Sentence, Word, sentences_of
from shotseek.models.tagger import CLIP_SECONDS, Tagger
from shotseek.models.voice import RATE, Listener, Window
from shotseek.records import Evidence, Output, PassInfo, Sound, SoundRequest

_SHORTEST_CLIP_SECONDS = 0.5


@dataclass
class _Transcript:
    """What has been heard of one track."""

    listener: Listener = field(default_factory=Listener)
    waiting: list[Sound] = field(default_factory=list)
    words: list[Word] = field(default_factory=list)
    windows: int = 0

    def listen(self) -> list[Window]:
        windows = []
        for piece in self.waiting:
            windows += self.listener.hear(piece.start, piece.samples)
            # A short piece is the track's last. Ending here lets short videos share a batch.
            if len(piece.samples) < PIECE_SECONDS * RATE:
                windows += self.listener.flush()
        self.waiting = []
        return windows


class SpeechPass(Pass):
    """One `Evidence` for each sentence and each shot in which it is spoken."""

    name = "speech"
    tier = 2
    writes_text = True

    def __init__(self, checkpoint: Checkpoint, settings: Settings) -> None:
        self.checkpoint, self.model = checkpoint, Recogniser(checkpoint, settings)
        self.stamp = f"language {settings.language or 'detected'}"
        self._videos: dict[int, dict[int, _Transcript]] = defaultdict(lambda: defaultdict(_Transcript))

    def describe(self) -> PassInfo:
        self.model.load()
        card = json.dumps({"rate": RATE})
        return PassInfo(self.name, "speech", self.checkpoint.spec, self.checkpoint.revision, card)

    def requests(self) -> Sequence[SoundRequest]:
        return [SoundRequest(RATE)]

    def take(self, batch: Sequence[tuple[int, int, Any]]) -> None:
        for video, _, piece in batch:
            self._videos[video][piece.track].waiting.append(piece)
        tracks = [track for tracks in self._videos.values() for track in tracks.values() if track.waiting]
        self._transcribe(tracks, in_parallel(_Transcript.listen, tracks))

    def finish(self, video: int, shots: NDArray[np.float64]) -> Output:
        tracks = list(self._videos.pop(video, {}).values())
        self._transcribe(tracks, [track.listener.flush() for track in tracks])
        evidence = [
            item for each in sentences_of(track.words for track in tracks) for item in _spoken(each, shots)
        ]
        return _output(self.stamp, sum(track.windows for track in tracks), evidence)

    def drop(self, video: int) -> None:
        self._videos.pop(video, None)

    def _transcribe(self, tracks: Sequence[_Transcript], windows: Sequence[list[Window]]) -> None:
        owners = [track for track, own in zip(tracks, windows, strict=True) for _ in own]
        results = self.model.transcribe([window for own in windows for window in own])
        for track, words in zip(owners, results, strict=True):
            track.words += words
            track.windows += 1


class SoundPass(Pass):
    """One `Evidence` for each label and shot, or for each time that the sound returns in a long shot."""

    name = "sounds"
    tier = 2
    writes_text = True
    stamp = f"every {CLIP_SECONDS} s"

    def __init__(self, checkpoint: Checkpoint, settings: Settings) -> None:
        self.checkpoint, self.model = checkpoint, Tagger(checkpoint, settings)
        self._clips: dict[int, list[tuple[float, float, dict[str, float]]]] = defaultdict(list)

    def describe(self) -> PassInfo:
        card = json.dumps({"rate": self.model.ear.rate, "labels": self.model.ear.labels})
        self.model.network("sounds")
        return PassInfo(self.name, "sounds", self.checkpoint.spec, self.checkpoint.revision, card)

    def requests(self) -> Sequence[SoundRequest]:
        return [SoundRequest(self.model.ear.rate)]

    def take(self, batch: Sequence[tuple[int, int, Any]]) -> None:
        rate = self.model.ear.rate
        clips = [(video, clip) for video, _, piece in batch for clip in _clips(piece, rate)]
        for (video, clip), tags in zip(
            clips, self.model.tag([clip.samples for _, clip in clips]), strict=True
        ):
            self._clips[video].append((clip.start, clip.start + len(clip.samples) / rate, tags))

    def finish(self, video: int, shots: NDArray[np.float64]) -> Output:
        clips = sorted(self._clips.pop(video, []), key=lambda clip: clip[0])
        runs: dict[tuple[int, str], list[Evidence]] = defaultdict(list)
        for start, end, tags in clips:
            for shot in np.flatnonzero(_hears(shots, start, end)).tolist():
                first, last = max(start, float(shots[shot, 0])), min(end, float(shots[shot, 1]))
                for label, score in tags.items():
                    _extend(runs[shot, label], Evidence(shot, first, first, last, label, score))
        return _output(self.stamp, len(clips), [item for run in runs.values() for item in run])

    def drop(self, video: int) -> None:
        self._clips.pop(video, None)


def _output(stamp: str, looked_at: int, evidence: list[Evidence]) -> Output:
    return Output(stamp, looked_at, evidence=sorted(evidence, key=lambda item: (item.shot, item.start)))


def _overlaps(shots: NDArray[np.float64], start: float, end: float) -> NDArray[np.float64]:
    """The seconds that each shot shares with a stretch; for one that shares none, minus its distance."""
    return np.minimum(shots[:, 1], end) - np.maximum(shots[:, 0], start)


def _spoken(sentence: Sentence, shots: NDArray[np.float64]) -> Iterator[Evidence]:
    """The sentence once for each shot in which some of its words are mostly spoken."""
    words: dict[int, list[tuple[str, float]]] = defaultdict(list)
    # A comma may have a time of its own, but is not spoken.
    for word in (word for word in sentence.words if any(map(str.isalnum, word.text))):
        shot = int(_overlaps(shots, word.start, word.end).argmax())
        words[shot].append((word.text, round(float(np.clip(word.start, *shots[shot])), 3)))
    for shot, own in words.items():
        yield Evidence(
            shot, own[0][1], sentence.start, sentence.end, sentence.text, sentence.confidence, tuple(own)
        )


def _clips(piece: Sound, rate: int) -> Iterator[Sound]:
    for first in range(0, len(piece.samples), CLIP_SECONDS * rate):
        samples = piece.samples[first : first + CLIP_SECONDS * rate]
        if len(samples) >= _SHORTEST_CLIP_SECONDS * rate and not is_silent(samples):
            yield replace(piece, start=piece.start + first / rate, samples=samples)


def _hears(shots: NDArray[np.float64], start: float, end: float) -> NDArray[np.bool_]:
    """Which shots get a clip's tags: those that share half of the clip, or half of themselves."""
    return _overlaps(shots, start, end) >= np.minimum(shots[:, 1] - shots[:, 0], end - start) / 2


def _extend(run: list[Evidence], heard: Evidence) -> None:
    """Join a tag to the one before if they touch. The surer gives the time and the score."""
    if run and heard.start <= run[-1].end:
        last = run.pop()
        heard = replace(
            max(last, heard, key=lambda item: item.confidence), start=last.start, end=max(last.end, heard.end)
        )
    run.append(heard)
