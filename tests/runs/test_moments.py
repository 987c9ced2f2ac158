import gzip
import json

import pytest

from shotseek.api.scoring import evaluate_moments
from shotseek.errors import FormatError, ShotseekWarning
from shotseek.runs.moments import FoundMoments, read_found_moments, read_moment_queries, write_moments
from tests.helpers import json_lines


def flat(expected):
    """The scorer's nested results, under the names of its brief ones."""
    return expected["brief"] | {
        f"MR-{length}-{measure}@{overlap}".removesuffix("@average"): value
        for length in ("full", "short", "middle", "long")
        for measure in ("mAP", "R1")
        for overlap, value in expected[length][f"MR-{measure}"].items()
    }


def test_every_measure_equals_the_benchmarks_scorer(shared, tmp_path):
    folder = shared / "trec/data/qvhighlights"
    expected = json.loads((folder.parent / "expected.json").read_text())["qvhighlights"]
    found, truth = folder / "sample_val_preds.jsonl.gz", folder / "highlight_val_release.jsonl.gz"
    [scores] = json_lines("eval", "moments", found, "--references", truth)
    assert scores == {"queries": 1550, **flat(expected["all_1550"])}

    (tmp_path / "100.jsonl").write_bytes(b"\n".join(gzip.decompress(truth.read_bytes()).splitlines()[:100]))
    write_moments(
        tmp_path / "run.jsonl", read_moment_queries(tmp_path / "100.jsonl"), read_found_moments(found)
    )
    scores = evaluate_moments(tmp_path / "run.jsonl", tmp_path / "100.jsonl")
    assert scores == {"queries": 100, **flat(expected["first_100_ground_truth_lines"])}


def test_a_table_of_queries_and_an_unanswered_one(tmp_path):
    (tmp_path / "q.csv").write_text("video,query,start,end\nv,a dog,0,10\nv,a cat,20,30\nv,a cow,0,4\n")
    queries = read_moment_queries(tmp_path / "q.csv")
    found = [FoundMoments("1", [(4, 10, 0.1), (50, 60, 0.9)]), FoundMoments("2", [])]
    write_moments(tmp_path / "run.jsonl", queries, found)
    second = json.loads((tmp_path / "run.jsonl").read_text().splitlines()[1])
    assert second == {"qid": 2, "query": "a cat", "vid": "v", "pred_relevant_windows": [[0, 0, 0]]}
    with pytest.warns(ShotseekWarning, match="score 0: 3"):
        scores = evaluate_moments(tmp_path / "run.jsonl", tmp_path / "q.csv")
    assert [scores[f"MR-full-{key}"] for key in ("R1@0.6", "R1@0.65", "mAP@0.5")] == [33.33, 0, 16.67]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"relevant_windows": [[9, 3]]}, "a later end"),
        ({"relevant_windows": [3, 9]}, "a list of numbers"),
        ({"relevant_windows": [["0:03", 9]]}, "must be a number"),
        ({"relevant_clip_ids": [0, 1], "saliency_scores": [[1, 2, 3]]}, "a rating from each rater"),
        ({"duration": 4, "relevant_clip_ids": [2], "saliency_scores": [[1]]}, "within the duration"),
        ({"vid": None}, "has no video"),
    ],
)
def test_errors_name_the_line_and_the_cause(tmp_path, fields, message):
    (tmp_path / "q.jsonl").write_text("\n" + json.dumps({"qid": 1, "vid": "v", "query": "a dog"} | fields))
    with pytest.raises(FormatError, match=f"line 2: .*{message}"):
        read_moment_queries(tmp_path / "q.jsonl")
