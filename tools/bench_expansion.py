"""What expansions and richer queries gain, and what expansions cost.

python tools/bench_expansion.py clips LIBRARY    R@1 and MRR, on a library of the MSR-VTT clips
python tools/bench_expansion.py images LIBRARY   --not and feedback, on a library of the COCO photographs
python tools/bench_expansion.py order            --then, on clips joined in both orders
python tools/bench_expansion.py cost LIBRARY     on the library that `bench_search.py query` builds
"""

import argparse
import itertools
import json
import random
import tempfile
import warnings
from collections import defaultdict
from functools import partial
from pathlib import Path

import av
import numpy as np
from timing import SHARED, seconds

import shotseek
from shotseek.media.pictures import read_image
from shotseek.query_expansion import shelf
from shotseek.runs.run import Ranking, Run
from shotseek.runs.topics import read_topics

DATA = SHARED / "data"
SPLIT = json.loads((DATA / "search/split.json").read_text())
MARKED = 3


def clips(args: argparse.Namespace) -> None:
    """Weights are tuned on one query of each train clip, and the test clips' queries are scored."""
    library = shotseek.Library(args.library, paraphrase_rounds=args.rounds, expansions=args.work)
    topics, qrels = read_topics(DATA / "search/topics.txt"), DATA / "search/qrels.txt"
    of_clip = defaultdict(list)
    for topic, _, clip, _ in map(str.split, qrels.read_text().splitlines()):
        of_clip[clip].append(topic)
    train = {topic: topics[topic] for clip in SPLIT["train"] for topic in of_clip[clip][:1]}
    test = {topic: topics[topic] for clip in SPLIT["test"] for topic in of_clip[clip][: args.queries]}
    within = [DATA / "clips" / f"{clip}.mp4" for clip in of_clip]
    encoder = library.status().sources[0].name
    systems = {"no expansion": {}}
    for kind, source in ("text", "paraphrases"), ("feedback", "feedback"):
        systems[f"{source} alone"] = {"weights": {f"{encoder}:{source}": 1}}
        systems[f"with {source}, untuned"] = {"expand": kind}
    tuned = library.tune(train, qrels, within=within, expand="text,feedback").weights
    systems[f"tuned: {tuned}"] = {"weights": tuned}
    scored = {
        system: shotseek.evaluate(library.run(test, by="video", within=within, **options), qrels)
        for system, options in systems.items()
    }
    for system, evaluation in scored.items():
        versus = shotseek.compare(evaluation, scored["no expansion"], "r@1")
        print(
            f"| {system} | {100 * evaluation.overall['r@1']:.1f} | {evaluation.overall['mrr']:.3f} |",
            "{:+.1f} ({:+.1f} to {:+.1f}) |".format(*100 * np.array([versus.difference, *versus.interval])),
        )


def images(args: argparse.Namespace) -> None:
    library = shotseek.Library(args.library)
    find = partial(library.search, k=1000, weights={library.status().sources[0].name: 1})
    showing = defaultdict(set)
    for name, labels in json.loads((DATA / "images/labels.json").read_text()).items():
        for label in (*labels["objects"], *labels["crowds"]):
            showing[label].add(Path(name).stem)

    relevant, systems = [], defaultdict(list)
    for wanted, unwanted in itertools.permutations(sorted(showing), 2):
        if min(len(showing[wanted] & showing[unwanted]), len(showing[wanted] - showing[unwanted])) >= 2:
            relevant.append(showing[wanted] - showing[unwanted])
            systems["a X"].append(find(f"a {wanted}"))
            systems["a X and no Y"].append(find(f"a {wanted} and no {unwanted}"))
            systems["a X --not a Y"].append(find(f"a {wanted}", avoid=f"a {unwanted}"))
    _print_mean_ap(systems, relevant)

    # The marked photographs leave both rankings, or feedback would earn credit for what it was told.
    relevant, systems = [], defaultdict(list)
    for label, right in sorted(showing.items()):
        hits = find(f"a {label}")
        marked = {hit.video_id for hit in hits[:MARKED]}
        if len(right) >= MARKED and right - marked:
            again = find(f"a {label}", good=sorted(marked & right), bad=sorted(marked - right))
            relevant.append(right - marked)
            systems["no marks"].append(hits[MARKED:])
            systems[f"the first {MARKED} marked"].append([hit for hit in again if hit.video_id not in marked])
    _print_mean_ap(systems, relevant)


def _print_mean_ap(systems: dict[str, list[list[shotseek.Hit]]], relevant: list[set[str]]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        qrels = Path(folder, "qrels")
        qrels.write_text("".join(f"{n} 0 {name} 1\n" for n, names in enumerate(relevant) for name in names))
        first = None
        for system, found in systems.items():
            rankings = (
                Ranking([hit.video_id for hit in hits], [hit.score for hit in hits]) for hits in found
            )
            scored = shotseek.evaluate(Run({str(n): each for n, each in enumerate(rankings)}), qrels)
            low, high = shotseek.compare(scored, first := first or scored, "ap").interval
            print(f"| {system} | {len(found)} | {scored.overall['ap']:.3f} | {low:+.3f} to {high:+.3f} |")


def order(args: argparse.Namespace) -> None:
    """Both parts are found if each query alone finds its clip's part of one of the pair's videos first."""
    queries = json.loads((DATA / "queries.json").read_text())
    chosen = random.Random(args.seed).sample(SPLIT["test"], 2 * args.pairs)
    pairs = list(zip(chosen[::2], chosen[1::2], strict=True))
    pairs += [pair[::-1] for pair in pairs]
    folder = args.work / f"joined-{args.seed}-{args.pairs}"
    folder.mkdir(parents=True, exist_ok=True)
    joints = {pair: _join(pair, folder / f"{'-'.join(pair)}.mp4") for pair in pairs}
    library = shotseek.Library(folder / "library")
    library.index(folder)

    def is_found(clip: str, pair: tuple[str, str]) -> bool:
        (hit,) = library.search(queries[clip], k=1)
        videos = {"-".join(each): each for each in (pair, pair[::-1])}
        joined = videos.get(hit.video_id)
        return bool(joined) and joined[hit.time >= joints[joined]] == clip

    found, right = [], []
    for pair in pairs:
        found.append(all(is_found(clip, pair) for clip in pair))
        (hit,) = library.search(queries[pair[0]], then=queries[pair[1]], by="video", k=1)
        right.append(hit.video_id == "-".join(pair))
    print(f"{len(pairs)} videos. The right one is first for {np.mean(right):.1%} of all queries,")
    print(f"and for {np.mean(np.array(right)[found]):.1%} of the {sum(found)} whose parts are both found.")


def _join(pair: tuple[str, str], path: Path) -> float:
    """Write the two clips one after the other, and return the time at which the second begins."""
    parts = []
    for clip in pair:
        with av.open(DATA / "clips" / f"{clip}.mp4") as source:
            parts.append([frame.to_ndarray(format="rgb24") for frame in source.decode(video=0)])
    if not path.exists():
        with av.open(path, "w") as container:
            stream = container.add_stream("libx264", 3, {"preset": "ultrafast"})
            stream.height, stream.width = parts[0][0].shape[:2]
            for pixels in itertools.chain(*parts):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
            container.mux(stream.encode())
    return len(parts[0]) / 3


def cost(args: argparse.Namespace) -> None:
    """Captions and photographs stand in for paraphrases and drawn images, as only their number matters."""
    library = shotseek.Library(args.library, expansions=args.work / "stand-ins")
    queries = list(read_topics(SHARED / "trec/data/avs/topics/tv22.avs.txt").values())[:8]
    captions = itertools.chain(*json.loads((DATA / "captions.json").read_text()).values())
    photographs = itertools.cycle(sorted((DATA / "images").glob("*.jpg")))
    for query in queries:
        texts, pictures = (
            shelf.place(args.work / "stand-ins", query, kind, library._searcher.expander.recipe(kind))
            for kind in ("text", "image")
        )
        shelf.write_paraphrases(texts, [], [(text, True) for text in itertools.islice(captions, 100)])
        shelf.write_pictures(pictures, [], [(read_image(next(photographs)), "", True) for _ in range(20)])
        library.search(query, expand="text,image")
    calls = {"search": library.search, "run": lambda query, **options: library.run({"1": query}, **options)}
    for name, call in calls.items():
        times = [
            [seconds(partial(call, query, expand=expand)) for expand in (None, "text,image")]
            for query in 3 * queries
        ]
        plain, expanded = np.median(times, axis=0)
        print(
            f"{name}: plain {plain * 1e3:.0f} ms, expanded {expanded * 1e3:.0f} ms; {expanded / plain:.2f}x"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("benchmark", choices=["clips", "images", "order", "cost"])
    parser.add_argument("library", type=Path, nargs="?")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "shotseek-expansions")
    parser.add_argument("--rounds", type=int, default=10, help="of ten paraphrases")
    parser.add_argument("--queries", type=int, default=5, help="of each test clip")
    parser.add_argument("--pairs", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", shotseek.ShotseekWarning)  # that a part of the topics is not all of them
    globals()[arguments.benchmark](arguments)
