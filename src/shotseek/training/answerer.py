"""Train the Answerer on the frames that the Localizer picks (SeViLA: Yu and others, NeurIPS 2023)."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, Literal, NamedTuple

import torch
from pydantic import Field

from shotseek.config import Settings
from shotseek.models.reader import Prompt
from shotseek.qa.answers import FRAMES, MAX_FRAMES
from shotseek.qa.frames import Frame
from shotseek.qa.localizer import choose
from shotseek.qa.prompts import ANSWER_TOKENS, blind_shares
from shotseek.qa.retrieval import Retriever
from shotseek.training.questions import QuestionOptions, QuestionRecipe, Solved, read_solved, says
from shotseek.training.recipe import Job


class AnswererOptions(QuestionOptions):
    method: Literal["auto", "encoder", "shortlist", "localize", "uniform"] = "auto"
    frames: int = Field(FRAMES, ge=1, le=MAX_FRAMES)


class _Example(NamedTuple):
    solved: Solved
    frames: list[Frame]


class AnswererRecipe(QuestionRecipe[_Example]):
    options_type = AnswererOptions
    measure = "accuracy"

    def __init__(self, job: Job, options: AnswererOptions) -> None:
        def example(solved: Solved, retriever: Retriever) -> _Example | None:
            clips = choose(solved.asked, retriever, self._witnesses, options.method, options.frames)
            frames = sorted((clip.frame for clip in clips), key=lambda frame: frame.time)
            return _Example(solved, frames) if self._eyes.features(frames) else None

        labels = read_solved(job)
        super().__init__(job, options)
        self._gather(labels, example, options.validation)

    @staticmethod
    def default_model(settings: Settings) -> str:
        return settings.answerer

    def loss(self, batch: Sequence[_Example]) -> Any:
        return torch.stack([self._loss(*example) for example in batch]).mean()

    def _loss(self, solved: Solved, frames: Sequence[Frame]) -> Any:
        prompt, right = solved.prompt()
        if right is None:
            reply = f"{solved.answers[0].rstrip('. ')}."
            return -self._log_likelihoods(frames, replace(prompt, replies=(reply,)))[0]
        return -self._choice_scores(frames, prompt).log_softmax(0)[right]

    def score(self) -> float:
        return fmean(self._is_right(*example) for example in self.validation)

    def _is_right(self, solved: Solved, frames: Sequence[Frame]) -> bool:
        prompt, right = solved.prompt()
        if right is None:
            written = self._student.reader.write(self._eyes.features(frames), prompt, 1, ANSWER_TOKENS)
            return says(written, solved.answers)
        return bool(self._choice_scores(frames, prompt).argmax() == right)

    def _choice_scores(self, frames: Sequence[Frame], prompt: Prompt) -> Any:
        scores, shares = self._log_likelihoods(frames, prompt), torch.from_numpy(blind_shares(prompt))
        return scores - shares * self._log_likelihoods([], prompt) if shares.any() else scores
