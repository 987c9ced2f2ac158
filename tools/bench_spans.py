"""Latency and cosine loss of span features, with the memory and without.

python tools/bench_spans.py VIDEO [--fusor DIR]
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
from timing import seconds

import shotseek
from shotseek.caching import cache_folder
from shotseek.spans.cover import Span, cheapest_cover

SHORTEST, LONGEST = 10, 40  # seconds of a request


def stream(count: int, region: float, seed: int) -> np.ndarray:
    """Starts and ends, at random within the first `region` seconds. No two share either."""
    random = np.random.default_rng(seed)
    lengths = random.uniform(SHORTEST, LONGEST, count)
    starts = random.uniform(0, region - lengths)
    return np.stack([starts, starts + lengths], axis=1)


def replay(video: Path, requests: np.ndarray, **settings: object) -> None:
    """The memory starts empty. Each request is timed whole, with its planning, on both sides in turn."""
    plain = shotseek.Library("none", cache_gigabytes=0, **settings)
    remembering = shotseek.Library("none", **settings)
    for library in (plain, remembering):  # loads the model
        library.embed_span(video, requests.max(), requests.max() + 1)
    rows = []
    print("| Requests | No memory, s a request | Memory | Faster by | Cosine loss, mean and worst |")
    for count, (start, end) in enumerate(requests.tolist(), 1):
        began = time.perf_counter()
        direct = plain.embed_span(video, start, end)
        between = time.perf_counter()
        fused = remembering.embed_span(video, start, end)
        rows.append((between - began, time.perf_counter() - between, 1 - direct @ fused))
        if count % 10 == 0:
            slow, fast, loss = np.mean(rows, axis=0)
            worst = max(loss for *_, loss in rows)
            print(f"| {count} | {slow:.3f} | {fast:.3f} | {slow / fast:.1f}x | {loss:.4f}, {worst:.4f} |")


def planning() -> None:
    remembered = [Span(*ends) for ends in (stream(10_000, 3600, 0) * 1000).astype(int).tolist()]
    taken = seconds(lambda: cheapest_cover(Span(0, 3_600_000), remembered, 100))
    print(f"Planning an hour among {len(remembered):,} remembered spans: {1000 * taken:.0f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("video", type=Path)
    parser.add_argument("--video-model", default="hf:microsoft/xclip-base-patch32")
    parser.add_argument("--fusor")
    parser.add_argument("--requests", type=int, default=50)
    parser.add_argument("--region", type=float, default=115, help="seconds in which the requests fall")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        (models := cache_folder() / "models").mkdir(parents=True, exist_ok=True)
        Path(folder, "models").symlink_to(models)
        os.environ["SHOTSEEK_CACHE"] = folder
        requests = stream(args.requests, args.region, args.seed)
        replay(args.video, requests, video_model=args.video_model, fusor=args.fusor)
    planning()
