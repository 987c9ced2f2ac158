"""The search command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import shotseek
from shotseek.cli import options
from shotseek.cli.output import clock, note, print_json, print_table


def _text(hit: "shotseek.Hit") -> str:
    again = f" (again at {', '.join(map(clock, hit.later_times))})" if hit.later_times else ""
    return (hit.text or "") + again


def search(
    text: Annotated[list[str] | None, Argument(metavar="[TEXT]", help="What the picture shows.")] = None,
    image: Annotated[Path | None, Option(metavar="FILE", help="Find what looks like this picture.")] = None,
    k: options.Depth = 10,
    by: options.By = "shot",
    within: options.Within = None,
    weights: options.WeightsFile = None,
    pooling: options.Pooling = None,
    fusion: options.Fusion = None,
    library: options.LibraryFolder = None,
    config: options.Config = None,
    device: options.Device = None,
    json: options.Json = False,
) -> None:
    """Find shots by words or by a picture."""
    opened = shotseek.Library(library, config=config, pooling=pooling, fusion=fusion, device=device)
    hits = opened.search(" ".join(text or ()), image=image, k=k, by=by, within=within or (), weights=weights)
    if not hits:
        note("Nothing found.")
    elif json:
        for hit in hits:
            print_json(hit)
    else:
        names = list(hits[0].sources) if len(hits[0].sources) > 1 else []
        print_table(
            [
                "rank",
                "score",
                *names,
                by,
                "from",
                "to",
                "best",
                "file",
                "text" * any(hit.text for hit in hits),
            ],
            [
                [
                    hit.rank,
                    *(f"{score:.3f}" for score in (hit.score, *map(hit.sources.__getitem__, names))),
                    hit.shot_id if by == "shot" else hit.video_id,
                    *map(clock, (hit.start, hit.end, hit.time)),
                    hit.path or "-",
                    _text(hit),
                ]
                for hit in hits
            ],
        )
