"""What the answerer and the localizer share: labelled questions, and the frames that `ask` takes for them."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import Field

from shotseek.errors import FormatError, MediaError, UsageError
from shotseek.models.reader import Prompt, Reply
from shotseek.qa.frames import Frame
from shotseek.qa.prompts import answerer_prompt
from shotseek.qa.retrieval import Retriever
from shotseek.qa.witness import Witness, Witnesses
from shotseek.qa.wording import Asked
from shotseek.runs.answer_metrics import answer_words
from shotseek.runs.questions import read_questions
from shotseek.store.cache import open_cache
from shotseek.training.data import match_labels, split_videos
from shotseek.training.recipe import Example, Job, Recipe
from shotseek.training.student import ChatStudent, StudentOptions

Label = TypeVar("Label")

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Solved:
    """A question with its right answers, of which the first is taught."""

    asked: Asked
    answers: tuple[str, ...]

    def prompt(self) -> tuple[Prompt, int | None]:
        """With the place of the right one among its replies, or None for an open question."""
        prompt, word = answerer_prompt(self.asked), self.answers[0].strip(" .").capitalize()
        if self.asked.choices:
            return prompt, self.asked.choices.index(self.answers[0])
        if word in prompt.replies:
            return prompt, prompt.replies.index(word)
        return replace(prompt, replies=()), None


class QuestionOptions(StudentOptions):
    epochs: int = Field(1, ge=1)
    batch_size: int = Field(8, ge=1)
    micro_batch: int = Field(2, ge=0)


class QuestionRecipe(Recipe[Example]):
    """Frames are chosen once, before the first step. Their features are in the cache that `ask` uses."""

    def __init__(self, job: Job, options: QuestionOptions) -> None:
        self._job, cache = job, open_cache(job.settings)
        self._student = ChatStudent(job, options)
        self.model, self.mixed_precision = self._student.model, self._student.mixed_precision
        self._witnesses = Witnesses(job.settings, cache)
        self._eyes = Witness(job.base.spec, job.settings, cache)
        self._eyes.reader = self._student.reader

    def _gather(
        self,
        labels: Mapping[str, Sequence[Label]],
        example_of: Callable[[Label, Retriever], Example | None],
        validation: float,
    ) -> None:
        """Set both sides to the examples that the labels give."""
        job, examples = self._job, {}
        assert job.retriever
        for video, own in labels.items():
            try:
                retriever = job.retriever(job.videos[video])
                if made := list(filter(None, (example_of(label, retriever) for label in own))):
                    examples[video] = made
            except MediaError as error:
                job.failed[job.videos[video]] = str(error)
            job.progress("frames", len(labels), 1)
        _log.info(
            "Of %d labels, %d give an example.",
            *(sum(map(len, each.values())) for each in (labels, examples)),
        )
        self.training, self.validation = (
            [example for video in side for example in examples[video]]
            for side in split_videos(examples, validation)
        )

    def _log_likelihoods(self, frames: Sequence[Frame], prompt: Prompt) -> Any:
        return self._student.log_likelihoods(
            self._eyes.features(frames), prompt.text, prompt.opening, prompt.replies
        )

    def save(self, folder: Path) -> None:
        self._student.save(folder)

    def saved(self, folder: Path) -> None:
        self._student.saved(folder)


def read_solved(job: Job) -> dict[str, list[Solved]]:
    assert job.labels
    labels: dict[str, list[Solved]] = {}
    for question in read_questions(job.labels):
        right = question.answers if question.choice is None else (question.choices[question.choice],)
        if not question.video or not right or (question.choices and right[0] not in question.choices):
            raise FormatError(
                f"{job.labels}: question {question.id} needs its video, and its right answer or choice. "
                "Add them, or remove it."
            )
        labels.setdefault(question.video, []).append(
            Solved(asked_in(job, question.id, question.text, question.choices), right)
        )
    return match_labels(job, labels)


def asked_in(job: Job, id: str, text: str, choices: tuple[str, ...] = ()) -> Asked:
    try:
        return Asked(text, choices)
    except UsageError as error:
        raise FormatError(f"{job.labels}, id {id}: {error}") from error


def says(written: Sequence[Reply], answers: Iterable[str]) -> bool:
    return any(answer_words(reply.text) == answer_words(answer) for reply in written for answer in answers)
