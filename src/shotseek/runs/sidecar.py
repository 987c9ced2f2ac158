"""The file beside a run that records how it was made."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

from shotseek.files import PathLike, user_path, write_text
from shotseek.runs.run import Run
from shotseek.runs.submission import Submission
from shotseek.runs.writing import RunFormat, run_format, write_run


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
        write_text(f"{path}.json", json.dumps(record, indent=2) + "\n")
