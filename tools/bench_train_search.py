"""Train the probe, the encoder or the fusor on the train clips, and score it on the test clips.

python tools/bench_train_search.py RECIPE FOLDER [--library LIBRARY]

RECIPE is atp, text, encoder (after atp, whose frames it takes) or fusor. LIBRARY has the 300 MSR-VTT clips,
and is made in FOLDER if it is not named. What is finished in FOLDER is not done again.
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import numpy as np
from timing import SHARED

import shotseek
from shotseek.config import Settings
from shotseek.models.checkpoint import resolve
from shotseek.runs.reading import read_run
from shotseek.runs.run import Ranking, Run
from shotseek.runs.topics import read_topics
from shotseek.spans.fusor import Fusor, predict
from shotseek.training.fusor import divide_videos
from shotseek.training.recipe import Job

DATA = SHARED / "data"
QRELS = DATA / "search/qrels.txt"
SPLIT = json.loads((DATA / "search/split.json").read_text())
FILES = {video: DATA / f"clips/{video}.mp4" for video in SPLIT["train"] + SPLIT["test"]}
TEST_TOPICS = {
    words[0] for words in map(str.split, QRELS.read_text().splitlines()) if words[2] in SPLIT["test"]
}
TOPICS = {
    topic: text for topic, text in read_topics(DATA / "search/topics.txt").items() if topic in TEST_TOPICS
}


def train(recipe: str, folder: Path, **options: object) -> str:
    labels = None if recipe == "fusor" else DATA / "captions.json"
    started = time.process_time()
    report = shotseek.train(
        recipe, [FILES[video] for video in SPLIT["train"]], labels=labels, output=folder, **options
    )
    print(
        f"{recipe}: {time.process_time() - started:.0f} s of CPU, step {report.best_step} of {report.steps}, "
        f"validation {report.measure} {report.before:.4f} to {report.after:.4f}"
    )
    return report.spec


def indexed(folder: Path, **settings: object) -> Path:
    shotseek.Library(folder, **settings).index(FILES.values())
    return folder


def search(file: Path, library: Path, **settings: object) -> Run:
    if not file.exists():
        shotseek.Library(library, **settings).run(TOPICS, file, by="video")
    return read_run(file)


def table(runs: dict[str, Run]) -> None:
    """A tuned model knows the train clips, so ranks among the test clips alone are given too."""
    print("| | R@1 among all clips | Against the first (95%) | Among the test clips | Against the first |")
    first = {}
    for name, run in runs.items():
        cells = []
        for pool, videos in (("all", FILES), ("test", SPLIT["test"])):
            scored = shotseek.evaluate(among(run, set(videos)), QRELS)
            versus = shotseek.compare(scored, first.setdefault(pool, scored), "r@1")
            change = 100 * np.array([versus.difference, *versus.interval])
            cells += [f"{100 * scored.overall['r@1']:.1f}", "{:+.1f} ({:+.1f} to {:+.1f})".format(*change)]
        print(f"| {name} | {' | '.join(cells)} |")


def among(run: Run, videos: set[str]) -> Run:
    def narrowed(ranking: Ranking) -> Ranking:
        ids = [video for video in ranking.ids if video in videos]
        return Ranking(ids, list(range(len(ids), 0, -1)))

    return Run({topic: narrowed(ranking) for topic, ranking in run.topics.items()})


def atp(folder: Path, library: Path) -> None:
    spec = train("atp", folder / "atp")
    middle = indexed(folder / "middle", shots="whole", frame_seconds=3600)
    table(
        {
            "The middle frame": search(folder / "middle.txt", middle),
            "The probe's frame": search(folder / "atp.txt", library, probe=spec),
            "All frames, weighted": search(folder / "original.txt", library),
        }
    )


def text(folder: Path, library: Path) -> None:
    spec = train("encoder", folder / "text", towers="text")
    tuned = search(folder / "text.txt", library, query_encoder=spec)
    table({"Original": search(folder / "original.txt", library), "Text tower tuned": tuned})


def encoder(folder: Path, library: Path) -> None:
    spec = train("encoder", folder / "encoder", probe=str(folder / "atp"), epochs=1)
    tuned = search(folder / "encoder.txt", indexed(folder / "tuned", encoders=[spec]))
    table({"Original": search(folder / "original.txt", library), "Both towers tuned": tuned})


def fusor(folder: Path, library: Path) -> None:
    """Each test clip gives a window of 4 s in three parts, and so five ways to fuse parts into a whole."""
    mlp = Fusor.load(train("fusor", folder / "fusor"))
    job = Job({v: FILES[v] for v in SPLIT["test"]}, None, resolve(mlp.base.spec), Settings(), lambda *_: None)
    losses = []
    for divisions in divide_videos(job, windows=1).values():
        whole, parts, shares = map(np.stack, zip(*divisions, strict=True))
        averages = [np.einsum("ep,epd->ed", weights, parts) for weights in (shares > 0, shares)]
        fused = np.stack([*averages, predict(mlp.weights, parts, shares)])
        losses.append(1 - ((fused * whole).sum(-1) / np.linalg.norm(fused, axis=-1)).mean(1))
    by_video = np.array(losses)
    for name, loss in zip(("Unweighted average", "Weighted average", "MLP"), by_video.T, strict=True):
        change = np.random.default_rng(0).choice(loss - by_video[:, 1], (10_000, len(loss))).mean(1)
        low, high = np.quantile(change, [0.025, 0.975])
        print(f"| {name} | {loss.mean():.4f} | {change.mean():+.4f} ({low:+.4f} to {high:+.4f}) |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recipe", choices=["atp", "text", "encoder", "fusor"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--library", type=Path)
    args = parser.parse_args()
    warnings.simplefilter("ignore", shotseek.ShotseekWarning)  # that the test topics are not all of them
    globals()[args.recipe](args.folder, args.library or indexed(args.folder / "library"))
