"""Commands that score captions, answers and moments."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import shotseek
from shotseek.cli import options
from shotseek.cli.output import print_json, print_table

_MOMENT_MEASURES_SHOWN = re.compile(r"[^@]*|MR-full-(R1@0\.[57]|mAP@0\.7?5)")


def vtt(
    captions: Annotated[Path, Argument(help="One caption a video: JSON, JSON Lines, CSV or a TRECVID run.")],
    references: Annotated[Path, Option(metavar="FILE", help="People's captions of the same videos.")],
    tokenised: Annotated[bool, Option("--tokenised", help="Split both files at spaces only.")] = False,
    embedding: Annotated[bool, Option("--embedding", help="Add the similarity of embeddings.")] = False,
    coco: Annotated[bool, Option("--coco", help="Add METEOR and SPICE. Needs the coco extra.")] = False,
    json: options.Json = False,
) -> None:
    """Score captions by BLEU, ROUGE-L, CIDEr and CIDEr-D."""
    scores = shotseek.evaluate_captions(
        captions, references, tokenised=tokenised, embedding=embedding, coco=coco
    )
    print_json(scores) if json else _print(scores)


def qa(
    answers: Annotated[
        Path, Argument(help="NExT-QA predictions, a TRECVID VQA run, or rows of id and answer.")
    ],
    references: Annotated[Path, Option(metavar="FILE", help="The questions with their right answers.")],
    embedding: Annotated[
        bool, Option("--embedding", help="Add open answers' similarity of meaning.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Score answers by accuracy and reciprocal rank."""
    scores = shotseek.evaluate_answers(answers, references, embedding=embedding)
    print_json(scores) if json else _print(scores)


def moments(
    predictions: Annotated[Path, Argument(help="Windows for each query, as QVHighlights lays them out.")],
    references: Annotated[Path, Option(metavar="FILE", help="The queries with their true windows.")],
    json: options.Json = False,
) -> None:
    """Score moments by R1 and mAP. --json gives every overlap."""
    scores = shotseek.evaluate_moments(predictions, references)
    shown = {name: score for name, score in scores.items() if _MOMENT_MEASURES_SHOWN.fullmatch(name)}
    print_json(scores) if json else _print(shown)


def _print(scores: Mapping[str, float]) -> None:
    rows = [[name, score if isinstance(score, int) else f"{score:.4f}"] for name, score in scores.items()]
    print_table(["measure", "score"], rows)
