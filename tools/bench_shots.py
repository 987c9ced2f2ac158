"""Score shot detection against the labels of shared/data/shots, for shotseek and PySceneDetect.

A detection is a hit within two frames of a hard cut, one for each cut. One inside a gradual transition
counts for that transition: F1 ignores it, and strict F1 counts it as false.
"""

import argparse
import json
import time
from collections import Counter
from pathlib import Path

from scenedetect import AdaptiveDetector, detect

from shotseek.media.decode import Decoded, decode

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
TOLERANCE_FRAMES = 2


def shotseek_cuts(path: Path, fps: float) -> list[int]:
    *_, decoded = decode(path, "detect", [], thumbnails=False)
    assert isinstance(decoded, Decoded)
    return [round(start * fps) for start in decoded.shots[1:, 0]]


def scenedetect_cuts(path: Path, fps: float) -> list[int]:
    return [round(start.seconds * fps) for start, _ in detect(str(path), AdaptiveDetector())[1:]]


def count(found: list[int], hard_cuts: list[int], gradual: list[list[int]]) -> Counter[str]:
    missed, unmatched = set(hard_cuts), set(found)
    for distance, cut, frame in sorted(
        (abs(cut - frame), cut, frame) for cut in hard_cuts for frame in found
    ):
        if distance <= TOLERANCE_FRAMES and cut in missed and frame in unmatched:
            missed.remove(cut)
            unmatched.remove(frame)
    inside = [
        {frame for frame in unmatched if first - TOLERANCE_FRAMES <= frame <= last + TOLERANCE_FRAMES}
        for first, last in gradual
    ]
    return Counter(
        hits=len(hard_cuts) - len(missed),
        missed=len(missed),
        false=len(unmatched.difference(*inside)),
        unmatched=len(unmatched),
        gradual=len(gradual),
        gradual_found=sum(map(bool, inside)),
    )


def describe(counts: Counter[str]) -> str:
    def f1(false: int) -> str:
        total = 2 * counts["hits"] + counts["missed"] + false
        return f"{2 * counts['hits'] / total:.3f}" if total else "  -  "

    return (
        f"hits {counts['hits']:3}  missed {counts['missed']:3}  false {counts['false']:3}  "
        f"F1 {f1(counts['false'])}  strict {f1(counts['unmatched'])}  "
        f"gradual {counts['gradual_found']}/{counts['gradual']}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--videos", type=Path, default=DATA / "shots")
    parser.add_argument("--labels", type=Path, default=DATA / "cuts.json")
    args = parser.parse_args()
    labels = json.loads(args.labels.read_text())
    for name, find_cuts in (("shotseek", shotseek_cuts), ("PySceneDetect adaptive", scenedetect_cuts)):
        print(name)
        total: Counter[str] = Counter()
        started = time.process_time()
        for video, truth in labels.items():
            counts = count(find_cuts(args.videos / video, truth["fps"]), truth["hard_cuts"], truth["gradual"])
            total += counts
            print(f"  {video:16}{describe(counts)}")
        print(f"  {'all':16}{describe(total)}  {time.process_time() - started:.1f} CPU seconds")


if __name__ == "__main__":
    main()
