"""Fine-tune a model."""

from typing import Any

from shotseek.api.arguments import Paths, absolute, list_footage, no_progress
from shotseek.api.asking import Asking
from shotseek.config import Settings, validated
from shotseek.errors import UsageError, require_extra
from shotseek.files import PathLike
from shotseek.models.checkpoint import full_spec, resolve
from shotseek.models.model import choose_device
from shotseek.records import Progress
from shotseek.training.recipe import Job
from shotseek.training.report import TrainingReport

RECIPES = ("captioner", "answerer", "localizer", "atp", "encoder", "fusor")


def train(
    recipe: str,
    paths: Paths = (),
    *,
    output: PathLike,
    labels: PathLike | None = None,
    manifest: PathLike | None = None,
    library: PathLike | None = None,
    preset: str | None = None,
    config: PathLike | None = None,
    progress: Progress = no_progress,
    **options: Any,
) -> TrainingReport:
    """Train into the folder `output`, which the report's `spec` then names. The same call resumes.

    `options` are the recipe's, which override its `preset`, and settings, which override the file `config`.
    Frames for questions are found as `ask` finds them: in `library`, for the files that it has.
    """
    if recipe not in RECIPES:
        raise UsageError(f"There is no recipe {recipe!r}. Choose from {', '.join(RECIPES)}.")
    require_extra("train", "accelerate", "peft")
    listing, ids = list_footage(paths, manifest)
    from shotseek.indexing.survey import name_videos
    from shotseek.training.runner import choose_options, recipe_type, run_training

    kind = recipe_type(recipe)
    if kind.needs_labels != (labels is not None):
        need = "needs labels. Name their file with" if kind.needs_labels else "takes no labels. Leave out"
        raise UsageError(f"The recipe {recipe} {need} --labels.")
    named = {name: value for name, value in options.items() if value is not None}
    general = named.keys() & Settings.model_fields.keys() - kind.options_type.model_fields.keys()
    asking = Asking(library, config=config, **{name: named.pop(name) for name in general})
    settings = validated(asking._named)
    chosen = choose_options(recipe, preset, named)
    spec = full_spec(chosen.model or kind.default_model(settings))
    if spec.startswith("openai:"):
        raise UsageError(
            f"{spec} is at an endpoint, where it cannot be trained. Name an hf: model with --model."
        )
    job = Job(
        videos={video: path for path, video in name_videos(listing.files, ids).items()},
        labels=None if labels is None else absolute(labels),
        base=resolve(spec),
        settings=settings.model_copy(update={"device": choose_device(settings.device)}),
        progress=progress,
        retriever=lambda path: asking._retriever(path, (), no_progress),
    )
    return run_training(recipe, job, chosen, absolute(output))
