"""The train command."""

from dataclasses import asdict
from inspect import signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import shotseek
from shotseek.cli import options
from shotseek.cli.output import SOME_FAILED, note, print_json, print_table, progress
from shotseek.errors import UsageError


def train(
    recipe: Annotated[str, Argument(help="captioner, answerer, localizer, atp, encoder or fusor.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="The model's folder. A rerun carries on.")
    ],
    paths: Annotated[list[Path] | None, Argument(metavar="PATH...", help="Files and folders.")] = None,
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="Captions, questions or moments, by video id.")
    ] = None,
    manifest: options.Manifest = None,
    library: options.LibraryFolder = None,
    model: Annotated[str | None, Option(metavar="SPEC", help="The model to start from.")] = None,
    preset: Annotated[str | None, Option(metavar="NAME", help="A paper's options for this recipe.")] = None,
    epochs: Annotated[int | None, Option(metavar="N", help="The most passes over the data.")] = None,
    batch_size: Annotated[int | None, Option(metavar="N", help="Examples in a step.")] = None,
    learning_rate: Annotated[float | None, Option(metavar="RATE", help="AdamW's, at its peak.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="For all that is random.")] = None,
    further: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="Another option, as in objective=scst. Repeat for more."),
    ] = None,
    endpoint: options.Endpoint = None,
    config: options.Config = None,
    device: options.Device = None,
    precision: options.Precision = None,
    json: options.Json = False,
) -> None:
    """Fine-tune a model on your own videos. hf:DIR is then a model spec."""
    flags = {"model": model, "epochs": epochs, "batch_size": batch_size, "learning_rate": learning_rate}
    flags |= {"seed": seed, "endpoint": endpoint, "device": device, "precision": precision}
    named: dict[str, Any] = dict(map(_assignment, further or ()))
    named |= {name: value for name, value in flags.items() if value is not None}
    with progress() as advance:
        report = shotseek.train(
            recipe,
            paths or (),
            output=output,
            labels=labels,
            manifest=manifest,
            library=library,
            preset=preset,
            config=config,
            progress=advance,
            **named,
        )
    for path, problem in report.failed.items():
        note(f"Failed: {path}: {problem}")
    if json:
        print_json({name: value for name, value in asdict(report).items() if name != "losses"})
    else:
        scores = report.baselines | {"before": report.before, "after": report.after}
        print_table(["validation", report.measure], [[name, f"{each:.4f}"] for name, each in scores.items()])
    kept = (
        f"step {report.best_step:,} of {report.steps:,}" if report.best_step else "the start: no step beat it"
    )
    note(f"The model is {report.spec}, with the weights of {kept}.")
    if report.failed:
        raise Exit(SOME_FAILED)


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    name = name.strip().replace("-", "_")
    if not equals:
        raise UsageError(f"--set takes NAME=VALUE, as in patience=5, not {text!r}.")
    if name in signature(shotseek.train).parameters:
        raise UsageError(f"{name} is not given with --set. See `shotseek train --help`.")
    return name, value
