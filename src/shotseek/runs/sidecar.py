"""The file beside a run that records how it was made."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from shotseek.files import PathLike, user_path, write_text
from shotseek.runs.run import Run
from shotseek.runs.submission import Submission
from shotseek.runs.writing import RunFormat, run_format, write_run


def sidecar_of(run: PathLike) -> Path:
    return user_path(f"{os.fspath(run)}.json")


def is_sidecar(file: Path) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        return b'"shotseek":' in stream.read(100)


def write_with_sidecar(
    run: Run,
    path: PathLike,
    format: RunFormat | None,
    submission: Submission | None,
    recipe: Mapping[str, Any],
) -> None:
    """Write RUN and RUN.json."""
    path = user_path(path)
    format = run_format(path, format)
    submission = submission or Submission()
    write_run(run, path, format, submission)
    if path.is_file() and not path.is_symlink():  # not /dev/stdout
        record = {
            "shotseek": version("shotseek"),
            "format": format,
            "submission": asdict(submission),
            **recipe,
        }
        write_text(sidecar_of(path), json.dumps(record, indent=2) + "\n")
