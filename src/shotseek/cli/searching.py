"""Commands that search, and that expand queries ahead."""

from collections.abc import Mapping
from typing import Annotated, Any

from typer import Option

import shotseek
from shotseek.cli import options
from shotseek.cli.output import clock, count, note, plain, print_json, print_table
from shotseek.errors import UsageError


def search(
    text: options.Text = None,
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
    probe: options.Probe = None,
    query_encoder: options.QueryEncoder = None,
    fusion: options.Fusion = None,
    exact: options.Exact = None,
    expand: options.Expand = None,
    paraphraser: options.Paraphraser = None,
    image_generators: options.Generators = None,
    expansions: options.Expansions = None,
    endpoint: options.Endpoint = None,
    preset: options.Preset = None,
    library: options.LibraryFolder = None,
    config: options.Config = None,
    device: options.Device = None,
    json: options.Json = False,
) -> None:
    """Find shots by words, by a picture, or by other shots."""
    hits = find(options.open_library(locals()), locals())
    if not hits:
        note("Nothing found.")
    elif json:
        for hit in hits:
            print_json(hit)
    else:
        _print_hits(hits, by)


def find(library: "shotseek.Library", arguments: Mapping[str, Any]) -> list["shotseek.Hit"]:
    """Search with those of a command's arguments that make a query."""
    names = "image", "like", "avoid", "then", "good", "bad", "fold", "expand", "k", "by", "within", "weights"
    given = {name: arguments[name] for name in names if arguments.get(name)}
    for name in {"image", "then"} & {*given}:
        given[name], *others = given[name]
        if others:
            raise UsageError(f"Give --{name} only once.")
    return library.search(" ".join(arguments["text"] or ()), **given)


def _print_hits(hits: list["shotseek.Hit"], by: str) -> None:
    names = list(hits[0].sources) if len(hits[0].sources) > 1 else []
    remarks = list(map(_remark, hits))
    print_table(
        ["rank", "score", *names, by, "from", "to", "best", "file", "text" * any(remarks)],
        [
            [
                hit.rank,
                *(f"{score:.3f}" for score in (hit.score, *map(hit.sources.__getitem__, names))),
                hit.shot_id if by == "shot" else hit.video_id,
                *map(clock, (hit.start, hit.end, hit.time)),
                hit.path or "-",
                remark,
            ]
            for hit, remark in zip(hits, remarks, strict=True)
        ],
    )


def _remark(hit: "shotseek.Hit") -> str:
    parts = [
        hit.text,
        hit.later_times and f"(again at {', '.join(map(clock, hit.later_times))})",
        hit.then_shot_id and f"(then {hit.then_shot_id} at {clock(hit.then_time)})",
        hit.duplicates and f"({count(len(hit.duplicates), 'near duplicate')})",
    ]
    return " ".join(str(part) for part in parts if part)


def expand(
    topics: options.Topics,
    kinds: Annotated[str, Option("--expand", metavar="KINDS", help="text, image or text,image.")] = "text",
    paraphraser: options.Paraphraser = None,
    image_generators: options.Generators = None,
    expansions: options.Expansions = None,
    endpoint: options.Endpoint = None,
    preset: options.Preset = None,
    library: options.LibraryFolder = None,
    config: options.Config = None,
    device: options.Device = None,
    json: options.Json = False,
) -> None:
    """Make paraphrases or images for topics ahead, and show what was kept and dropped."""
    for topic, made in options.open_library(locals()).expand(topics, kinds):
        if json:
            print_json({"topic": topic, **vars(made)})
            continue
        lines = [f"{topic} {made.query}", f"  in {made.path}"]
        lines += [f"  kept     {each}" for each in made.kept] + [
            f"  dropped  {each}" for each in made.dropped
        ]
        print(*map(plain, lines), sep="\n", flush=True)
