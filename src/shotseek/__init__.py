"""Search video by what it shows, and write TREC runs.

Names are imported on first use, which keeps `--help` and the decoder processes quick to start.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shotseek.errors import ShotseekError, ShotseekWarning

if TYPE_CHECKING:
    from shotseek.api import Library, check_run, evaluate, fuse, tune_runs
    from shotseek.fusion.weights import Weights
    from shotseek.records import Hit, Shot
    from shotseek.runs.evaluation import compare
    from shotseek.runs.submission import Submission

__all__ = [
    "Hit",
    "Library",
    "Shot",
    "ShotseekError",
    "ShotseekWarning",
    "Submission",
    "Weights",
    "check_run",
    "compare",
    "evaluate",
    "fuse",
    "tune_runs",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'shotseek' has no attribute {name!r}")
    return getattr(import_module("shotseek.api"), name)
