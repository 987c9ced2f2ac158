"""Score "Is there ...?" on videos from `question_videos.py photographs`, and time a first answer.

python tools/bench_ask.py objects FOLDER [--variants default DETR CLIP both]
python tools/bench_ask.py first ten_minutes.mp4 --stock 6
"""

import argparse
import json
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
from timing import SHOTSEEK, command

from shotseek import Library
from shotseek.caching import cache_folder
from shotseek.config import Settings

# The paper's three variants read text alone, and differ in what they retrieve.
VARIANTS = {
    "default": ("lib", {}),
    "DETR": ("objects", {"method": "text", "retrieve": "text"}),
    "CLIP": ("lib", {"method": "text", "retrieve": "frames"}),
    "both": ("objects", {"method": "text"}),
}
DESCRIBED = 20


def score_objects(folder: Path, variants: list[str]) -> None:
    """No answer counts as no. A right yes is timely if its first citation is."""
    questions = list(map(json.loads, (folder / "questions.jsonl").read_text().splitlines()))
    truth = np.array([question["answer"] == "yes" for question in questions])
    print(f"| Variant | Accuracy on {len(truth)} | Precision | Recall | F1 | Right yes at a right time |")
    for variant in variants:
        name, options = VARIANTS[variant]
        library = Library(folder / name)
        library.index(folder / "videos", passes=["objects"] if name == "objects" else None)
        answers = [
            library.ask(each["question"], video=each["video"], describe=False, **options)
            for each in questions
        ]
        said = np.array([answer.answer == "yes" for answer in answers])
        timely = [
            any(start <= answers[place].evidence[0].time < end for start, end in questions[place]["windows"])
            for place in np.flatnonzero(said & truth)
        ]
        f1 = 2 * len(timely) / (said.sum() + truth.sum())
        figures = np.mean(said == truth), truth[said].mean(), said[truth].mean(), f1, np.mean(timely)
        print("|", " | ".join([variant, *(f"{figure:.3f}" for figure in figures)]), "|", flush=True)


def time_first_answer(video: Path, question: str, stock: int) -> None:
    """Whole commands, with converted models but nothing else in the cache."""
    with tempfile.TemporaryDirectory() as scratch:
        for kept in "models", "digests":
            (Path(scratch) / kept).symlink_to(cache_folder() / kept)
        os.environ["SHOTSEEK_CACHE"], library = scratch, Path(scratch) / "library"
        ask = *SHOTSEEK, "ask", question, "--video", video, "-l", library, "--json"
        first, again = command(*ask), command(*ask)
        indexed = command(*SHOTSEEK, "index", video, "-l", library, "--json")
        frames = json.loads(indexed.stdout)["frames"]
        ours, theirs = describing_seconds(Library(library), video, stock)
        shutil.rmtree(library)
    print(first.stdout, end="")
    print(f"The first answer: {first.seconds:.1f} s, {first.peak_gb:.1f} GB. Again: {again.seconds:.1f} s.")
    print(f"The cheap pass: {indexed.seconds:.1f} s, for {frames} frames.")
    print(
        f"Describing {DESCRIBED} frames, warm: {DESCRIBED * ours:.1f} s; stock, {DESCRIBED * theirs:.1f} s."
    )
    print(f"Stock on all, from {stock}: {frames * theirs:.0f} s, or {frames * theirs / first.seconds:.1f}x.")


def describing_seconds(library: Library, video: Path, stock: int) -> tuple[float, float]:
    """For one frame, by our captioner and by the stock model, without loading or decoding."""
    from bench_captions import beside_stock

    with tempfile.TemporaryDirectory() as scratch:
        shots = [shot for shot in library.shots(video) if shot.thumbnail]
        stills = {}
        for place, shot in enumerate(shots[:: len(shots) // stock][:stock]):
            stills[Path(shutil.copy(shot.thumbnail, f"{scratch}/{place}.jpg"))] = shot.shot_id
        sides = beside_stock(Settings(), stills)
    return sides["our frame"][1] / stock, sides["stock frame"][1] / stock


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("benchmark", choices=["objects", "first"])
    parser.add_argument("path", type=Path)
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--question", default="Is there a cat?")
    parser.add_argument(
        "--stock", type=int, default=6, metavar="N", help="frames on which to time describing"
    )
    options = parser.parse_args()
    if options.benchmark == "objects":
        score_objects(options.path, options.variants)
    else:
        time_first_answer(options.path, options.question, options.stock)


if __name__ == "__main__":
    main()
