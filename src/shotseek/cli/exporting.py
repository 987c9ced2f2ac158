"""The export command."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Exit, Option

from shotseek.cli import options
from shotseek.cli.output import SOME_FAILED, count, note, print_json, progress
from shotseek.cli.searching import find
from shotseek.errors import UsageError


def export(
    output: Annotated[
        str,  # as a Path it would lose the slash that marks a folder
        Option(
            "--output",
            "-o",
            metavar="PATH",
            help="A .otio, .xml, .edl, .csv, .pdf or .jpg file, or a folder for clips.",
        ),
    ],
    text: options.Text = None,
    names: Annotated[
        list[str] | None,
        Option("--shot", metavar="SHOT", help="A shot, a video or VIDEO@START-END. Repeat for more."),
    ] = None,
    saved: Annotated[
        Path | None,
        Option(
            "--from", metavar="FILE", help="Saved `search --json` lines, CSV or ids. - is standard input."
        ),
    ] = None,
    format: Annotated[
        Literal["clips", "csv", "sheet", "otio", "edl", "xml"] | None,
        Option(help="Default: by the output's name."),
    ] = None,
    trim: Annotated[bool, Option("--trim", help="Keep only the matching seconds of each hit.")] = False,
    handles: Annotated[float, Option(metavar="SECONDS", help="Add this much before and after each hit.")] = 0,
    rate: Annotated[
        str | None, Option(metavar="FPS", help="The timeline's. Default: that of most hits.")
    ] = None,
    image: options.Image = None,
    like: options.Like = None,
    avoid: options.Avoid = None,
    then: options.Then = None,
    good: options.Good = None,
    bad: options.Bad = None,
    fold: options.Fold = False,
    k: options.Depth = 10,
    by: options.By = "shot",
    within: options.Within = None,
    weights: options.WeightsFile = None,
    pooling: options.Pooling = None,
    fusion: options.Fusion = None,
    expand: options.Expand = None,
    library: options.LibraryFolder = None,
    config: options.Config = None,
    device: options.Device = None,
    json: options.Json = False,
) -> None:
    """Hand a search's hits to an editor: clips, CSV, a contact sheet or a timeline."""
    from shotseek.api.outputs import spare_inputs

    spare_inputs(output, image, weights, config)
    if sum(map(bool, (text or image or like or good, names, saved))) != 1:
        raise UsageError("Give one of a search, --shot and --from.")
    opened = options.open_library(locals())
    hits: Any = saved or names or find(opened, locals())
    with progress() as advance:
        report = opened.export(
            hits, output, format=format, trim=trim, handles=handles, rate=rate, progress=advance
        )
    for problem in report.problems:
        note(problem)
    if json:
        print_json(report)
    written = report.files if not Path(output).is_dir() else [output]
    note(f"Wrote {count(report.hits, 'hit')} to {', '.join(map(str, written))}.")
    if report.problems:
        raise Exit(SOME_FAILED)
