"""The shortlist command."""

from typing import Annotated

from typer import Option

from shotseek.cli import options
from shotseek.cli.output import note, print_json, print_table


def shortlist(
    rebuild: Annotated[bool, Option("--rebuild", help="Make them afresh.")] = False,
    drop: Annotated[bool, Option("--drop", help="Delete them, and search exactly again.")] = False,
    library: options.LibraryFolder = None,
    config: options.Config = None,
    device: options.Device = None,
    json: options.Json = False,
) -> None:
    """Make FAISS indexes that speed up a library of many millions of frames, and show their recall."""
    opened = options.open_library(locals())
    if drop:
        opened.drop_shortlists()
        note("Searches scan every frame again.")
        return
    reports = opened.shortlist(rebuild=rebuild)
    if json:
        for report in reports:
            print_json(report)
        return
    rows = [
        [r.source, f"{r.frames:,}", f"{r.size_bytes / 1e6:,.0f} MB", f"{r.visited:.0%}", f"{r.recall:.1%}"]
        for r in reports
    ]
    print_table(["source", "frames", "size", "visited", "of the exact top 1,000"], rows)
