"""The one training loop. Imports torch."""

import json
import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from shotseek.errors import FormatError, ModelError
from shotseek.training.recipe import Job, Options, Recipe

_MAX_GRADIENT_NORM = 1.0
_CHECKPOINT_SECONDS = 20.0
_WORK_FOR_A_CHECKPOINT = 30  # times the seconds that the last one took to write

_log = logging.getLogger(__name__)


@dataclass
class History:
    losses: list[float] = field(default_factory=list)  # of each step
    scores: dict[int, float] = field(default_factory=dict)  # by the number of steps taken
    best_step: int = 0


def seed_torch(*keys: int) -> None:
    torch.manual_seed(int(np.random.SeedSequence(keys).generate_state(1)[0]))


def autocast(recipe: Recipe[Any], job: Job) -> Any:
    kind = torch.device(job.settings.device).type
    return torch.autocast(kind, torch.bfloat16, enabled=recipe.mixed_precision)


class Loop:
    """All that is random in a step follows from the seed and the step's number, so it resumes exactly."""

    def __init__(self, recipe: Recipe[Any], options: Options, job: Job, checkpoint: Path) -> None:
        self._recipe, self._options, self._job, self._file = recipe, options, job, checkpoint
        self._accelerator = Accelerator(device_placement=False)
        self._trained = {name: each for name, each in recipe.model.named_parameters() if each.requires_grad}
        self._optimizer = torch.optim.AdamW(
            self._trained.values(), options.learning_rate, weight_decay=options.weight_decay, fused=True
        )
        self._epoch_steps = math.ceil(len(recipe.training) / options.batch_size)
        self._steps = options.epochs * self._epoch_steps
        self._best: dict[str, Any] = {}
        self._history = History()
        self._checkpoint_due = time.monotonic() + _CHECKPOINT_SECONDS

    def run(self, on_score: Callable[[History], None]) -> History:
        """Train, and leave the model with the weights that scored best."""
        if self._file.exists():
            self._resume()
        else:
            self._validate()
        history, every = self._history, self._options.check_steps or self._epoch_steps
        remaining = range(len(history.losses), self._steps)
        for step in remaining:
            if 0 < self._options.patience <= sum(each > history.best_step for each in history.scores):
                _log.info("Stopped early, as the score has not improved since step %d.", history.best_step)
                break
            history.losses.append(self._step(step))
            if (step + 1) % every == 0 or step == remaining[-1]:
                self._validate()
                on_score(history)
            if time.monotonic() >= self._checkpoint_due:
                self._write_checkpoint()
            self._job.progress("training", len(remaining), 1)
        self._set_weights(self._best)
        self._recipe.model.eval()
        return history

    def _step(self, step: int) -> float:
        options, batch, total = self._options, self._batch(step), 0.0
        seed_torch(options.seed, step + 1)
        self._recipe.model.train()
        size = options.micro_batch or len(batch)
        for first in range(0, len(batch), size):
            part = batch[first : first + size]
            try:
                with autocast(self._recipe, self._job):
                    loss = self._recipe.loss(part) * len(part) / len(batch)
                self._accelerator.backward(loss)
            except torch.OutOfMemoryError as error:
                problem = f"{self._job.settings.device} has no memory for {len(part)} examples at once."
                raise ModelError(f"{problem} Lower micro_batch.") from error
            total += loss.item()
        norm = self._accelerator.clip_grad_norm_(self._trained.values(), _MAX_GRADIENT_NORM)
        if not math.isfinite(total + float(norm)):
            raise ModelError(f"The training diverged at step {step + 1}. Lower the learning rate.")
        self._optimizer.param_groups[0]["lr"] = options.learning_rate * self._share_of_rate(step)
        self._optimizer.step()
        self._optimizer.zero_grad()
        return total

    def _batch(self, step: int) -> Sequence[Any]:
        """Batches are as equal as can be: a last one of a single example would teach a contrast nothing."""
        examples = self._recipe.training
        epoch, place = divmod(step, self._epoch_steps)
        order = np.random.default_rng([self._options.seed, epoch]).permutation(len(examples))
        return [examples[index] for index in order[place :: self._epoch_steps].tolist()]

    def _share_of_rate(self, step: int) -> float:
        warm = min((step + 1) / (self._options.warmup_steps + 1), 1.0)
        return warm * (1 - step / self._steps) if self._options.decay else warm

    def _validate(self) -> None:
        recipe, history, step = self._recipe, self._history, len(self._history.losses)
        seed_torch(self._options.seed)
        recipe.model.eval()
        with torch.no_grad(), autocast(self._recipe, self._job):
            score = history.scores[step] = float(recipe.score())
        best = history.scores[history.best_step]
        is_better = score < best if recipe.lower_is_better else score > best
        if not step or is_better or self._options.keep == "last":
            history.best_step = step
            self._best = {name: each.detach().to("cpu", copy=True) for name, each in self._trained.items()}
        _log.info("Step %d of %d: validation %s %.4f", step, self._steps, recipe.measure, score)

    def _set_weights(self, weights: dict[str, Any]) -> None:
        for name, parameter in self._trained.items():
            parameter.data.copy_(weights[name])

    def _write_checkpoint(self) -> None:
        started = time.monotonic()
        groups = {"now": self._trained, "best": self._best}
        groups |= {str(place): state for place, state in self._optimizer.state_dict()["state"].items()}
        tensors = {
            f"{group}/{name}": tensor.detach().contiguous()
            for group, members in groups.items()
            for name, tensor in members.items()
        }
        draft = self._file.with_suffix(".part")
        save_file(tensors, draft, {"history": json.dumps(asdict(self._history))})
        draft.replace(self._file)
        now = time.monotonic()
        self._checkpoint_due = now + max(_CHECKPOINT_SECONDS, _WORK_FOR_A_CHECKPOINT * (now - started))

    def _resume(self) -> None:
        groups: dict[str, dict[str, Any]] = {}
        try:
            with safe_open(self._file, "pt") as file:
                history = json.loads(file.metadata()["history"])
                for key in file.offset_keys():
                    group, _, name = key.partition("/")
                    groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
        except SafetensorError as error:
            raise FormatError(f"{self._file} is damaged. Delete it to train from the start.") from error
        scores = {int(step): score for step, score in history["scores"].items()}
        self._history = History(**history | {"scores": scores})
        self._set_weights(groups.pop("now"))
        self._best = groups.pop("best")
        state = {int(place): members for place, members in groups.items()}
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": state})
        _log.info("Resuming from step %d.", len(self._history.losses))
