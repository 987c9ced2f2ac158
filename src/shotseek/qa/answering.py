"""Answer a question from retrieved clips (Chun and Hsu, Stanford 2024), and cite them.

A model chooses or writes the answer alone. What is cited, and at what time, comes from the clips.
"""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from shotseek.errors import ShotseekWarning
from shotseek.models.reader import Prompt
from shotseek.qa.answers import Answer, Approach, Citation
from shotseek.qa.frames import Frame
from shotseek.qa.localizer import choose
from shotseek.qa.presence import presence, standing
from shotseek.qa.prompts import ANSWER_TOKENS, DESCRIBE, answerer_prompt, blind_shares
from shotseek.qa.retrieval import Clip, Passage, Retriever, merge
from shotseek.qa.witness import Witness, Witnesses
from shotseek.qa.wording import Asked
from shotseek.records import Floats, known

NO_ANSWER = Answer(None, 0.0, ())

_ODDS_SCALE = 0.35  # makes the summed log-odds of presence into true ones
_FAINT = 1.5  # standard deviations, below which the encoders have not seen a question's subject
_BASELINES = ("uniform", "voting", "localize")  # SeViLA's own forms, in which only the answerer has a say
_SEEN = ("captions", "objects")  # the kinds of stored text that tell of the picture


def answer(asked: Asked, retriever: Retriever, witnesses: Witnesses, approach: Approach) -> Answer:
    return _Inquiry(asked, retriever, witnesses, approach).answer()


@dataclass(frozen=True)
class _Inquiry:
    asked: Asked
    retriever: Retriever
    witnesses: Witnesses
    approach: Approach

    def answer(self) -> Answer:
        asked, approach = self.asked, self.approach
        reads = approach.retrieve != "frames" and approach.method not in _BASELINES
        passages = self.retriever.passages(asked, approach.k) if reads else []
        if asked.spoken and reads and (passages or not approach.guesses):
            return self._from_speech(passages)
        if asked.sought and not asked.is_about_sight and (heard := self._yes_from(passages, "sounds")):
            return heard
        if asked.sought and asked.is_about_sound and not approach.guesses:
            self._require("sounds", "what is heard")
            return NO_ANSWER
        if asked.asks_when and asked.is_about_sight and not approach.guesses:
            passages = [each for each in passages if each.kind in _SEEN]
        looks = approach.retrieve != "text"
        frames = choose(asked, self.retriever, self.witnesses, approach.method, approach.k) if looks else []
        if not (clips := merge(frames, passages, approach.k)):
            if looks and not (self.retriever.reads_text or self.retriever.video):
                _warn("No encoder of this library reads text, so its frames can be asked only with --video.")
            elif looks:
                _warn("There is no picture to look at: the footage has none, or only its vectors are stored.")
            return NO_ANSWER
        clips = self.retriever.shown(clips)
        if any(clip.frame.thumbnail for clip in clips):
            _warn("A video's file is missing or changed, so thumbnails stand in for its frames.")
        if approach.method == "text":
            return self._from_text(clips)
        seen = [clip for clip in clips if clip.is_shown]
        if asked.sought and not seen and not approach.guesses:
            if not (written := self._yes_from(passages, *_SEEN)):
                _warn_of_mention(_citations(clips), asked)
            return written or NO_ANSWER
        if approach.method not in _BASELINES and seen:
            if asked.sought:
                return self._whether(seen, passages)
            is_open = not (asked.choices or asked.is_yes_or_no)
            if is_open and not (passages or approach.guesses or self._sees_subject(seen)):
                return NO_ANSWER
        is_ranked = asked.subject and approach.method not in ("uniform", "voting") and not approach.guesses
        if asked.asks_when and is_ranked and all(each.kind != "speech" for each in passages):
            return self._when(clips)
        return self._from_frames([self._with_speech(clip) for clip in clips] if reads else clips)

    def _from_speech(self, passages: Sequence[Passage]) -> Answer:
        self._require("speech", "what is said")
        if not passages:
            return NO_ANSWER
        clips = [Clip(passage.frame, (passage,), is_shown=False) for passage in passages]
        if self.asked.is_yes_or_no and (said := self._yes_from(passages, "speech")):
            return said
        if self.asked.asks_when and not self.approach.guesses:
            return self._when(clips, passages[0].confidence)
        return self._from_text(clips) if self.approach.method == "text" else self._from_frames(clips)

    def _require(self, kind: str, topic: str) -> None:
        if kind not in self.retriever.kinds:
            noun = kind.rstrip("s")
            _warn(f"The question is about {topic}, and no {noun} is indexed. Index it with `--with {kind}`.")

    def _yes_from(self, passages: Sequence[Passage], *kinds: str) -> Answer | None:
        """Yes, if stored text of these kinds has the very words."""
        clips = [Clip(each.frame, (each,)) for each in passages if each.literal and each.kind in kinds]
        return self._settled("yes", clips[0].passages[0].confidence, clips) if clips else None

    def _whether(self, clips: Sequence[Clip], passages: Sequence[Passage]) -> Answer:
        """One frame is enough for yes, and only such frames are cited. No cites all that were looked at.

        Text that names the thing speaks against a no, so it is given in a warning and never as its evidence.
        """
        asked, frames = self.asked, [clip.frame for clip in clips]
        odds = presence(asked, frames, self.retriever, self.witnesses, must_guess=bool(self.approach.guesses))
        if not (answered := ~np.isnan(odds)).any():
            return NO_ANSWER
        frames, odds = list(compress(frames, answered)), odds[answered]
        confidence = 1 / (1 + math.exp(-_ODDS_SCALE * abs(odds.max())))
        if showing := [frames[place] for place in np.argsort(-odds, kind="stable") if odds[place] > 0]:
            listed = (each for frame in showing for each in self.retriever.stored_at(frame, "objects"))
            naming = {each.frame: (each,) for each in listed if asked.is_named_in(each.text)}
            return self._settled("yes", confidence, [Clip(frame, naming.get(frame, ())) for frame in showing])
        found = self._settled("no", confidence, list(map(Clip, frames)))
        stored = _citations([Clip(each.frame, (each,)) for each in passages])
        _warn_of_mention([*stored, *found.evidence], asked)
        evidence = (
            replace(each, text="", source="frame") if asked.is_named_in(each.text) else each
            for each in found.evidence
        )
        return replace(found, evidence=tuple(dict.fromkeys(evidence)))

    def _sees_subject(self, clips: Sequence[Clip]) -> bool:
        """False only if neither the encoders nor the answerer find what an open question is about."""
        subject, frames = self.asked.subject, [clip.frame for clip in clips]
        if not subject or standing(subject, frames, self.retriever).max() >= _FAINT:
            return True
        prompt = answerer_prompt(Asked(f"Is there {subject}?"))
        return bool(self.witnesses.answerer.odds(frames, prompt).max() > 0)

    def _when(self, clips: Sequence[Clip], confidence: float = 0.5) -> Answer:
        time = known(clips[0].frame.time)
        place = clips[0].frame.video.shot_id(clips[0].frame.shot) if time is None else f"{time:.1f} s"
        return self._settled(f"at {place}", confidence, clips)

    def _from_text(self, clips: Sequence[Clip]) -> Answer:
        """The paper's way: a language model reads the stored text, and a description of each frame."""
        clips = [each for clip in clips if (each := self._described(clip)).passages]
        return self._read([[]], clips, is_text=True) if clips else NO_ANSWER

    def _from_frames(self, clips: Sequence[Clip]) -> Answer:
        frames = sorted((clip.frame for clip in clips if clip.is_shown), key=lambda frame: frame.order)
        groups = [[frame] for frame in frames] if self.approach.method == "voting" else [frames]
        return self._read(groups, clips, is_text=False)

    def _read(self, groups: Sequence[Sequence[Frame]], clips: Sequence[Clip], *, is_text: bool) -> Answer:
        """Each group of frames has a vote, and likelihood decides among equal votes."""
        witness = self.witnesses.language_model if is_text else self.witnesses.answerer
        in_order = sorted(
            (each for clip in clips for each in clip.passages), key=lambda each: each.frame.order
        )
        prompt = answerer_prompt(self.asked, list(dict.fromkeys(each.text for each in in_order)))
        if prompt.replies:
            texts: Sequence[str] = self.asked.choices or ("yes", "no")
            scores = witness.score(groups, prompt)
            if not witness.is_remote:
                scores = scores - self._leaning(
                    witness, prompt, is_vague=is_text and not any(each.literal for each in in_order)
                )
            elif not np.ptp(scores):
                return NO_ANSWER
            shares = _softmax(scores)
        else:
            count, quoted = self.approach.guesses or 1, [each.frame for each in in_order]
            written = list(map(dict, witness.write(groups, prompt, count, ANSWER_TOKENS, quoted)))
            if not (texts := list(dict.fromkeys(text for each in written for text in each))):
                return NO_ANSWER
            shares = np.exp(
                [[each.get(text, -np.inf) for text in texts] for each in written], dtype=np.float32
            )
        votes, means = np.bincount(shares.argmax(axis=1), minlength=len(texts)), shares.mean(axis=0)
        order = np.lexsort((-means, -votes))
        ranked = tuple(texts[place] for place in order)
        return Answer(ranked[0], float(means[order[0]]), self._cited(clips), ranked)

    def _leaning(self, witness: Witness, prompt: Prompt, *, is_vague: bool) -> Floats:
        """What the replies score for reasons other than the evidence."""
        if is_vague and self.asked.is_yes_or_no:  # a small language model says yes even to unrelated text
            ((yes, no),) = witness.score([[]], answerer_prompt(self.asked, ["a picture"]))
            return np.array([max(yes - no, 0), 0], np.float32)
        shares = blind_shares(prompt)
        return shares * witness.score([[]], answerer_prompt(self.asked))[0] if shares.any() else shares

    def _settled(self, text: str, confidence: float, clips: Sequence[Clip]) -> Answer:
        other = {"yes": ("no",), "no": ("yes",)}.get(text, ())
        return Answer(text, confidence, self._cited(clips), (text, *other))

    def _with_speech(self, clip: Clip) -> Clip:
        return (
            clip if clip.passages else replace(clip, passages=self.retriever.stored_at(clip.frame, "speech"))
        )

    def _described(self, clip: Clip) -> Clip:
        """The clip with words for its frame, if it has none: a stored caption, or else the answerer's."""
        if passages := clip.passages or self.retriever.stored_at(clip.frame, "captions"):
            return replace(clip, passages=passages)
        (replies,) = self.witnesses.answerer.write([[clip.frame]], DESCRIBE, 1, ANSWER_TOKENS)
        return replace(clip, passages=tuple(Passage(clip.frame, text, "frame") for text, _ in replies))

    def _cited(self, clips: Sequence[Clip]) -> tuple[Citation, ...]:
        return _citations(list(map(self._described, clips)) if self.approach.describe else clips)


def _citations(clips: Sequence[Clip]) -> tuple[Citation, ...]:
    passages = (each for clip in clips for each in clip.passages or [Passage(clip.frame, "", "frame")])
    citations = (
        Citation(frame.video.id, frame.video.shot_id(frame.shot), known(frame.time), text, kind)
        for frame, text, kind, *_ in passages
    )
    return tuple(dict.fromkeys(citations))


def _warn_of_mention(citations: Sequence[Citation], asked: Asked) -> None:
    if found := next((each for each in citations if asked.is_named_in(each.text)), None):
        place = found.shot_id if found.time is None else f"{found.time:.1f} s of {found.video_id}"
        _warn(f"It was not seen, but is named at {place} ({found.source}): {found.text[:200]!r}. Look there.")


def _softmax(scores: Floats) -> Floats:
    powers = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def _warn(message: str) -> None:
    warnings.warn(message, ShotseekWarning, stacklevel=5)
