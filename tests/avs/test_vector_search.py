import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shotseek.avs.pooling import pool
from shotseek.avs.scope import Scope
from shotseek.avs.vector_index import VectorIndex
from shotseek.fusion.combine import best_rows
from tests.helpers import store, unit, vector_update


def plain_pooling(frames, query, pooling):
    cosines = frames @ query
    if pooling == "best":
        return cosines.max()
    weights = np.ones(len(frames))
    if pooling == "weighted":
        weights = np.exp(cosines / 0.05) * (cosines >= np.sort(cosines)[-8:].min())
    return unit(weights @ frames) @ query


@settings(max_examples=25)
@given(
    st.integers(0, 999),
    st.sampled_from(["shot", "video"]),
    st.sampled_from(["weighted", "best", "mean"]),
    st.sampled_from([1, 3]),
)
def test_scan_and_rescore_equal_scoring_everything(seed, by, pooling, queries):
    random = np.random.default_rng(seed)
    common, groups, updates = random.normal(size=64), {}, []
    for video in random.permutation(30):
        counts = random.choice([1, 1, 2, 3, 12], random.integers(1, 9))
        shots = np.repeat(np.arange(len(counts)), counts)
        vectors = unit(
            common + random.normal(size=(len(counts), 64))[shots] + 0.5 * random.normal(size=(len(shots), 64))
        )
        updates.append(vector_update(f"v{video}", shots, vectors))
        groups[f"v{video}"] = vectors
        groups |= {f"shotv{video}_{shot + 1}": vectors[shots == shot] for shot in range(len(counts))}
    with tempfile.TemporaryDirectory() as folder:
        scope = Scope(store(Path(folder), [updates[:10], updates[10:11], updates[11:]]), by, [])
        index, asked = VectorIndex(scope, "e", pooling), unit(random.normal(size=(queries, 64)))
        for query, ceiling in zip(asked, index.ceilings(asked), strict=True):
            truth = np.array(
                [plain_pooling(groups[scope.id_of(row)], query, pooling) for row in range(scope.size)]
            )
            assert (ceiling >= truth - 1e-4).all()
            rows, scores = best_rows(ceiling, lambda rows, query=query: index.exact(query[None], rows)[0], 5)
            np.testing.assert_allclose(scores, np.sort(truth)[::-1][:5], atol=2e-3)
            np.testing.assert_allclose(scores, truth[rows], atol=2e-3)


@pytest.mark.parametrize("queries", [1, 20])
def test_weighted_pooling_of_two_known_frames(queries):
    # At right angles and equally near the query, they pool to the diagonal, which is the query.
    frames, query = np.eye(2, dtype=np.float32)[None], unit(np.ones((queries, 2)))
    assert pool(frames, query, "weighted") == pytest.approx(1)
    assert pool(frames, query, "best") == pytest.approx(0.5**0.5)


def test_a_long_background_does_not_drown_one_matching_frame():
    background, event = unit(np.array([0.05, 1, 0])), unit(np.array([0.25, 0, 1]))
    frames = unit(np.vstack([background + np.random.default_rng(0).normal(0, 1e-3, (2000, 3)), event]))
    assert pool(frames[None], np.float32([[1, 0, 0]]), "weighted") > 0.2


def test_only_rows_that_could_win_are_rescored():
    exact = np.random.default_rng(0).normal(size=100_000).astype(np.float32)
    asked = []
    rows, _ = best_rows(exact + 0.1, lambda rows: asked.extend(rows) or exact[rows], 100)
    assert rows.tolist() == np.argsort(-exact)[:100].tolist()
    assert len(asked) == len(set(asked)) < 200
