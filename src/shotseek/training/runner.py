"""Carry one training from its options to a finished folder. Imports torch."""

import json
import shutil
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from shotseek.caching import digest
from shotseek.config import OF_THE_MACHINE, checked
from shotseek.errors import MediaError, UsageError
from shotseek.files import read_text, write_text
from shotseek.media.listing import fingerprint
from shotseek.models.checkpoint import Checkpoint, resolve, trained_spec
from shotseek.training.loop import History, Loop, seed_torch
from shotseek.training.plot import plot_training
from shotseek.training.recipe import Job, Options, Recipe
from shotseek.training.report import TrainingReport

_REPORT, _PLOT, _UNFINISHED = "training.json", "loss.svg", "unfinished"


def recipe_type(name: str) -> type[Recipe[Any]]:
    return getattr(import_module(f"shotseek.training.{name}"), f"{name.title()}Recipe")


def choose_options(name: str, preset: str | None, named: Mapping[str, Any]) -> Options:
    """What was named, over a paper's preset, over the recipe's defaults."""
    presets = tomllib.loads(read_text(Path(__file__).with_name("presets.toml"))).get(name, {})
    presets = {"default": {}} | presets
    if preset is not None and preset not in presets:
        raise UsageError(f"The recipe {name} has no preset {preset!r}. Choose from {', '.join(presets)}.")
    unknown = f"The recipe {name} has no option {{name!r}}. It has {{known}}."
    return checked(recipe_type(name).options_type, presets[preset or "default"] | named, unknown)


def run_training(name: str, job: Job, options: Options, folder: Path) -> TrainingReport:
    """Train into `folder`, or carry on with the same training there. One that is finished is not repeated."""
    if folder == job.base.folder:
        raise UsageError(f"{folder} is the model to start from. Name another folder for the output.")
    stamp, work = _stamp(name, job, options), folder / _UNFINISHED
    if report := _finished(folder, stamp):
        return report
    with _claimed(folder, stamp), torch.random.fork_rng([]):
        seed_torch(options.seed)
        recipe = recipe_type(name)(job, options)

        def plot(history: History) -> None:
            plot_training(history.losses, history.scores, history.best_step, recipe.measure, folder / _PLOT)

        history = Loop(recipe, options, job, work / "checkpoint.safetensors").run(plot)
        with torch.no_grad():
            report = TrainingReport(
                recipe=name,
                spec=f"hf:{folder}",
                base=job.base.spec,
                measure=recipe.measure,
                before=history.scores[0],
                after=history.scores[history.best_step],
                baselines=recipe.baselines(),
                best_step=history.best_step,
                steps=len(history.losses),
                training_examples=len(recipe.training),
                validation_examples=len(recipe.validation),
                failed={str(path): problem for path, problem in job.failed.items()},
                options=options.model_dump(mode="json"),
                losses=history.losses,
                scores=list(history.scores.items()),
                stamp=stamp,
            )
            seed_torch(options.seed)
            recipe.save(folder)
        write_text(folder / _REPORT, report.to_json())
    recipe.saved(folder)
    return report


def _stamp(name: str, job: Job, options: Options) -> str:
    """All that shapes the result, but for the machine: a training may carry on in less memory."""
    contents = dict.fromkeys(job.videos, "")
    for video, path in job.videos.items():
        with suppress(MediaError):  # it is reported when its frames are wanted
            contents[video] = fingerprint(path)
    labels = job.labels and digest(read_text(job.labels))
    chosen = options.model_dump(mode="json", exclude={"micro_batch", "model"})
    chosen |= job.settings.model_dump(mode="json", exclude=OF_THE_MACHINE, exclude_defaults=True)
    for helper in {"probe", "answerer", "localizer", "language_model"} & {*chosen}:
        # A model in a folder may be trained anew in place.
        if chosen[helper] and Checkpoint(spec := trained_spec(chosen[helper]), "").folder:
            chosen[helper] = resolve(spec).revision
    return digest(json.dumps([name, job.base.revision, chosen, labels, contents], sort_keys=True))


def _finished(folder: Path, stamp: str) -> TrainingReport | None:
    with suppress(OSError, ValueError, TypeError, KeyError):
        if (report := TrainingReport.from_json((folder / _REPORT).read_text())).stamp == stamp:
            return replace(report, spec=f"hf:{folder}")
    return None


@contextmanager
def _claimed(folder: Path, stamp: str) -> Iterator[None]:
    """Hold a folder that is new, empty or this training's own. Nothing else is ever written over."""
    work = folder / _UNFINISHED
    mark = work / stamp
    if folder.exists() and not mark.exists() and (folder.is_file() or any(folder.iterdir())):
        advice = "Name another folder for the output"
        if work.is_dir() or (folder / _REPORT).exists():
            raise UsageError(f"{folder} holds a training with other data or options. {advice}, or delete it.")
        raise UsageError(f"{folder} is not an empty folder. {advice}.")
    work.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(work / "lock").acquire(timeout=0)
    except Timeout:
        raise UsageError(f"Another process is training into {folder}. Wait for it to end.") from None
    try:
        with lock:
            mark.touch()
            yield
    finally:
        if (folder / _REPORT).exists():
            shutil.rmtree(work)
        elif not any(folder.rglob("*.safetensors")):  # with nothing to resume, a corrected command may follow
            shutil.rmtree(work)
            (folder / _PLOT).unlink(missing_ok=True)
