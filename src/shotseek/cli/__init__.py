"""The command line: parse, call the Python API, print."""

import atexit
import gc
import io
import logging
import os
import sys
import warnings
from typing import Annotated

import typer

from shotseek.cli import (
    asking,
    captions,
    checking,
    exporting,
    library,
    runs,
    scoring,
    searching,
    serving,
    shortlists,
    training,
)
from shotseek.cli.output import note
from shotseek.errors import ShotseekError, ShotseekWarning, UsageError

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
app.command()(library.index)
app.command()(searching.search)
app.command()(asking.ask)
app.command()(asking.moments)
app.command()(captions.caption)
app.command()(serving.serve)
app.command()(exporting.export)
app.command()(library.shots)
app.command()(library.status)
app.command()(library.remove)
app.command()(shortlists.shortlist)
app.command("import")(library.import_)
app.command()(runs.run)
app.command()(searching.expand)
app.command()(runs.tune)
app.command()(runs.fuse)
app.command()(checking.check)
app.command()(training.train)

evaluation = typer.Typer(no_args_is_help=True, help="Score results against judgments.")
evaluation.command()(runs.avs)
evaluation.command()(scoring.vtt)
evaluation.command()(scoring.qa)
evaluation.command()(scoring.moments)
app.add_typer(evaluation, name="eval")

_log = logging.getLogger("shotseek")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("shotseek"))
        raise typer.Exit


@app.callback()
def _options(
    debug: Annotated[bool, typer.Option("--debug", help="Show tracebacks.")] = False,
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    """Search, caption and question video, and write TREC runs."""
    _log.setLevel(logging.DEBUG if debug else logging.INFO)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


def main() -> None:
    """Exit with 0 when done, 1 on failure, 2 on wrong usage, and 3 when some files failed."""
    atexit.register(gc.freeze)  # collecting torch's objects at exit takes most of a second
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows lacks most scripts
        sys.stdout.reconfigure(errors="backslashreplace")
    _log.addHandler(_Notes())
    _log.propagate = False
    warnings.simplefilter("ignore")
    warnings.simplefilter("always", ShotseekWarning)
    warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
    try:
        app(prog_name="shotseek")
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception as error:
        if _log.isEnabledFor(logging.DEBUG):
            raise
        expected = isinstance(error, ShotseekError | OSError)
        note(f"Error: {error}" if expected else f"Error: {error!r}. Run `shotseek --debug ...` for details.")
        sys.exit(2 if isinstance(error, UsageError) else 1)
