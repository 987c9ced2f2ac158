"""Score, fuse, tune and check run files, with no library needed."""

import warnings
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from shotseek.api.arguments import Paths, WeightsLike, as_topics, as_weights, several
from shotseek.api.outputs import check_run_output, check_text_output
from shotseek.caching import file_digest
from shotseek.errors import ShotseekWarning, UsageError
from shotseek.files import PathLike
from shotseek.fusion.run_fusion import fuse_runs, scores_of_runs
from shotseek.fusion.tuning import Tuning, tune
from shotseek.fusion.weights import Weights, write_weights
from shotseek.records import FusionMethod
from shotseek.runs.check import check_run as _check_run
from shotseek.runs.evaluation import Evaluation
from shotseek.runs.evaluation import evaluate as _evaluate
from shotseek.runs.qrels import read_qrels
from shotseek.runs.reading import read_run
from shotseek.runs.run import DEPTH, Run
from shotseek.runs.sidecar import write_with_sidecar
from shotseek.runs.submission import Submission
from shotseek.runs.topics import NIST_PREFIX, without_prefix
from shotseek.runs.writing import RunFormat, run_format

if TYPE_CHECKING:
    from shotseek.api.library import Library


def evaluate(run: Run | PathLike, qrels: Paths) -> Evaluation:
    """xinfAP and NIST's other measures, for each topic and overall."""
    return _evaluate(run if isinstance(run, Run) else read_run(run), read_qrels(*several(qrels)))


def fuse(
    runs: Paths,
    output: PathLike | None = None,
    *,
    weights: WeightsLike | None = None,
    method: FusionMethod | None = None,
    format: RunFormat | None = None,
    submission: Submission | None = None,
    k: int = DEPTH,
) -> Run:
    """Fuse run files. Weights know each by its file name, without the last suffix."""

    runs = several(runs)
    check_run_output(output, runs, weights)
    files, given = _by_name(runs), as_weights(weights)
    run = fuse_runs({name: read_run(file) for name, file in files.items()}, given, method, k)
    if output is not None:
        if run_format(output, format) == "xml" or (submission and submission.topic_prefix == NIST_PREFIX):
            run = without_prefix(run)
        inputs = {
            name: {"path": str(file.resolve()), "sha1": file_digest(file)} for name, file in files.items()
        }
        recipe = {"k": k, "runs": inputs, "weights": given and asdict(given), "method": method}
        write_with_sidecar(run, output, format, submission, recipe)
    return run


def tune_runs(runs: Paths, qrels: Paths, output: PathLike | None = None, *, step: float = 0.1) -> Tuning:
    """Choose weights for `fuse` by forward selection."""
    runs, qrels = several(runs), several(qrels)
    check_text_output(output, runs, qrels)
    scores = scores_of_runs({name: read_run(file) for name, file in _by_name(runs).items()})
    tuning = tune(scores, read_qrels(*qrels), step=step)
    save_tuning(tuning, Weights(tuning.weights, normalised_over="runs"), output)
    return tuning


def check_run(
    run: PathLike, *, topics: Paths | None = None, library: "Library | None" = None, within: Paths = ()
) -> list[str]:
    """What NIST would refuse in a run. Topics and ids are checked against those that are given."""
    is_known = library.known_ids("shot", within) if library else None
    is_video = library.known_ids("video", within) if library else None
    return _check_run(run, topics=as_topics(topics) if topics else None, is_known=is_known, is_video=is_video)


def save_tuning(tuning: Tuning, weights: Weights, output: PathLike | None) -> None:
    from shotseek.fusion.plot import plot_selection

    if not tuning.score:
        message = "No source found a relevant shot. Do the qrels judge this collection?"
        warnings.warn(message, ShotseekWarning, stacklevel=3)
    if output is not None:
        write_weights(weights, output)
        plot_selection(tuning, f"{output}.svg")


def _by_name(runs: list[Path]) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for file in runs:
        name = Path(file.name.removesuffix(".gz")).stem
        if name in files:
            raise UsageError(f"{files[name]} and {file} are both called {name!r}. Rename one.")
        files[name] = file
    return files
