"""Time `tune` against plain tuning, on correlated scores with stratified judgments.

Plain tuning adds the dense arrays for each candidate weight, takes the top 1,000 with `argpartition`, and
scores them with the same xinfAP code. It has its normalised arrays in memory and does not cross-validate.
`tune` is timed whole: it reads raw scores from memory-mapped files, and cross-validates in five folds.
"""

import argparse
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from shotseek.fusion.combine import bounds, min_max, top_rows
from shotseek.fusion.topic_scores import TopicScores
from shotseek.fusion.tuning import tune
from shotseek.records import Floats, Indices
from shotseek.runs.qrels import Qrels, read_qrels
from shotseek.runs.run import DEPTH

SHOTS_A_VIDEO = 147  # as in V3C2


class NumberedShots:
    def row_of(self, id: str) -> int:
        video, shot = id.removeprefix("shot").split("_")
        return int(video) * SHOTS_A_VIDEO + int(shot) - 1

    def id_of(self, row: int) -> str:
        return f"shot{row // SHOTS_A_VIDEO:05}_{row % SHOTS_A_VIDEO + 1}"


def make_data(folder: Path, sources: int, topics: int, shots: int) -> Qrels:
    """Save each topic's scores, and return qrels pooled from the sources.

    A source sees the truth through noise that all share and noise of its own. Two sources correlate at 0.4
    to 0.8, and one shot in about 1,400 is relevant.
    """
    generator = np.random.default_rng(0)
    loadings = generator.permutation(np.linspace(0.6, 0.9, sources, dtype=np.float32))[:, np.newaxis]
    lines = []
    for topic in range(topics):
        truth, shared_noise = generator.standard_normal((2, shots), np.float32)
        scores = generator.standard_normal((sources, shots), np.float32)
        scores *= np.sqrt(1 - loadings**2)
        scores += loadings * (0.9 * truth + 0.436 * shared_noise)
        np.save(folder / f"{topic}.npy", 0.2 + 0.03 * scores)

        relevant = truth > generator.uniform(2.9, 3.5)
        strata: dict[int, int] = {}
        lists = [top_rows(source, DEPTH) for source in scores]
        for stratum, depth in enumerate((50, 300, DEPTH), start=1):
            strata = {row: stratum for rows in lists for row in rows[:depth].tolist()} | strata
        for row, stratum in strata.items():
            judgment = int(relevant[row]) if stratum < 3 or generator.random() < 0.3 else -1
            lines.append(f"{topic} 0 {NumberedShots().id_of(row)} {stratum} {judgment}\n")
    (folder / "qrels").write_text("".join(lines))
    return read_qrels(folder / "qrels")


def load_topics(folder: Path, qrels: Qrels) -> Iterator[TopicScores]:
    for topic in qrels.pools:
        scores = np.load(folder / f"{topic}.npy", mmap_mode="r")
        yield TopicScores(topic, {f"source{n}": row for n, row in enumerate(scores)}, NumberedShots())


class PlainTopic:
    def __init__(self, topic: TopicScores, qrels: Qrels) -> None:
        self.pool = qrels.pools[topic.topic]
        self.scaled = {name: min_max(np.array(raw), *bounds(raw)) for name, raw in topic.sources.items()}
        self.total: Floats = np.zeros_like(self.scaled["source0"])
        self.kinds: Indices = np.zeros(len(self.total), np.uint8)
        self.kinds[[topic.ids.row_of(shot) for shot in self.pool.kinds]] = list(self.pool.kinds.values())

    def added(self, name: str, weight: float) -> Floats:
        return self.total + weight * self.scaled[name]

    def xinfap(self, name: str, weight: float) -> float:
        total = self.added(name, weight)
        best = np.argpartition(total, -DEPTH)[-DEPTH:]
        return self.pool.xinfap(self.kinds[best[np.lexsort((best, -total[best]))]][np.newaxis])[0]


def tune_plainly(topics: list[PlainTopic], step: float) -> dict[str, float]:
    weights: dict[str, float] = {}
    grid, score = [1.0], -1.0
    while unused := [name for name in topics[0].scaled if name not in weights]:
        means = {
            (name, weight): np.mean([topic.xinfap(name, weight) for topic in topics])
            for name in unused
            for weight in grid
        }
        name, weight = max(means, key=means.__getitem__)
        if means[name, weight] <= score:
            break
        weights[name], score = weight, means[name, weight]
        for topic in topics:
            topic.total = topic.added(name, weight)
        grid = [round(step * multiple, 10) for multiple in range(1, int(2 / step + 1e-9) + 1)]
    return weights


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e9 if sys.platform == "darwin" else 1e9 / 1024
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sources", type=int, default=10)
    parser.add_argument("--topics", type=int, default=50)
    parser.add_argument("--shots", type=int, default=1_425_451)
    parser.add_argument("--step", type=float, default=0.1)
    parser.add_argument("--skip-plain", action="store_true", help="time only `tune`")
    options = parser.parse_args()
    print(f"{options.sources} sources x {options.topics} topics x {options.shots:,} shots")

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        qrels = make_data(folder, options.sources, options.topics, options.shots)

        wall, cpu = time.perf_counter(), time.process_time()
        tuning = tune(load_topics(folder, qrels), qrels, step=options.step)
        ours, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(
            f"tune, cross-validation included: {ours:.1f} s ({cpu:.1f} s CPU), peak {peak_gigabytes():.2f} GB"
        )
        print(f"  xinfAP {tuning.best_single:.4f} alone, {tuning.score:.4f} tuned: {tuning.weights}")
        if options.skip_plain:
            return

        topics = [PlainTopic(topic, qrels) for topic in load_topics(folder, qrels)]
        wall, cpu = time.perf_counter(), time.process_time()
        weights = tune_plainly(topics, options.step)
        plain, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(f"plain tuning, no cross-validation: {plain:.1f} s ({cpu:.1f} s CPU)")
        print(f"ratio {plain / ours:.1f}x, same weights: {weights == tuning.weights}")


if __name__ == "__main__":
    main()
