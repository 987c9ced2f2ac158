"""The caption command."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Exit, Option

import shotseek
from shotseek.cli import options
from shotseek.cli.output import SOME_FAILED, clock, count, note, plain, print_json, progress

if TYPE_CHECKING:
    from shotseek.runs.captions import Caption


def caption(
    paths: Annotated[list[Path] | None, Argument(metavar="PATH...", help="Files and folders.")] = None,
    captioners: options.Captioners = None,
    method: Annotated[
        str | None, Option(metavar="NAME", help="auto, middle, consensus, rerank, refine or graph.")
    ] = None,
    by: Annotated[Literal["video", "shot"], Option(help="What gets a sentence.")] = "video",
    passes: Annotated[str | None, Option("--with", metavar="sounds", help="Add what is heard.")] = None,
    tagger: options.Tagger = None,
    language_model: Annotated[str | None, Option(metavar="SPEC", help="For refine and graph.")] = None,
    probe: options.Probe = None,
    endpoint: options.Endpoint = None,
    manifest: options.Manifest = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="The file to write. A rerun carries on.")
    ] = None,
    format: Annotated[
        Literal["jsonl", "csv", "webvtt", "srt", "trecvid"] | None,
        Option(help="Default: by the suffix, which is .jsonl, .csv, .vtt, .srt or .txt."),
    ] = None,
    header: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="TRECVID: a header line. Repeat for more.")
    ] = None,
    columns: Annotated[
        str | None, Option(metavar="ORDER", help="TRECVID: the columns. Default: id,confidence,caption.")
    ] = None,
    preset: options.Preset = None,
    config: options.Config = None,
    device: options.Device = None,
    precision: options.Precision = None,
    json: options.Json = False,
) -> None:
    """Describe each video or shot in a sentence. No library is needed."""
    from shotseek.runs.caption_writing import RunHeader

    layout: dict[str, Any] = {
        name: value for name, value in {"lines": header, "columns": columns}.items() if value
    }
    results = sys.stdout
    troubled: set[Path] = set()

    def show(row: "Caption") -> None:
        if json or output is None:
            # The bar moves standard output to its terminal, which is wrong for a file or a pipe.
            with redirect_stdout(sys.stdout if results.isatty() else results):
                _print(row, json)
        if row.problem and row.path not in troubled:
            troubled.add(row.path)
            note(f"{row.status.capitalize()}: {row.path}: {row.problem}")

    with progress() as advance:
        rows = shotseek.caption(
            paths or (),
            output,
            by=by,
            format=format,
            header=RunHeader(**layout) if layout else None,
            manifest=manifest,
            progress=advance,
            on_row=show,
            preset=preset,
            config=config,
            captioners=captioners,
            caption_method=method,
            passes=options.split(passes),
            tagger=tagger,
            language_model=language_model,
            caption_probe=probe,
            endpoint=endpoint,
            device=device,
            precision=precision,
        )
        statuses = {row.path: row.status for row in rows}
    failed = list(statuses.values()).count("failed")
    note(
        f"Captioned {count(len(statuses) - failed, 'file')}"
        + (f" into {output}" if output else "")
        + (f"; {failed:,} failed." if failed else ".")
    )
    if failed:
        raise Exit(SOME_FAILED)


def _print(row: "Caption", json: bool) -> None:
    if json:
        print_json(row)
    elif row.status != "failed":
        where = [row.shot_id, clock(row.start), clock(row.end)] if row.shot_id else [row.video_id]
        print(*map(plain, [*where, row.caption]), sep="\t")
    sys.stdout.flush()
