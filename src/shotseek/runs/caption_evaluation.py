"""Score caption files by our own measures, and by those that need a model or Java."""

import os
import shutil
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from shotseek.errors import ModelError, ShotseekWarning, UsageError, require_extra
from shotseek.files import PathLike
from shotseek.records import Floats
from shotseek.runs.caption_metrics import embedding_similarity, score_captions
from shotseek.runs.caption_reading import read_captions, read_references
from shotseek.runs.caption_tokens import tokenise
from shotseek.runs.captions import Caption

Captions = PathLike | Mapping[str, str] | Iterable[Caption]
Sentences = Mapping[str, Sequence[str]]


def evaluate_captions(
    captions: Captions,
    references: PathLike | Sentences,
    *,
    tokenised: bool = False,
    embed: Callable[[list[str]], Floats] | None = None,
    coco: bool = False,
) -> dict[str, float]:
    """Score captions, adding `embedding_similarity` with `embed`, and `meteor` and `spice` with `coco`."""
    captions = _by_id(captions)
    references = references if isinstance(references, Mapping) else read_references(references)
    split = str.split if tokenised else tokenise
    scores = score_captions(captions, references, split=split).overall
    if coco:
        ours = {video: [" ".join(split(caption))] for video, caption in captions.items()}
        theirs = {video: [" ".join(split(text)) for text in references[video]] for video in captions}
        scores["meteor"] = meteor(ours, theirs)
        try:
            scores["spice"] = spice(ours, theirs)
        except ModelError as error:
            warnings.warn(f"{error} The scores leave it out.", ShotseekWarning, stacklevel=2)
    if embed:
        scores["embedding_similarity"] = embedding_similarity(captions, references, embed)
    return scores


def _by_id(captions: Captions) -> Mapping[str, str]:
    """Rows count as they would in a file: under their shot's id or else their video's, unless they failed."""
    if isinstance(captions, str | os.PathLike):
        return read_captions(captions)
    if isinstance(captions, Mapping):
        return captions
    texts: dict[str, str] = {}
    for row in captions:
        if not isinstance(row, Caption):
            raise UsageError(
                f"Give the captions as a file, sentences by id or Caption rows, not {row!r:.60}."
            )
        if row.status != "failed":
            if (id := row.shot_id or row.video_id) in texts:
                raise UsageError(f"{id} has a second caption. Keep one.")
            texts[id] = row.caption
    return texts


def meteor(captions: Sentences, references: Sentences) -> float:
    """Meteor 1.5 over the whole corpus, from tokenised text."""
    scorer = _coco("meteor").Meteor()
    try:
        return float(scorer.compute_score(references, captions)[0])
    except (OSError, ValueError) as error:
        scorer.lock.release()  # or its finaliser waits for ever
        raise ModelError("METEOR's Java process stopped. Check that Java runs, with 2 GB free.") from error


def spice(captions: Sentences, references: Sentences) -> float:
    """Mean SPICE, from tokenised text. pycocoevalcap downloads Stanford's parser at first use."""
    module = _coco("spice")
    try:
        with _stdout_to_stderr():
            return float(module.Spice().compute_score(references, captions)[0])
    except (OSError, subprocess.CalledProcessError) as error:
        raise ModelError(f"SPICE could not fetch or run Stanford's parser: {error}.") from error


def _coco(measure: str) -> Any:
    require_extra("coco", "pycocoevalcap")
    if not shutil.which("java"):
        raise ModelError("METEOR and SPICE need Java. Install it, and put `java` on the PATH.")
    return import_module(f"pycocoevalcap.{measure}.{measure}")


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Keep what a child process prints out of the results."""
    sys.stdout.flush()
    results = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(results, 1)
        os.close(results)
