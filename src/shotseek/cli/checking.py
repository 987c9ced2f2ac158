"""The check command."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import shotseek
from shotseek.cli import options
from shotseek.cli.output import count, note, plain, print_json
from shotseek.errors import UsageError


def check(
    run: Annotated[Path | None, Argument(help="A six-column or XML run. Default: the library.")] = None,
    topics: Annotated[list[Path] | None, Option(metavar="FILE", help="The topics that it must have.")] = None,
    within: options.Within = None,
    repair: Annotated[bool, Option("--repair", help="Drop damaged parts, to be made again.")] = False,
    library: options.LibraryFolder = None,
    json: options.Json = False,
) -> None:
    """Look for damage in a library, or validate a run before submitting it."""
    if repair if run else topics or within:
        raise UsageError("--repair is for a library, and --topics and --in are for a run file.")
    opened = shotseek.Library(library)
    if run is None:
        _check_library(opened, repair, json)
        return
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


def _check_library(library: "shotseek.Library", repair: bool, json: bool) -> None:
    found = library.check(repair=repair)
    left = [damage for damage in found if not (repair and damage.is_repairable)]
    for damage in found:
        step = damage.repair if damage in left else "Dropped."
        print_json(damage) if json else print(plain(f"{damage.file}: {damage.problem} {step}"))
    again = " Index or import again to make what was dropped." if len(left) < len(found) else ""
    note(f"{library.folder}: {count(len(found), 'problem')}.{again}")
    if left:
        raise Exit(1)
