"""Answer a question from retrieved clips (Chun and Hsu, Stanford 2024), and cite them.

A model chooses or writes the answer alone. What is cited, and at what time, comes from the clips.
"""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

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
        heard = [each for each in passages if each.kind == "sounds" and each.literal]
        if asked.sought and (heard or asked.is_about_sound):
            clips = [Clip(each.frame, (each,)) for each in heard]
            return self._settled("yes", heard[0].confidence, clips) if heard else NO_ANSWER
        looks = approach.retrieve != "text"
        frames = choose(asked, self.retriever, self.witnesses, approach.method, approach.k) if looks else []
        if not (clips := merge(frames, passages, approach.k)):
            if looks and not self.retriever.reads_text:
                _warn("No encoder of this library reads text, so its frames can be asked only with --video.")
            return NO_ANSWER
        clips = self.retriever.shown(clips)
        if any(clip.frame.thumbnail for clip in clips):
            _warn("A video's file is missing or changed, so thumbnails stand in for its frames.")
        if approach.method == "text":
            return self._from_text(clips)
        seen = [clip for clip in clips if clip.is_shown]
        if approach.method not in _BASELINES and seen:
            if asked.sought:
                return self._whether(seen)
            if not (
                asked.choices
                or asked.is_yes_or_no
                or passages
                or approach.guesses
                or self._sees_subject(seen)
            ):
                return NO_ANSWER
        if asked.asks_when and not approach.guesses and all(each.kind != "speech" for each in passages):
            return self._when(clips)
        return self._from_frames([self._with_speech(clip) for clip in clips] if reads else clips)

    def _from_speech(self, passages: Sequence[Passage]) -> Answer:
        if "speech" not in self.retriever.kinds:
            _warn(
                "The question is about what is said, and no speech is indexed. Index it with `--with speech`."
            )
        if not passages:
            return NO_ANSWER
        clips = [Clip(passage.frame, (passage,), is_shown=False) for passage in passages]
        if self.asked.is_yes_or_no and passages[0].literal:
            return self._settled(
                "yes", passages[0].confidence, [each for each in clips if each.passages[0].literal]
            )
        if self.asked.asks_when:
            return self._when(clips, passages[0].confidence)
        return self._from_text(clips) if self.approach.method == "text" else self._from_frames(clips)

    def _whether(self, clips: Sequence[Clip]) -> Answer:
        """One frame is enough for yes, and only such frames are cited. No cites all that were looked at."""
        frames = [clip.frame for clip in clips]
        clips = [Clip(frame, self.retriever.stored_at(frame, "objects")) for frame in frames]
        odds = presence(self.asked, frames, self.retriever, self.witnesses)
        showing = [clips[place] for place in np.argsort(-odds, kind="stable") if odds[place] > 0]
        confidence = 1 / (1 + math.exp(-_ODDS_SCALE * abs(odds.max())))
        return self._settled("yes" if showing else "no", confidence, showing or clips)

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
            written = [
                dict(each)
                for each in witness.write(groups, prompt, self.approach.guesses or 1, ANSWER_TOKENS)
            ]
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
        clips = list(map(self._described, clips)) if self.approach.describe else clips
        passages = (each for clip in clips for each in clip.passages or [Passage(clip.frame, "", "frame")])
        citations = (
            Citation(frame.video.id, frame.video.shot_id(frame.shot), known(frame.time), text, kind)
            for frame, text, kind, *_ in passages
        )
        return tuple(dict.fromkeys(citations))


def _softmax(scores: Floats) -> Floats:
    powers = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def _warn(message: str) -> None:
    warnings.warn(message, ShotseekWarning, stacklevel=5)
