"""Commands that make, tune and score TREC runs."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import shotseek
from shotseek.cli import options
from shotseek.cli.output import count, note, plain, print_json, print_table
from shotseek.errors import UsageError

Runs = Annotated[list[Path], Argument(metavar="RUN...", help="Six-column or XML runs.")]

_MEASURES_SHOWN = ("xinfap", "infndcg", "ip10", "ip100", "ip1000")
_EXACT_MEASURES_SHOWN = ("ap", "mrr", "r@1", "r@5", "r@10")
_MOST_TOPICS_SHOWN = 100


def run(
    topics: options.Topics,
    output: options.Output,
    format: options.Format = None,
    k: options.Depth = 1000,
    by: options.By = "shot",
    within: options.Within = None,
    weights: options.WeightsFile = None,
    pooling: options.Pooling = None,
    probe: options.Probe = None,
    query_encoder: options.QueryEncoder = None,
    fusion: options.Fusion = None,
    exact: options.Exact = None,
    allow_partial: options.AllowPartial = False,
    expand: options.Expand = None,
    paraphraser: options.Paraphraser = None,
    image_generators: options.Generators = None,
    expansions: options.Expansions = None,
    endpoint: options.Endpoint = None,
    preset: options.Preset = None,
    team: options.Team = None,
    priority: options.Priority = None,
    run_class: options.RunClass = None,
    task: options.Task = None,
    training_type: options.TrainingType = None,
    novelty: options.Novelty = None,
    description: options.Description = None,
    tag: options.Tag = None,
    topic_prefix: options.TopicPrefix = None,
    library: options.LibraryFolder = None,
    config: options.Config = None,
    device: options.Device = None,
) -> None:
    """Search for every topic, and write a run."""
    made = options.open_library(locals()).run(
        topics,
        output,
        format=format,
        submission=_submission(locals()),
        k=k,
        by=by,
        within=within or (),
        weights=weights,
        expand=expand,
        allow_partial=allow_partial,
    )
    note(f"Wrote {count(len(made.topics), 'topic')} to {output}.")


def fuse(
    runs: Runs,
    output: options.Output,
    format: options.Format = None,
    k: options.Depth = 1000,
    weights: options.WeightsFile = None,
    fusion: options.Fusion = None,
    team: options.Team = None,
    priority: options.Priority = None,
    run_class: options.RunClass = None,
    task: options.Task = None,
    training_type: options.TrainingType = None,
    novelty: options.Novelty = None,
    description: options.Description = None,
    tag: options.Tag = None,
    topic_prefix: options.TopicPrefix = None,
) -> None:
    """Fuse run files made anywhere."""
    submission = _submission(locals())
    made = shotseek.fuse(
        runs, output, weights=weights, method=fusion, format=format, submission=submission, k=k
    )
    note(f"Wrote {count(len(made.topics), 'topic')} to {output}.")


def _submission(arguments: dict[str, Any]) -> "shotseek.Submission":
    given = {name: arguments[name] for name in shotseek.Submission.__dataclass_fields__}
    return shotseek.Submission(**{name: value for name, value in given.items() if value is not None})


def tune(
    qrels: options.Qrels,
    output: options.Output,
    topics: Annotated[list[Path] | None, Argument(metavar="TOPICS...", help="Topic files.")] = None,
    runs: Annotated[
        list[Path] | None,
        Option("--run", metavar="FILE", help="Weigh run files, not a library. Repeat for each."),
    ] = None,
    step: Annotated[float, Option(help="Weights are its multiples up to 2.")] = 0.1,
    by: Annotated[Literal["shot", "video"] | None, Option(help="Default: what the qrels judge.")] = None,
    within: options.Within = None,
    pooling: options.Pooling = None,
    probe: options.Probe = None,
    query_encoder: options.QueryEncoder = None,
    allow_partial: options.AllowPartial = False,
    expand: options.Expand = None,
    paraphraser: options.Paraphraser = None,
    image_generators: options.Generators = None,
    expansions: options.Expansions = None,
    endpoint: options.Endpoint = None,
    preset: options.Preset = None,
    library: options.LibraryFolder = None,
    config: options.Config = None,
    device: options.Device = None,
    json: options.Json = False,
) -> None:
    """Choose the sources' weights by forward selection."""
    if bool(topics) == bool(runs):
        raise UsageError("Give either topic files, to weigh a library's sources, or run files with --run.")
    if runs and (by or within or expand):
        raise UsageError("--by, --in and --expand are for a library. Run files are weighed as they are.")
    if runs:
        tuning = shotseek.tune_runs(runs, qrels, output, step=step)
    else:
        tuning = options.open_library(locals()).tune(
            topics or (),
            qrels,
            output,
            step=step,
            by=by,
            within=within or (),
            expand=expand,
            allow_partial=allow_partial,
        )
    if json:
        keys = "weights", "score", "cross_validated", "best_single", "best_single_source", "alone"
        print_json({key: getattr(tuning, key) for key in keys})
    else:
        rows = [
            [step.source, f"{step.weight:g}", f"{tuning.alone[step.source]:.4f}", f"{step.score:.4f}"]
            for step in tuning.steps
        ]
        rows += [
            [name, "-", f"{score:.4f}", "-"]
            for name, score in tuning.alone.items()
            if name not in tuning.weights
        ]
        print_table(["source", "weight", "xinfAP alone", "fused so far"], rows)
        if tuning.cross_validated is not None:
            print(f"\nCross-validated {tuning.cross_validated:.4f}; best alone {tuning.best_single:.4f}.")
    note(f"Wrote {output} and {output}.svg.")


def avs(runs: Runs, qrels: options.Qrels, json: options.Json = False) -> None:
    """Score runs by extended inferred AP. Each later run is compared with the first."""
    scored = [shotseek.evaluate(run, qrels) for run in runs]
    for run, evaluation in zip(runs, scored, strict=True):
        measures = _EXACT_MEASURES_SHOWN if "ap" in evaluation.overall else _MEASURES_SHOWN
        topics = evaluation.topics if json or len(evaluation.topics) <= _MOST_TOPICS_SHOWN else {}
        rows = {**topics, "all": evaluation.overall}
        versus = None if evaluation is scored[0] else shotseek.compare(evaluation, scored[0])
        if json:
            for topic, values in rows.items():
                comparison = {"versus": {"run": runs[0], **vars(versus)}} if versus and topic == "all" else {}
                print_json({"run": run, "topic": topic, **values, **comparison})
            continue
        print(plain(f"{run}: {count(len(evaluation.topics), 'topic')}"))
        print_table(
            ["topic", *measures],
            [[topic, *(f"{values[name]:.4f}" for name in measures)] for topic, values in rows.items()],
        )
        if versus:
            low, high = versus.interval
            print(
                plain(f"Against {runs[0]}: {versus.difference:+.4f} ")
                + f"(95% interval {low:+.4f} to {high:+.4f}, p = {versus.p_value:.4f})"
            )
        if run is not runs[-1]:
            print()
