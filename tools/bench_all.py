"""Time every feature through the command line, Python and HTTP, on small and ten-times-larger inputs.

It prints a Markdown table, takes about half an hour on two cores, and needs 15 GB under --work.
"""

import argparse
import json
import os
import shlex
import shutil
import sys
import tempfile
import urllib.request
from dataclasses import dataclass, replace
from pathlib import Path

import psutil
from browsing import served
from sized_inputs import DATA, make_inputs
from timing import SHOTSEEK, command, seconds

from shotseek.caching import cache_folder
from shotseek.config import Settings

QUERIES = "a woman pouring a drink", "a man riding a horse"  # the first warms up, and the second is timed
ENCODER, LABELS = Settings().encoders[0], str(DATA / "captions.json")

IN_PYTHON = """
import sys, time, shotseek as s
library, code, *queries = sys.argv[1:]
L = s.Library(library)
for query in queries:
    started = time.perf_counter()
    eval(code.replace("QUERY", query))
print(time.perf_counter() - started)
"""


@dataclass(frozen=True)
class Case:
    name: str
    cli: str
    python: str
    library: str = "big.lib"
    http: tuple[str, dict | None] | None = None
    makes: str = ""  # deleted before each run, which then cannot be repeated warm
    base: str = ""  # a library of which `makes` starts as a copy
    reads: str = ""  # a large file that is read beforehand, so that no interface meets a cold disk


def indexing(name: str, path: str, passes: str = "", **options: object) -> Case:
    library = f"{Path(path).stem}{passes and '-'}{passes}.lib"
    cli, python = (
        f"index {path}" + f" --with {passes}" * bool(passes),
        f"L.index({path!r}, passes={passes.split()})",
    )
    return Case(name, cli, python, library, makes=library, **options)


def searching(name: str, flags: str = "", **arguments: object) -> Case:
    http = None if "expand" in arguments else ("search", {"text": "QUERY", **arguments})
    return Case(name, f"search 'QUERY' {flags}", f"L.search('QUERY', **{arguments})", http=http)


def exporting(name: str, kind: str) -> Case:
    asked = {"hits": [{"shot_id": "film"}], "format": kind}
    python = f"L.export(['film'], 'out', format={kind!r})"
    return Case(
        name, f"export --shot film -o out --format {kind}", python, "film.lib", ("export", asked), "out"
    )


def on_files(name: str, cli: str, python: str, **options: object) -> Case:
    return Case(name, cli, python, library="", **options)


CASES = [
    indexing("Index 1,000 / 10,000 tiny clips", "tiny"),
    indexing("Index one file of 18 min / 3 h, 320x180", "long.mp4"),
    indexing("Index 1 / 10 s of 4K", "4k.mp4"),
    indexing("Index 18 s / 3 min of 360p", "film.mp4"),
    indexing("Add objects to that", "film.mp4", "objects", base="film.lib"),
    indexing("Transcribe 1 / 10 min", "speech.wav", "speech"),
    Case("Rescan 10,000 / 100,000 files", "index many", "L.index('many')", "many.lib", makes="nothing"),
    Case(
        "Import 143,000 / 1.43 M shots",
        f"import vectors --encoder {ENCODER}",
        f"L.import_('vectors', encoders={ENCODER!r})",
        makes="big.lib",
        reads="vectors/feature.bin",
    ),
    searching("Search those"),
    searching(
        "With --not and marks", "--not grass --good shot00001_1", avoid=["grass"], good=["shot00001_1"]
    ),
    searching("With --then", "--then 'a crowd'", then="a crowd"),
    searching("With --fold", "--fold", fold=True),
    searching("With --expand feedback", "--expand feedback", expand="feedback"),
    Case("Run 30 topics", "run text/topics.txt -o out.run", "L.run('text/topics.txt', 'out.run')"),
    Case(
        "Tune on 30 topics",
        "tune text/topics.txt --qrels text/judged.txt -o out.json",
        "L.tune('text/topics.txt', 'text/judged.txt', 'out.json')",
        makes="out.json",
    ),
    Case("Status", "status", "L.status()", http=("status", None)),
    Case("List the shots", "shots --json", "sum(1 for _ in L.shots())", makes="nothing"),
    Case("Check the library", "check", "L.check()", makes="nothing"),
    replace(searching("Search the 1,000 / 10,000 clips"), library="tiny.lib"),
    Case(
        "Remove 500 of them",
        "remove tiny/0",
        "L.remove('tiny/0')",
        "out.lib",
        makes="out.lib",
        base="tiny.lib",
    ),
    Case(
        "Ask the 18 min / 3 h",
        "ask 'Is there QUERY?'",
        "L.ask('Is there QUERY?')",
        "long.lib",
        ("ask", {"question": "Is there QUERY?"}),
    ),
    Case(
        "Moments in it",
        "moments 'QUERY' --video long",
        "L.moments('QUERY', 'long')",
        "long.lib",
        ("moments", {"text": "QUERY", "video": "long"}),
    ),
    Case(
        "Search it by a span",
        "search --like long@100-160",
        "L.search(like='long@100-160')",
        "long.lib",
        ("search", {"like": ["long@100-160"]}),
    ),
    exporting("Export the 18 s / 3 min as a clip", "clips"),
    exporting("Export it as a timeline", "xml"),
    on_files("Caption 2 / 20 clips", "caption clips", "list(s.caption('clips'))", makes="nothing"),
    on_files(
        "Paraphrase 1 / 10 topics",
        "expand text/new-topics.txt --expansions out",
        "list(s.Library(expansions='out').expand('text/new-topics.txt'))",
        makes="out",
    ),
    on_files(
        "Train a probe on 6 / 60 clips",
        f"train atp training --labels {LABELS} -o out --set validation=0.34",
        f"s.train('atp', 'training', labels={LABELS!r}, output='out', validation=0.34)",
        makes="out",
    ),
    on_files(
        "Fuse two runs of 30 / 300 topics",
        "fuse text/a.run text/b.run -o out.run",
        "s.fuse(['text/a.run', 'text/b.run'], 'out.run')",
    ),
    on_files(
        "Score one",
        "eval avs text/a.run --qrels text/qrels.txt",
        "s.evaluate('text/a.run', 'text/qrels.txt')",
    ),
    on_files(
        "Score 1,000 / 10,000 captions",
        "eval vtt text/captions.json --references text/references.json",
        "s.evaluate_captions('text/captions.json', 'text/references.json')",
    ),
    on_files(
        "Score as many answers",
        "eval qa text/answers.jsonl --references text/questions.jsonl",
        "s.evaluate_answers('text/answers.jsonl', 'text/questions.jsonl')",
    ),
    on_files(
        "Score as many moments",
        "eval moments text/found.jsonl --references text/moments.jsonl",
        "s.evaluate_moments('text/found.jsonl', 'text/moments.jsonl')",
    ),
]


def by_cli(case: Case) -> tuple[float, float]:
    library = ("-l", case.library) if case.library else ()
    timed = command(*SHOTSEEK, *shlex.split(case.cli.replace("QUERY", QUERIES[1])), *library)
    return timed.seconds, timed.peak_gb


def by_python(case: Case) -> tuple[float, float]:
    timed = command(sys.executable, "-c", IN_PYTHON, case.library, case.python, *QUERIES[bool(case.makes) :])
    return float(timed.stdout), timed.peak_gb


def by_http(case: Case) -> tuple[float, float]:
    (route, body), fetch = case.http, urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    with served(Path(case.library)) as (address, pid):
        for query in QUERIES:
            data = body and json.dumps(body).replace("QUERY", query).encode()
            headers = {"Content-Type": "application/json"}
            request = urllib.request.Request(f"{address.rstrip('/')}/api/{route}", data, headers)
            took = seconds(lambda request=request: fetch(request).read())
            if case.makes:
                break
        return took, psutil.Process(pid).memory_info().rss / 1e9


def start_afresh(case: Case, cache: Path) -> None:
    """Fetched and converted models stay, but nothing that an earlier run has computed."""
    for path in map(Path, filter(None, ("cache", case.makes))):
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    Path("cache").mkdir()
    os.environ["SHOTSEEK_CACHE"] = str(Path("cache").resolve())
    for name in "models", "fetched":
        Path("cache", name).symlink_to(cache / name)
    if case.reads:
        with Path(case.reads).open("rb") as file:
            while file.read(1 << 24):
                pass
    if case.base:
        shutil.copytree(case.base, case.makes)


def main(args: argparse.Namespace) -> None:
    cache, folders = cache_folder(), [args.work.resolve() / name for name in ("small", "large")]
    for folder, scale in zip(folders, (1, 10), strict=True):
        make_inputs(folder, scale, args.real)
    print("| Work, small / large | Command | Python | HTTP | Peak GB |\n| --- | --- | --- | --- | --- |")
    for case in (case for case in CASES if any(word in case.name for word in args.only)):
        cells, peaks = [], [0.0, 0.0]
        for way in by_cli, by_python, by_http:
            times = []
            for size, folder in enumerate(folders if way is not by_http or case.http else ()):
                os.chdir(folder)
                start_afresh(case, cache)
                took, peak = way(case)
                times.append(f"{took:.2g}" if took < 10 else f"{took:.0f}")
                peaks[size] = max(peaks[size], peak)
            cells.append(" / ".join(times))
        print(f"| {case.name} | {' | '.join(cells)} | {peaks[0]:.1f} / {peaks[1]:.1f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", default=[""], help="parts of the names of the rows to time")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "shotseek-sizes")
    parser.add_argument("--real", type=Path, metavar="LIBRARY", help="whose vectors are mixed")
    main(parser.parse_args())
