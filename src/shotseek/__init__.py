"""Search, caption and question video, and write TREC runs.

Names are imported on first use, which keeps `--help` and the decoder processes quick to start.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shotseek.api.captions import caption as caption
    from shotseek.api.library import Library as Library
    from shotseek.api.runs import check_run as check_run
    from shotseek.api.runs import evaluate as evaluate
    from shotseek.api.runs import fuse as fuse
    from shotseek.api.runs import tune_runs as tune_runs
    from shotseek.api.scoring import evaluate_answers as evaluate_answers
    from shotseek.api.scoring import evaluate_captions as evaluate_captions
    from shotseek.api.scoring import evaluate_moments as evaluate_moments
    from shotseek.api.training import train as train
    from shotseek.api.watching import read_marks as read_marks
    from shotseek.api.watching import write_marks as write_marks
    from shotseek.errors import FormatError as FormatError
    from shotseek.errors import LibraryError as LibraryError
    from shotseek.errors import MediaError as MediaError
    from shotseek.errors import ModelError as ModelError
    from shotseek.errors import ShotseekError as ShotseekError
    from shotseek.errors import ShotseekWarning as ShotseekWarning
    from shotseek.errors import UsageError as UsageError
    from shotseek.export.formats import ExportReport as ExportReport
    from shotseek.fusion.weights import Weights as Weights
    from shotseek.qa.answers import Answer as Answer
    from shotseek.qa.answers import Citation as Citation
    from shotseek.qa.answers import Window as Window
    from shotseek.query_expansion.shelf import Expansion as Expansion
    from shotseek.records import Hit as Hit
    from shotseek.records import Shot as Shot
    from shotseek.runs.answers import Reply as Reply
    from shotseek.runs.caption_writing import RunHeader as RunHeader
    from shotseek.runs.captions import Caption as Caption
    from shotseek.runs.evaluation import compare as compare
    from shotseek.runs.moments import FoundMoments as FoundMoments
    from shotseek.runs.submission import Submission as Submission
    from shotseek.store.health import Damage as Damage
    from shotseek.training.report import TrainingReport as TrainingReport

_HOMES = {
    "caption": "api.captions",
    "evaluate_captions": "api.scoring",
    "Library": "api.library",
    "check_run": "api.runs",
    "evaluate": "api.runs",
    "fuse": "api.runs",
    "tune_runs": "api.runs",
    "FormatError": "errors",
    "LibraryError": "errors",
    "MediaError": "errors",
    "ModelError": "errors",
    "ShotseekError": "errors",
    "ShotseekWarning": "errors",
    "UsageError": "errors",
    "Weights": "fusion.weights",
    "Hit": "records",
    "Shot": "records",
    "RunHeader": "runs.caption_writing",
    "Caption": "runs.captions",
    "compare": "runs.evaluation",
    "Submission": "runs.submission",
    "train": "api.training",
    "TrainingReport": "training.report",
    "Expansion": "query_expansion.shelf",
    "evaluate_answers": "api.scoring",
    "evaluate_moments": "api.scoring",
    "Reply": "runs.answers",
    "FoundMoments": "runs.moments",
    "ExportReport": "export.formats",
    "read_marks": "api.watching",
    "write_marks": "api.watching",
    "Damage": "store.health",
    "Answer": "qa.answers",
    "Citation": "qa.answers",
    "Window": "qa.answers",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'shotseek' has no attribute {name!r}")
    return getattr(import_module(f"shotseek.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
