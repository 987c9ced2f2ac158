"""The frames and the passages of stored text that bear on a question, merged into clips."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np

from shotseek.avs.encoder_source import EncoderSource
from shotseek.avs.query import Query
from shotseek.avs.search import Search
from shotseek.avs.text_sources import quotes
from shotseek.caching import digest
from shotseek.models.checkpoint import full_spec, resolve
from shotseek.qa.frames import Frame, viewable
from shotseek.qa.wording import Asked, telling
from shotseek.records import Floats, Rows, text_name
from shotseek.store.cache import Cache
from shotseek.store.catalogue import Video, split_shot_id
from shotseek.store.evidence import find_phrase, find_words, read_evidence
from shotseek.store.terms import terms

_RELATED = 0.5  # the cosine of sentence embeddings from which a passage counts without a word in common
_SAME_CLIP_SECONDS = 3


class Passage(NamedTuple):
    """Stored text, with the frame at its time. It is `literal` if it has all the words looked for."""

    frame: Frame
    text: str
    kind: str
    literal: bool = False
    confidence: float = 0.5


@dataclass(frozen=True)
class Clip:
    """A moment to answer from. `relevance` is the encoders' cosine, where they found it."""

    frame: Frame
    passages: tuple[Passage, ...] = ()
    relevance: float = 0.0
    is_shown: bool = True  # or else its frame has no picture, or that of another clip


class Retriever:
    """Looks in one video, or else in all of a search's scope."""

    def __init__(self, search: Search, video: Video | None, cache: Cache) -> None:
        self._cache = cache
        self._search, self.video, self.snapshot = search, video, search.scope.snapshot
        self._encoders = {
            name: source
            for name, source in search.sources.items()
            if isinstance(source, EncoderSource) and source.scanner.card.reads_text
        }
        self.kinds = [
            name.partition(":")[0] for name, info in self.snapshot.passes.items() if info.kind == "text"
        ]
        """Of text: speech, captions, sounds or objects."""

    @property
    def reads_text(self) -> bool:
        return bool(self._encoders)

    def frames(self, text: str, count: int) -> list[Clip]:
        """The frames that the dual encoders find nearest to a text, best first."""
        if not self._encoders:
            return []
        vectors, shots = self.embed([text]), self._best_shots(text, count)
        found: list[Clip] = []
        for video, wanted in shots:
            rows, cosines = self.curves(video, vectors)
            places = np.flatnonzero(np.isin(rows.get("shot", []), wanted))
            for place in places[np.argsort(-cosines[places, 0], kind="stable")[:count]]:
                frame = Frame(video, int(rows["shot"][place]), float(rows["time"][place]))
                found.append(Clip(frame, relevance=float(cosines[place, 0])))
        found.sort(key=lambda clip: -clip.relevance)
        return [clip for clip in self.shown(found) if clip.is_shown][:count]

    def shown(self, clips: Sequence[Clip]) -> list[Clip]:
        """The same clips, each with the picture that there is for it."""
        frames = viewable(self.snapshot, [clip.frame for clip in clips])
        return [
            replace(clip, frame=frames.get(place, clip.frame), is_shown=place in frames)
            for place, clip in enumerate(clips)
        ]

    def embed(self, texts: Sequence[str]) -> dict[str, Floats]:
        """(texts, dimensions) for each dual encoder."""
        return {name: np.stack(self._embed(name, texts)) for name in self._encoders}

    def _embed(self, name: str, texts: Sequence[str]) -> list[Floats]:
        def compute(missing: list[str]) -> list[Floats]:
            queries = [Query(by_key[key]) for key in missing]
            return list(np.array(list(map(self._encoders[name].scanner.embed(queries).of, queries))))

        settings, keys = self._search.settings, [digest(ascii(text)) for text in texts]
        by_key = dict(zip(keys, texts, strict=True))
        tuned = settings.query_encoder and resolve(full_spec(settings.query_encoder)).revision
        shelf = f"texts {self._search.offers[name].revision} {tuned} {settings.precision}"
        return self._cache.fetch(shelf, keys, compute, len(texts))

    def curves(self, video: Video, vectors: dict[str, Floats]) -> tuple[Rows, Floats]:
        """Where a video's stored frames are, and (frames, texts): the mean cosine of their encoders."""
        places: Rows = {}
        cosines = []
        for name, texts in vectors.items():
            if not (rows := self.snapshot.rows(name, video.id)):
                continue
            # BLIP-2 has several vectors for a frame, and scores it by the nearest.
            again = (np.diff(rows["time"], prepend=-1) == 0) & (np.diff(rows["shot"], prepend=-1) == 0)
            firsts = np.flatnonzero(~again)
            places = places or {column: rows[column][firsts] for column in ("shot", "time", "start", "end")}
            if np.array_equal(places["time"], rows["time"][firsts], equal_nan=True):
                cosines.append(np.maximum.reduceat(rows["vector"].astype(np.float32) @ texts.T, firsts))
        return places, np.mean(cosines, axis=0) if cosines else np.empty((0, 1), np.float32)

    def passages(self, asked: Asked, count: int) -> list[Passage]:
        """The best stored text: that with the question's words, and then that with its meaning."""
        if not asked.subject:
            return self._spread_speech(count)
        kinds = [kind for kind in self.kinds if kind == "speech" or not asked.spoken]
        if quoted := asked.spoken and quotes(asked.text):
            ranked = [self._by_phrase(quoted[0])] * len(kinds)
        else:
            ranked = [
                chain(
                    self._by_words(kind, asked.subject, count), self._by_meaning(kind, asked.subject, count)
                )
                for kind in kinds
            ]
        found: dict[object, Passage] = {}
        for passage in filter(None, chain(*zip_longest(*ranked))):
            if passage.literal or not asked.is_verbatim:
                found.setdefault((passage.frame.video.id, passage.frame.shot, passage.text), passage)
        return sorted(found.values(), key=lambda passage: not passage.literal)[:count]

    def stored_at(self, frame: Frame, kind: str) -> tuple[Passage, ...]:
        """What one of the library's passes has written of this moment."""
        stored = read_evidence(self.snapshot.folder, frame.video.id, text_name(kind))
        return tuple(
            Passage(frame, item.text, kind)
            for item in stored
            if item.shot == frame.shot and not (frame.time < item.start or frame.time > item.end)
        )

    def _best_shots(self, text: str, count: int) -> list[tuple[Video, Sequence[int]]]:
        if self.video:
            return [(self.video, range(len(self.video.shots)))]
        ((rows, _),) = replace(self._search, sources=self._encoders).rank([Query(text)], count)
        shots: dict[Video, list[int]] = {}
        for video, shot in map(self._search.scope.locate, rows.tolist()):
            shots.setdefault(video, []).append(shot)
        return list(shots.items())

    def _spread_speech(self, count: int) -> list[Passage]:
        """Sentences from all over the video, for a question that gives nothing to look for."""
        if not (video := self.video):
            return []
        said = read_evidence(self.snapshot.folder, video.id, text_name("speech"))
        picked = [said[int((part + 0.5) / count * len(said))] for part in range(count) if said]
        return [
            Passage(Frame(video, item.shot, item.time), item.text, "speech") for item in dict.fromkeys(picked)
        ]

    def _by_phrase(self, phrase: str) -> Iterator[Passage]:
        for video_id, time, item in find_phrase(self.snapshot.folder, text_name("speech"), terms(phrase)):
            if self._holds(video_id, item.shot):
                frame = Frame(self.snapshot.videos[video_id], item.shot, time)
                yield Passage(frame, item.text, "speech", True, item.confidence)

    def _by_words(self, kind: str, text: str, count: int) -> Iterator[Passage]:
        """Passages with at least half of the telling words, those with the most first."""
        wanted, folder, name = telling(text), self.snapshot.folder, text_name(kind)
        scores: dict[tuple[str, int], list[float]] = {}
        for word in wanted:
            for match in find_words(folder, name, [word]):
                if self._holds(match.video_id, match.shot):
                    scores.setdefault((match.video_id, match.place), []).append(match.bm25)
        best = sorted(scores.items(), key=lambda entry: (-len(entry[1]), -sum(entry[1]), entry[0]))
        for (video_id, place), matched in best[:count]:
            for item in (
                read_evidence(folder, video_id, name, place) if 2 * len(matched) >= len(wanted) else ()
            ):
                frame = Frame(self.snapshot.videos[video_id], item.shot, item.time)
                yield Passage(frame, item.text, kind, len(matched) == len(wanted), item.confidence)

    def _by_meaning(self, kind: str, text: str, count: int) -> Iterator[Passage]:
        name = f"{kind}:meaning"
        if name not in self._search.sources:
            return
        for hit in replace(self._search, sources={name: self._search.sources[name]}).hits(Query(text), count):
            video_id, shot = split_shot_id(hit.shot_id) or ("", 0)
            if hit.text and hit.raw[name] >= _RELATED and self._holds(video_id, shot):
                time = np.nan if hit.time is None else hit.time
                yield Passage(Frame(self.snapshot.videos[video_id], shot, time), hit.text, kind)

    def _holds(self, video_id: str, shot: int) -> bool:
        is_wanted = self.video is None or video_id == self.video.id
        return is_wanted and self._search.scope.row_at(video_id, shot) is not None


def merge(frames: Sequence[Clip], passages: Sequence[Passage], count: int) -> list[Clip]:
    """Take frames and passages in turn until there are `count` clips. A passage joins a clip that is near."""
    clips: list[Clip] = []
    for frame, passage in zip_longest(frames, passages):
        if frame and len(clips) < count and all(clip.frame != frame.frame for clip in clips):
            clips.append(frame)
        if not passage:
            continue
        place = next((place for place, clip in enumerate(clips) if _is_near(clip.frame, passage.frame)), None)
        if place is not None:
            clips[place] = replace(clips[place], passages=(*clips[place].passages, passage))
        elif len(clips) < count:
            clips.append(Clip(passage.frame, (passage,)))
    return clips


def _is_near(one: Frame, other: Frame) -> bool:
    is_far = abs(one.time - other.time) > _SAME_CLIP_SECONDS  # never, where there are no times
    return (one.video.id, one.shot) == (other.video.id, other.shot) and not is_far
