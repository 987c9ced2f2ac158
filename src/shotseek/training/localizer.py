"""Train the Localizer on moment labels, or on the Answerer's (SeViLA: Yu and others, NeurIPS 2023)."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any, Literal, NamedTuple

import torch
from pydantic import Field

from shotseek.caching import digest
from shotseek.config import Settings
from shotseek.errors import FormatError
from shotseek.models.reader import Prompt
from shotseek.qa.answers import FRAMES
from shotseek.qa.frames import Frame
from shotseek.qa.localizer import CANDIDATES, SHORTLIST, choose
from shotseek.qa.prompts import ANSWER_TOKENS, blind_shares, localizer_prompt
from shotseek.qa.retrieval import Retriever
from shotseek.qa.wording import Asked
from shotseek.runs.moments import read_moment_queries
from shotseek.training.data import match_labels
from shotseek.training.questions import QuestionOptions, QuestionRecipe, Solved, asked_in, read_solved, says
from shotseek.training.recipe import Job

_VALIDATED = 2  # good frames of an example, and as many bad ones


class LocalizerOptions(QuestionOptions):
    epochs: int = Field(2, ge=1)
    objective: Literal["moments", "reverse_chain"] = "moments"
    method: Literal["shortlist", "localize"] = "shortlist"


class _Moment(NamedTuple):
    asked: Asked
    windows: tuple[tuple[float, float], ...]


class _Example(NamedTuple):
    prompt: Prompt
    good: list[Frame]
    bad: list[Frame]


class LocalizerRecipe(QuestionRecipe[_Example]):
    """A step takes one good and one bad frame for each question, among those that the method will score."""

    options_type = LocalizerOptions
    measure = "AUC"

    def __init__(self, job: Job, options: LocalizerOptions) -> None:
        self._method = options.method
        labels: Any = _read_moments(job) if options.objective == "moments" else read_solved(job)
        super().__init__(job, options)
        self._gather(labels, self._example, options.validation)

    @staticmethod
    def default_model(settings: Settings) -> str:
        return settings.localizer or settings.answerer

    def _example(self, label: _Moment | Solved, retriever: Retriever) -> _Example | None:
        if self._method == "localize":
            clips = choose(label.asked, retriever, self._witnesses, "uniform", CANDIDATES)
        else:
            clips = choose(label.asked, retriever, self._witnesses, "encoder", SHORTLIST * FRAMES)
        frames = sorted((clip.frame for clip in clips), key=lambda frame: digest(frame.key))  # in no order
        if isinstance(label, Solved):
            verdicts = self._answered_from(frames, label)
        else:
            verdicts = [any(start <= each.time <= end for start, end in label.windows) for each in frames]
        good = [frame for frame, verdict in zip(frames, verdicts, strict=True) if verdict]
        bad = [frame for frame, verdict in zip(frames, verdicts, strict=True) if not verdict]
        if not (good and bad and self._eyes.features(frames)):
            return None
        return _Example(localizer_prompt(label.asked.text, label.asked.choices), good, bad)

    def _answered_from(self, frames: Sequence[Frame], solved: Solved) -> list[bool]:
        """Whether the Answerer is right from each frame alone."""
        prompt, right = solved.prompt()
        answerer, alone = self._witnesses.answerer, [[frame] for frame in frames]
        if right is None:
            return [
                says(written, solved.answers) for written in answerer.write(alone, prompt, 1, ANSWER_TOKENS)
            ]
        scores, shares = answerer.score(alone, prompt), blind_shares(prompt)
        if shares.any() and not answerer.is_remote:
            scores = scores - shares * answerer.score([[]], prompt)
        return (scores.argmax(axis=1) == right).tolist()

    def loss(self, batch: Sequence[_Example]) -> Any:
        odds = [
            sign * self._odds(frames[torch.randint(len(frames), ())], prompt)
            for prompt, good, bad in batch
            for sign, frames in ((1, good), (-1, bad))
        ]
        return -torch.nn.functional.logsigmoid(torch.stack(odds)).mean()

    def score(self) -> float:
        """How often a good frame scores above a bad one for the same question."""
        shares = []
        for prompt, *sides in self.validation:
            good, bad = (
                torch.stack([self._odds(each, prompt) for each in side[:_VALIDATED]]) for side in sides
            )
            shares.append(((good[:, None] - bad).sign().mean().item() + 1) / 2)
        return fmean(shares)

    def _odds(self, frame: Frame, prompt: Prompt) -> Any:
        yes, no = self._log_likelihoods([frame], prompt)
        return yes - no


def _read_moments(job: Job) -> dict[str, list[_Moment]]:
    assert job.labels
    try:
        queries = read_moment_queries(job.labels)
    except FormatError as error:
        raise FormatError(f"{error} For a file of questions, set objective=reverse_chain.") from error
    labels: dict[str, list[_Moment]] = {}
    for query in queries:
        if not query.windows:
            raise FormatError(f"{job.labels}: query {query.id} has no start and end. Add them, or remove it.")
        labels.setdefault(query.video, []).append(_Moment(asked_in(job, query.id, query.text), query.windows))
    return match_labels(job, labels)
