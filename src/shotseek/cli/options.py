"""Options that several commands share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import shotseek

LibraryFolder = Annotated[
    Path | None,
    Option("--library", "-l", metavar="DIR", help="The library. Default: $SHOTSEEK_LIBRARY, or .shotseek"),
]
Json = Annotated[bool, Option("--json", help="Print JSON Lines.")]
Config = Annotated[Path | None, Option(metavar="FILE", help="A TOML file of settings.")]
Preset = Annotated[str | None, Option(metavar="NAME", help="default, gpu or paper.")]
Device = Annotated[str | None, Option(metavar="NAME", help="auto, cpu, cuda, cuda:N or mps.")]
Precision = Annotated[
    Literal["auto", "half", "float32"] | None, Option(help="half leaves out int8; float32 is plain torch.")
]
Encoders = Annotated[
    list[str] | None, Option("--encoder", metavar="SPEC", help="An encoder. Repeat for more.")
]
Passes = Annotated[
    str | None, Option("--with", metavar="PASSES", help="Any of objects,speech,sounds,captions.")
]
Captioners = Annotated[
    list[str] | None, Option("--captioner", metavar="SPEC", help="A captioner. Repeat for more.")
]
Tagger = Annotated[str | None, Option(metavar="SPEC", help="The model for sounds.")]
Endpoint = Annotated[str | None, Option(metavar="URL", help="Where openai: models run.")]
Manifest = Annotated[Path | None, Option(metavar="FILE", help="Rows of id,path.")]

Text = Annotated[list[str] | None, Argument(metavar="[TEXT]", help="What the picture shows.")]
Image = Annotated[list[Path] | None, Option(metavar="FILE", help="Find what looks like this picture.")]
Like = Annotated[
    list[str] | None, Option(metavar="SHOT", help="Find what looks like a shot, a video or VIDEO@START-END.")
]
Avoid = Annotated[list[str] | None, Option("--not", metavar="TEXT", help="What should not be seen.")]
Then = Annotated[list[str] | None, Option(metavar="TEXT", help="What follows in the same video.")]
Good = Annotated[list[str] | None, Option(metavar="SHOT", help="A right hit. Repeat for more.")]
Bad = Annotated[list[str] | None, Option(metavar="SHOT", help="A wrong hit. Repeat for more.")]
Fold = Annotated[bool, Option("--fold", help="Gather near duplicates under the best of them.")]

By = Annotated[Literal["shot", "video"], Option(help="What to rank.")]
Within = Annotated[
    list[Path] | None, Option("--in", metavar="FOLDER", help="Only the videos in this folder.")
]
WeightsFile = Annotated[Path | None, Option("--weights", metavar="FILE", help="Weights from `tune`.")]
Expand = Annotated[str | None, Option(metavar="KINDS", help="Any of text,image,feedback.")]
Paraphraser = Annotated[str | None, Option(metavar="SPEC", help="The language model for paraphrases.")]
Generators = Annotated[
    list[str] | None, Option("--image-generator", metavar="SPEC", help="A diffusion model. Repeat for more.")
]
Expansions = Annotated[Path | None, Option(metavar="DIR", help="Where expansions are kept.")]
Topics = Annotated[
    list[Path], Argument(metavar="TOPICS...", help="Files with an id and a query on each line.")
]
Depth = Annotated[int, Option("-k", metavar="N", min=1, help="How many hits.")]
Pooling = Annotated[Literal["weighted", "best", "mean"] | None, Option(help="How frames make one score.")]
Probe = Annotated[Path | None, Option(metavar="DIR", help="A probe from `train atp`, to pick frames.")]
QueryEncoder = Annotated[str | None, Option(metavar="SPEC", help="An encoder whose text tower was tuned.")]
Exact = Annotated[bool | None, Option("--exact", help="Scan every frame, though there is a shortlist.")]
Fusion = Annotated[Literal["minmax", "rrf"] | None, Option(help="How sources are put on one scale.")]
AllowPartial = Annotated[bool, Option("--allow-partial", help="Go on although indexing is unfinished.")]

Output = Annotated[Path, Option("--output", "-o", metavar="FILE", help="The file to write.")]
Qrels = Annotated[list[Path], Option(metavar="FILE", help="Judgments. Repeat for several years.")]
Format = Annotated[
    Literal["trec", "xml"] | None, Option(help="Default: xml for a .xml file, otherwise trec.")
]
Team = Annotated[str | None, Option(help="XML: the team's id.")]
Priority = Annotated[int | None, Option(help="XML: 1 is judged first.")]
RunClass = Annotated[str | None, Option("--class", help="XML: F automatic, M manual, R relevance feedback.")]
Task = Annotated[str | None, Option(help="XML: M main, P progress.")]
TrainingType = Annotated[str | None, Option(help="XML: A, D, E or F.")]
Novelty = Annotated[str | None, Option(help="XML: C common, N novelty.")]
Description = Annotated[str | None, Option(help="XML: one line on the run.")]
Tag = Annotated[str | None, Option(help="Six columns: the last column.")]
TopicPrefix = Annotated[str | None, Option(help="Six columns: put before each topic id. NIST's qrels use 1.")]


def open_library(arguments: Mapping[str, Any]) -> "shotseek.Library":
    """The library that a command's arguments name, with those of them that are settings."""
    from shotseek.config import Settings

    names = {"preset", "config", *Settings.model_fields}
    return shotseek.Library(arguments["library"], **{name: arguments[name] for name in names & {*arguments}})


def split(passes: str | None) -> list[str] | None:
    return passes.replace(",", " ").split() if passes else None
