"""Commands that fill a library and look after it."""

import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import shotseek
from shotseek.cli import options
from shotseek.cli.output import (
    SOME_FAILED,
    clock,
    count,
    note,
    plain,
    print_json,
    print_lines,
    print_table,
    progress,
)
from shotseek.cli.stopping import stopping_promptly
from shotseek.english import name_some
from shotseek.errors import UsageError
from shotseek.files import to_json

_FOLDERS_SHOWN = 10


def index(
    paths: Annotated[
        list[Path] | None, Argument(metavar="PATH...", help="Files and folders. Default: those it has.")
    ] = None,
    library: options.LibraryFolder = None,
    preset: options.Preset = None,
    config: options.Config = None,
    encoders: options.Encoders = None,
    passes: options.Passes = None,
    detector: Annotated[str | None, Option(metavar="SPEC", help="The model for objects.")] = None,
    shots: Annotated[
        str | None, Option(metavar="detect|whole|DIR", help="DIR holds master shot files. Default: detect.")
    ] = None,
    frame_seconds: Annotated[float | None, Option(help="Seconds between sampled frames. Default: 2.")] = None,
    captioners: options.Captioners = None,
    tagger: options.Tagger = None,
    endpoint: options.Endpoint = None,
    language: Annotated[
        str | None, Option(metavar="CODE", help="The spoken language. Default: detected.")
    ] = None,
    manifest: options.Manifest = None,
    reindex: Annotated[bool, Option("--reindex", help="Index again, even with new shot boundaries.")] = False,
    ray: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Work on a Ray cluster: HOST:PORT, auto, or local for one here."),
    ] = None,
    device: options.Device = None,
    precision: options.Precision = None,
    json: options.Json = False,
) -> None:
    """Index what is missing. Stop it at any time: the next run carries on."""
    started = time.perf_counter()
    with stopping_promptly(), progress() as advance:
        report = shotseek.Library(library, preset=preset, config=config).index(
            paths or (),
            manifest=manifest,
            reindex=reindex,
            ray=ray,
            progress=advance,
            encoders=encoders,
            passes=options.split(passes),
            detector=detector,
            shots=shots,
            frame_seconds=frame_seconds,
            captioners=captioners,
            tagger=tagger,
            endpoint=endpoint,
            language=language,
            device=device,
            precision=precision,
        )
    for file in report.files:
        if json:
            print_json(file)
        if file.problem:
            note(f"{file.status.capitalize()}: {file.path}: {file.problem}")
    failed = [file for file in report.files if file.status == "failed"]
    new = [file for file in report.files if file.changed and file.status != "failed"]
    others = {
        "up to date": len(report.files) - len(failed) - len(new),
        "failed": len(failed),
        "passed over": report.passed_over,
    }
    note(
        f"Indexed {count(len(new), 'file')} ({clock(sum(file.duration or 0 for file in new))}, "
        f"{count(sum(file.shots for file in new), 'shot')}) in {time.perf_counter() - started:.1f} s"
        + "".join(f"; {number:,} {what}" for what, number in others.items() if number)
        + "."
    )
    if failed:
        raise Exit(SOME_FAILED)


def import_(
    path: Annotated[Path, Argument(help="A BigFile folder, .npy vectors, or a folder of keyframes.")],
    library: options.LibraryFolder = None,
    encoders: options.Encoders = None,
    name: Annotated[str | None, Option(help="The source's name for vectors. Default: that of PATH.")] = None,
    ids: Annotated[Path | None, Option(metavar="FILE", help="The ids of a .npy matrix's rows.")] = None,
    passes: options.Passes = None,
    preset: options.Preset = None,
    config: options.Config = None,
    device: options.Device = None,
    json: options.Json = False,
) -> None:
    """Take in vectors made elsewhere, or keyframes, keeping their shot ids."""
    with stopping_promptly(), progress() as advance:
        report = shotseek.Library(library, preset=preset, config=config, device=device).import_(
            path, name=name, ids=ids, progress=advance, encoders=encoders, passes=options.split(passes)
        )
    if json:
        print_json(report)
    for problem in report.skipped:
        note(f"Skipped: {problem}")
    amount = f"{count(report.shots, 'shot')} of {count(report.videos, 'video')}"
    note(f"Imported {amount} as {', '.join(report.sources)}.")
    if report.skipped:
        raise Exit(SOME_FAILED)


def shots(
    video: Annotated[str | None, Argument(help="An id, a file or a folder. Default: all.")] = None,
    library: options.LibraryFolder = None,
    json: options.Json = False,
) -> None:
    """List shots."""
    print_lines(
        to_json(vars(shot)) if json else f"{shot.shot_id}\t{clock(shot.start)}\t{clock(shot.end)}"
        for shot in shotseek.Library(library).shots(video)
    )


def status(library: options.LibraryFolder = None, json: options.Json = False) -> None:
    """Show what a library holds, and what is unfinished."""
    state = shotseek.Library(library).status()
    if json:
        print_json(state)
        return
    print(f"{count(state.videos, 'video')}, {count(state.shots, 'shot')}, {clock(state.seconds)}")
    if state.pending:
        print(f"Waiting to be indexed: {state.pending:,}. `shotseek index` carries on.")
    if state.offline:
        print(f"Offline, and still searchable: {state.offline:,}.")
    print()
    print_table(
        ["source", "videos", "unfinished", "frames", "model"],
        [
            [item.name, f"{item.videos:,}", f"{item.unfinished:,}", f"{item.frames:,}", item.spec]
            for item in state.sources
        ],
    )
    print()
    folders = [[f"{videos:,}", folder] for folder, videos in state.folders.items()]
    if len(folders) > _FOLDERS_SHOWN:
        folders[_FOLDERS_SHOWN:] = [["...", "--json lists every folder"]]
    print_table(["videos", "folder"], folders)
    for video_id, problem in state.problems.items():
        print(plain(f"{video_id}: {problem}"))


def remove(
    videos: Annotated[list[str] | None, Argument(metavar="VIDEO...", help="Ids, files or folders.")] = None,
    source: Annotated[str | None, Option(metavar="NAME", help="Remove this source instead.")] = None,
    library: options.LibraryFolder = None,
    json: options.Json = False,
) -> None:
    """Forget videos or a source. The footage is not touched."""
    if bool(videos) == bool(source):
        raise UsageError("Name either the videos to remove, or one source with --source.")
    with stopping_promptly():
        if source:
            shotseek.Library(library).remove_source(source)
            removed, told = [{"source": source}], source
        else:
            ids = shotseek.Library(library).remove(videos or ())
            removed = [{"video_id": each} for each in ids]
            told = f"{count(len(ids), 'video')}: {name_some(ids)}"
    for record in removed if json else ():
        print_json(record)
    note(f"Removed {told}.")
