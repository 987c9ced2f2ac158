"""Search quality for each source alone and fused.

python tools/bench_quality.py clips LIBRARY    a library of the 300 MSR-VTT clips
python tools/bench_quality.py counts LIBRARY   a library of the COCO photographs, with objects
"""

import argparse
import json
import tempfile
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
from timing import SHARED

import shotseek
from shotseek.avs.query import Query
from shotseek.avs.ranking import Fusion
from shotseek.english import plural
from shotseek.fusion.topic_scores import TopicScores
from shotseek.fusion.tuning import tune
from shotseek.runs.qrels import read_qrels
from shotseek.runs.run import Ranking, Run
from shotseek.runs.topics import read_topics

DATA = SHARED / "data"
NUMBERS = {2: "two", 3: "three", 4: "four"}
LEAST_RELEVANT = 2


def clips(library: shotseek.Library) -> None:
    """Weights are tuned on the train clips' queries. All queries are searched over all the clips."""
    topics, qrels = read_topics(DATA / "search/topics.txt"), DATA / "search/qrels.txt"
    train = set(json.loads((DATA / "search/split.json").read_text())["train"])
    tuning_topics = {
        words[0] for words in map(str.split, qrels.read_text().splitlines()) if words[2] in train
    }

    # One scan serves every row of the table.
    search = library._searcher.prepare("video", (), None, partial=False, tuning=True)
    defaults = library._searcher.prepare("video", (), None, partial=False).sources
    queries = [Query(text) for text in topics.values()]
    scans = {name: source.scan(queries, exactly=True) for name, source in search.sources.items()}

    def tuned(names: list[str]) -> dict[str, float]:
        scores = (
            TopicScores(
                topic, {name: each.for_tuning() for name in names if (each := scans[name][n])}, search.scope
            )
            for n, topic in enumerate(topics)
            if topic in tuning_topics
        )
        weights = tune(scores, read_qrels(qrels)).weights
        print("tuned:", weights)
        return weights

    encoders = [name for name in scans if search.offers[name].info.kind == "vectors"]
    systems = {name: {name: 1.0} for name in scans} | {
        "untuned fusion": None,
        "tuned, without further encoders": tuned([name for name in scans if name not in encoders[1:]]),
        "tuned, all": tuned(list(scans)),
    }
    baseline = None
    print("| Source | R@1, all | R@1, test | MRR, test | R@1 against the first, test (95%) |")
    for system, weights in systems.items():
        rankings = {}
        for number, topic in enumerate(topics):
            answers = {name: answer for name in weights or defaults if (answer := scans[name][number])}
            rows, scores = (
                Fusion(answers, weights, "minmax", search.scope.size).best(300) if answers else ([], [])
            )
            rankings[topic] = Ranking(
                [search.scope.id_of(row) for row in rows] or ["none"], list(scores) or [0]
            )
        every = shotseek.evaluate(Run(rankings), qrels)
        test = shotseek.evaluate(Run({t: r for t, r in rankings.items() if t not in tuning_topics}), qrels)
        baseline = baseline or test
        versus = shotseek.compare(test, baseline, "r@1")
        print(
            f"| {system} | {100 * every.overall['r@1']:.1f} | {100 * test.overall['r@1']:.1f} | "
            f"{test.overall['mrr']:.3f} | "
            "{:+.1f} ({:+.1f} to {:+.1f}) |".format(*100 * np.array([versus.difference, *versus.interval]))
        )


def counts(library: shotseek.Library) -> None:
    """A query for each class and number that at least two photographs show exactly."""
    relevant = defaultdict(list)
    for name, labels in json.loads((DATA / "images/labels.json").read_text()).items():
        for label, count in labels["objects"].items():
            if count in NUMBERS and label not in labels["crowds"]:
                relevant[f"{NUMBERS[count]} {plural(label)}"].append(Path(name).stem)
    topics = dict(
        enumerate(sorted(query for query, found in relevant.items() if len(found) >= LEAST_RELEVANT), 1)
    )
    encoder = library.status().sources[0].name
    with tempfile.TemporaryDirectory() as folder:
        qrels = Path(folder, "qrels")
        qrels.write_text(
            "".join(f"{n} 0 {video} 1\n" for n, query in topics.items() for video in relevant[query])
        )
        texts = {str(number): query for number, query in topics.items()}
        scored = {
            system: shotseek.evaluate(library.run(texts, by="video", weights=weights), qrels)
            for system, weights in (
                ("encoder", {encoder: 1}),
                ("objects", {"objects": 1}),
                ("untuned fusion", None),
            )
        }
    two_people = next(number for number, query in texts.items() if query == "two people")
    for system, evaluation in scored.items():
        low, high = shotseek.compare(evaluation, scored["encoder"], "ap").interval
        print(
            f"{system}: mean AP {evaluation.overall['ap']:.3f} over {len(evaluation.topics)} queries "
            f"({low:+.3f} to {high:+.3f} against the encoder); "
            f"two people {evaluation.topics[two_people]['ap']:.3f}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("benchmark", choices=["clips", "counts"])
    parser.add_argument("library", type=shotseek.Library)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", shotseek.ShotseekWarning)  # that a part of the topics is not all of them
    globals()[arguments.benchmark](arguments.library)
