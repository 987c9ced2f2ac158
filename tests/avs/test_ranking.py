import numpy as np
import pytest

from shotseek.avs.ranking import Fusion
from shotseek.avs.source import Scores

NAN = float("nan")


def answer(values, **extras):
    values = np.array(values, np.float32)
    return Scores(values, values.take, lambda row: None, **extras)


def ranked(answers, weights=None, method="minmax", k=10):
    rows, scores = Fusion(answers, weights, method, len(next(iter(answers.values())).ceiling)).best(k)
    return dict(zip(rows.tolist(), scores.tolist(), strict=True))


def test_min_max_by_hand():
    fusion = Fusion(
        {"a": answer([0.1, 0.3, 0.2]), "b": answer([30, 10, 26])}, {"a": 1, "b": 0.8}, "minmax", 3
    )
    rows, scores = fusion.best(3)
    assert rows.tolist() == [2, 1, 0]
    assert scores == pytest.approx([0.5 + 0.64, 1, 0.8])
    assert fusion.shares(rows, scores)["b"] == pytest.approx([0.64, 0, 0.8])


def test_reciprocal_ranks_by_hand():
    found = ranked({"a": answer([3, 2, 1, 0]), "b": answer([1, 3, 2, 0])}, {"a": 1, "b": 1}, "rrf")
    assert found == pytest.approx({1: 1 / 62 + 1 / 61, 0: 1 / 61 + 1 / 63, 2: 1 / 63 + 1 / 62, 3: 0})


@pytest.mark.parametrize("method", ["minmax", "rrf"])
def test_a_pass_that_is_still_running_pushes_no_shot_down(method):
    found = ranked({"a": answer([0.9, 0.8, 0.1]), "b": answer([NAN, 0.7, 0.2])}, {"a": 1, "b": 1}, method)
    assert next(iter(found)) == 0


def test_a_constant_source_changes_nothing():
    alone = {"a": answer([0.9, 0.8, 0.1])}
    assert ranked(alone | {"b": answer([5, 5, 5])}, {"a": 1, "b": 2}) == ranked(alone)


def test_a_row_that_no_source_has_seen_is_no_hit():
    assert list(ranked({"a": answer([0.1, NAN, 0.3])})) == [2, 0]


def test_a_sound_file_does_not_win_by_lacking_a_picture():
    picture = answer([0.9, 0.1, NAN], empty=np.array([False, False, True]))
    assert list(ranked({"picture": picture, "speech": answer([0, 0, 0.2], weight=0.3)})) == [0, 2, 1]


def test_a_decisive_source_comes_first_whatever_the_weights():
    answers = {"a": answer([0.9, 0.1, 0.5]), "quote": answer([0, 1, 0], weight=1, decisive=True)}
    for weights in None, {"a": 2}:
        for method in "minmax", "rrf":
            assert list(ranked(answers, weights, method)) == [1, 0, 2]


@pytest.mark.parametrize("noise", [0.5, 1, 2, 4, 100])
def test_untuned_a_further_source_never_makes_search_worse(noise):
    random = np.random.default_rng(0)
    alone = fused = 0
    for _ in range(60):
        truth = random.normal(size=2000)
        best = set(np.argsort(-truth)[:50].tolist())
        first = {"first": answer(truth + 0.5 * random.normal(size=2000))}
        alone += len(best & ranked(first, k=50).keys())
        fused += len(
            best & ranked(first | {"more": answer(truth + noise * random.normal(size=2000))}, k=50).keys()
        )
    assert fused >= alone * (1.1 if noise == 0.5 else 0.995)


def test_untuned_an_encoder_that_has_only_begun_moves_nothing():
    found = ranked({"a": answer([0.9, 0.8, 0.1, 0.5]), "b": answer([0.2, NAN, 0.3, NAN])})
    assert list(found) == [0, 1, 3, 2]


def test_untuned_sources_of_different_collections_both_count():
    found = ranked({"a": answer([0.9, 0.1, NAN, NAN]), "b": answer([NAN, NAN, 0.2, 0.3])})
    assert sorted(list(found)[:2]) == [0, 3]
