"""Score ways of choosing frames, and of finding moments, on videos from `question_videos.py clips`.

python tools/bench_localize.py FOLDER --methods auto uniform --moments auto
python tools/bench_localize.py FOLDER --methods auto shortlist localize voting uniform --videos 1
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from shotseek import Library
from shotseek.runs.moment_metrics import score_moments
from shotseek.runs.moments import read_moment_queries
from shotseek.runs.questions import read_questions


def of_videos(file: Path, videos: list[str], folder: Path) -> Path:
    """A copy of a file with only its header and the lines of these videos."""
    lines = file.read_text().splitlines(keepends=True)
    marks = ("video,", *(f"{video}," for video in videos))
    kept = [line for line in lines if line.startswith(marks) or any(f'"{each}"' in line for each in videos)]
    (folder / file.name).write_text("".join(kept))
    return folder / file.name


def score_answers(library: Library, file: Path, truth: Path, methods: list[str]) -> None:
    questions = read_questions(file)
    windows = {f"{each.video}_{each.id}": each.windows[0] for each in read_moment_queries(truth)}
    draws, first = np.random.default_rng(0).integers(len(questions), size=(5000, len(questions))), None
    print(f"| Method | Accuracy on {len(questions)} | Frames in the right clip | The first's lead (95%) |")
    for method in methods:
        replies = library.ask_all(file, method=method).results
        pairs = zip(questions, replies, strict=True)
        right = np.array([reply.answers[:1] == question.answers for question, reply in pairs], float)
        inside = [
            windows[reply.id][0] <= cited["time"] < windows[reply.id][1]
            for reply in replies
            for cited in reply.details["evidence"]
        ]
        first = right if first is None else first
        low, high = np.quantile((first - right)[draws].mean(axis=1), [0.025, 0.975])
        lead = f"{(first - right).mean():+.3f} ({low:+.3f} to {high:+.3f})"
        print(f"| {method} | {right.mean():.3f} | {np.mean(inside):.3f} | {lead} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--methods", nargs="*", default=["auto", "uniform"])
    parser.add_argument("--moments", nargs="*", default=["auto"], metavar="METHOD")
    parser.add_argument("--videos", type=int, metavar="N", help="use only the first N")
    parser.add_argument("--answerer", metavar="SPEC")
    parser.add_argument("--localizer", metavar="SPEC")
    options = parser.parse_args()
    library = Library(options.folder / "lib", answerer=options.answerer, localizer=options.localizer)
    videos = [file.video_id for file in library.index(options.folder / "videos").files][: options.videos]
    with tempfile.TemporaryDirectory() as scratch:
        questions, queries = (
            of_videos(options.folder / name, videos, Path(scratch))
            for name in ("questions.csv", "moments.jsonl")
        )
        for method in options.moments:
            found = library.moments_all(queries, method=method).results
            scores = score_moments(found, read_moment_queries(queries))
            figures = {name: scores[f"MR-full-{name}"] for name in ("R1@0.5", "R1@0.7", "mAP")}
            print(f"moments, {method}, {len(found)} queries: {figures}", flush=True)
        score_answers(library, questions, options.folder / "question_moments.jsonl", options.methods)


if __name__ == "__main__":
    main()
