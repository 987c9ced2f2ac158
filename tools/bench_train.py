"""Train the captioner, the Answerer and the Localizer with the real commands, and score them on test clips.

python tools/bench_train.py captions FOLDER
python tools/bench_train.py questions FOLDER

What is already in FOLDER is kept, so a stopped run carries on. `--only` names some rows of the table.
"""

import argparse
import json
import resource
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from bench_localize import of_videos
from question_videos import joined_videos
from timing import SHARED, SHOTSEEK

from shotseek.runs.caption_metrics import score_captions
from shotseek.runs.caption_reading import read_captions, read_references
from shotseek.runs.moments import read_moment_queries
from shotseek.runs.questions import read_questions

DATA = SHARED / "data"
TRAINING_VIDEOS, TEST_VIDEOS = 16, 8  # of twelve clips each
CHAINED_VIDEOS, LOCALIZED_VIDEOS = 4, 2  # of those, for the costly frame-by-frame work


def make(result: Path, *words: object) -> None:
    """Run a command unless its result is there, and tell its processor time."""
    if not result.exists():
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([*SHOTSEEK, *map(str, words)], check=True, stdout=sys.stderr)
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        print(f"{result} took {seconds / 60:.1f} core-minutes.", file=sys.stderr)


def train(folder: Path, *words: object) -> str:
    make(folder / "training.json", "train", *words, "-o", folder)
    return f"hf:{folder}"


def against(scores: Mapping[str, float], other: Mapping[str, float] | None) -> str:
    """The mean difference, with its paired 95% bootstrap interval."""
    if not other or other is scores:
        return ""
    differences = np.array([score - other[item] for item, score in scores.items()])
    means = np.random.default_rng(0).choice(differences, (10_000, len(differences))).mean(axis=1)
    return "{:+.3f} ({:+.3f} to {:+.3f})".format(differences.mean(), *np.percentile(means, [2.5, 97.5]))


def mean(scores: Mapping[str, float]) -> str:
    return f"{np.mean(list(scores.values())):.3f}"


def row(*cells: object) -> None:
    print("", *cells, "", sep=" | ", flush=True)


def captions(folder: Path, only: Sequence[str]) -> None:
    split, references = json.loads((DATA / "search/split.json").read_text()), DATA / "captions.json"
    training, test = ([DATA / f"clips/{clip}.mp4" for clip in split[side]] for side in ("train", "test"))
    further = "--model", f"hf:{folder / 'cross_entropy'}", "--epochs", 1, "--set", "keep=last"
    augmented = "--set", "augment=paraphrase,back_translation", "--set", "augmented=1", "--set", "captions=10"
    recipes = {
        "default": None,
        "cross_entropy": ("--set", "patience=0", "--set", "check_steps=15"),
        "scst": (*further, "--set", "objective=scst"),
        "dmo": (*further, "--set", "objective=dmo", *augmented),
    }
    truth = {clip: texts for clip, texts in read_references(references).items() if clip in split["test"]}
    scores: dict[str, dict[str, float]] = {}
    row("Captioner", "CIDEr-D", "Against the default", "Against cross-entropy")
    for name in only or recipes:
        model = []
        if options := recipes[name]:
            model = [
                "--captioner",
                train(folder / name, "captioner", *training, "--labels", references, *options),
            ]
        make(written := folder / f"{name}.jsonl", "caption", *test, *model, "-o", written)
        scores[name] = own = score_captions(read_captions(written), truth).videos
        row(name, mean(own), against(own, scores.get("default")), against(own, scores.get("cross_entropy")))


def questions(folder: Path, only: Sequence[str]) -> None:
    for split, seed, count in ("train", 1, TRAINING_VIDEOS), ("test", 0, TEST_VIDEOS):
        if not (side := folder / split).exists():
            joined_videos(side, split, seed, count)
        make(side / "lib", "index", side / "videos", "-l", side / "lib")

    def trained(name: str) -> str:
        side = folder / "train"
        videos = [side / f"videos/train1-{number}.mp4" for number in range(TRAINING_VIDEOS)]
        if name == "answerer":
            words = ["answerer", *videos, "--labels", side / "questions.csv", "--set", "frames=2"]
        elif name == "second_epoch":
            words = ["answerer", *videos, "--labels", side / "questions.csv", "--set", "frames=2"]
            words += ["--model", trained("answerer")]
        elif name == "moments":
            words = [
                "localizer",
                *videos[:CHAINED_VIDEOS],
                "--labels",
                side / "question_moments.jsonl",
                "--epochs",
                1,
            ]
        else:
            words = ["localizer", *videos[:CHAINED_VIDEOS], "--labels", side / "questions.csv"]
            words += ["--model", trained("moments"), "--epochs", 1, "--set", "objective=reverse_chain"]
            words += ["--set", f"answerer={trained('answerer')}"]
        keep = "best" if name == "answerer" else "last"
        return train(folder / name, *words, "-l", side / "lib", "--set", f"keep={keep}")

    results = {}
    row("Models", "Questions", "Accuracy", "Against the first", "Frames in the moment", "Against the first")
    for names in ["untuned", "answerer", "second_epoch"], ["zero_shot", "moments", "reverse_chain"]:
        is_localizer = "moments" in names
        for name in (name for name in names if name in (only or names)):
            words = [] if name == "untuned" else ["--answerer", trained("answerer" if is_localizer else name)]
            if is_localizer:
                default = "hf:HuggingFaceTB/SmolVLM-256M-Instruct"
                words += [
                    "--method",
                    "shortlist",
                    "--localizer",
                    default if name == "zero_shot" else trained(name),
                ]
            results[name] = right, inside = answer(
                folder, name, LOCALIZED_VIDEOS if is_localizer else TEST_VIDEOS, words
            )
            firsts = results.get(names[0], (None, None))
            row(
                name,
                len(right),
                mean(right),
                against(right, firsts[0]),
                mean(inside),
                against(inside, firsts[1]),
            )


def answer(folder: Path, name: str, videos: int, words: Sequence[object]) -> tuple[dict[str, float], ...]:
    """For each question on the first test videos: if it is right, and the share of frames in its clip."""
    side, written = folder / "test", folder / f"{name}.jsonl"
    asked = of_videos(side / "questions.csv", [f"test0-{number}" for number in range(videos)], folder)
    make(written, "ask", "--questions", asked, "-l", side / "lib", *words, "-o", written)
    windows = [query.windows[0] for query in read_moment_queries(side / "question_moments.jsonl")]
    right, inside = {}, {}
    replies = map(json.loads, written.read_text().splitlines())
    for question, reply, (start, end) in zip(read_questions(asked), replies, windows, strict=False):
        right[question.id] = float(reply["answer"] in question.answers)
        inside[question.id] = float(np.mean([start <= each["time"] <= end for each in reply["evidence"]]))
    return right, inside


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", choices=["captions", "questions"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", default=[], metavar="ROW")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    {"captions": captions, "questions": questions}[options.table](options.folder.resolve(), options.only)


if __name__ == "__main__":
    main()
