"""The check command."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import shotseek
from shotseek.cli import options
from shotseek.cli.output import count, note, plain, print_json


def check(
    run: Annotated[Path, Argument(help="A six-column or XML run.")],
    topics: Annotated[list[Path] | None, Option(metavar="FILE", help="The topics that it must have.")] = None,
    within: options.Within = None,
    library: options.LibraryFolder = None,
    json: options.Json = False,
) -> None:
    """Validate a run before submitting it."""
    opened = shotseek.Library(library)
    has_library = bool(library or within or os.environ.get("SHOTSEEK_LIBRARY") or opened.folder.exists())
    problems = shotseek.check_run(
        run, topics=topics, library=opened if has_library else None, within=within or ()
    )
    for problem in problems:
        print_json({"run": run, "problem": problem}) if json else print(plain(problem))
    unchecked = ["topics (give --topics)"] * (not topics) + ["ids (give --library)"] * (not has_library)
    note(
        f"{run}: {count(len(problems), 'problem')}."
        + (f" Not checked: {', '.join(unchecked)}." if unchecked else "")
    )
    if problems:
        raise Exit(1)
