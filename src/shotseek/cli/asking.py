"""Commands that answer questions and find moments."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from shotseek.cli import options
from shotseek.cli.output import SOME_FAILED, clock, count, note, plain, print_json, print_table, progress
from shotseek.errors import UsageError
from shotseek.qa.answers import FRAMES, WINDOWS, Method, MomentMethod, Retrieve

if TYPE_CHECKING:
    from shotseek.api.asking import Batch

Video = Annotated[str | None, Option(metavar="ID_OR_FILE", help="One video. A file need not be indexed.")]
Videos = Annotated[
    list[Path] | None, Option(metavar="FOLDER", help="Where a batch's videos are, if not indexed.")
]
Output = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="The file that a batch writes.")
]
Localizer = Annotated[str | None, Option(metavar="SPEC", help="The model that scores frames.")]


def ask(
    question: Annotated[list[str] | None, Argument(metavar="[QUESTION]")] = None,
    video: Video = None,
    choices: Annotated[list[str] | None, Option("--choice", metavar="TEXT", help="Repeat for each.")] = None,
    within: options.Within = None,
    method: Annotated[Method, Option(help="How frames are chosen. text answers from words alone.")] = "auto",
    retrieve: Annotated[Retrieve, Option(help="The evidence to look for.")] = "both",
    k: Annotated[int, Option("-k", metavar="N", help="How many clips to answer from.")] = FRAMES,
    describe: Annotated[bool, Option(help="Put cited frames into words.")] = True,
    questions: Annotated[
        Path | None, Option(metavar="FILE", help="A batch: NExT-QA, TRECVID VQA or rows.")
    ] = None,
    videos: Videos = None,
    output: Output = None,
    format: Annotated[
        str | None, Option(metavar="NAME", help="jsonl, nextqa, vqa2025 or vqa2026. Default: by the suffix.")
    ] = None,
    answerer: Annotated[str | None, Option(metavar="SPEC", help="The model that reads the frames.")] = None,
    localizer: Localizer = None,
    language_model: Annotated[str | None, Option(metavar="SPEC", help="The model for --method text.")] = None,
    encoders: options.Encoders = None,
    passes: options.Passes = None,
    endpoint: options.Endpoint = None,
    library: options.LibraryFolder = None,
    preset: options.Preset = None,
    config: options.Config = None,
    device: options.Device = None,
    precision: options.Precision = None,
    json: options.Json = False,
) -> None:
    """Answer a question about a video or the library, and cite the evidence."""
    opened = options.open_library(locals() | {"passes": options.split(passes)})
    _check_form("--questions", questions, output, single=question or choices, batch=videos or format)
    how: dict[str, Any] = {
        "video": video,
        "within": within or (),
        "method": method,
        "retrieve": retrieve,
        "k": k,
    }
    with progress() as advance:
        if questions:
            batch = opened.ask_all(
                questions, output, videos=videos or (), format=format, progress=advance, **how
            )
        else:
            text = " ".join(question or ())
            found = opened.ask(text, choices=choices or (), describe=describe, progress=advance, **how)
    if questions:
        _report(batch, "answer", output)
    elif json:
        print_json(found)
    elif found.answer is None:
        print("No answer: there is no evidence for one.")
    else:
        print(f"{plain(found.answer)}  (confidence {found.confidence:.2f})\n")
        rows = [[each.shot_id, clock(each.time), each.source, each.text] for each in found.evidence]
        print_table(["shot", "time", "source", "text"], rows)


def moments(
    text: Annotated[list[str] | None, Argument(metavar="[TEXT]", help="What happens in the moment.")] = None,
    video: Video = None,
    k: Annotated[int, Option("-k", metavar="N", help="The most windows to give.")] = WINDOWS,
    method: Annotated[MomentMethod, Option(help="How frames are scored.")] = "auto",
    queries: Annotated[
        Path | None, Option(metavar="FILE", help="A batch: QVHighlights, or video,query rows.")
    ] = None,
    videos: Videos = None,
    output: Output = None,
    localizer: Localizer = None,
    encoders: options.Encoders = None,
    endpoint: options.Endpoint = None,
    library: options.LibraryFolder = None,
    preset: options.Preset = None,
    config: options.Config = None,
    device: options.Device = None,
    precision: options.Precision = None,
    json: options.Json = False,
) -> None:
    """Find the time windows of a video that show something."""
    opened = options.open_library(locals())
    _check_form("--queries", queries, output, single=text or video, batch=videos)
    with progress() as advance:
        how: dict[str, Any] = {"k": k, "method": method, "progress": advance}
        if queries:
            batch = opened.moments_all(queries, output, videos=videos or (), **how)
        else:
            windows = opened.moments(" ".join(text or ()), video, **how)
    if queries:
        _report(batch, "result", output)
    elif not windows:
        note("Nothing found.")
    elif json:
        for window in windows:
            print_json(window)
    else:
        rows = [[clock(each.start), clock(each.end), f"{each.score:.3f}"] for each in windows]
        print_table(["from", "to", "score"], rows)


def _check_form(flag: str, file: Path | None, output: Path | None, *, single: object, batch: object) -> None:
    if bool(single) == bool(file) or bool(file) != bool(output) or (batch and not file):
        raise UsageError(f"Either type the words, or give a batch with {flag} FILE -o FILE and its options.")


def _report(batch: "Batch[Any]", noun: str, output: Path | None) -> None:
    ids: dict[str, list[str]] = {}
    for name, problem in batch.problems.items():
        ids.setdefault(problem, []).append(name)
    for problem, names in ids.items():
        note(f"Left out {', '.join(names)}: {problem}")
    note(f"Wrote {count(len(batch.results), noun)} to {output}." if batch.results else "Wrote nothing.")
    if batch.problems:
        raise Exit(SOME_FAILED if batch.results else 1)
