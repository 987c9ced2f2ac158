import gc
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from shotseek import Library, ShotseekError, ShotseekWarning, UsageError
from shotseek.avs import registry, resident
from shotseek.avs.scope import Scope
from shotseek.avs.shortlist import read_record, record_file
from shotseek.avs.vector_index import VectorIndex
from shotseek.caching import digest
from shotseek.models.parts import Card
from shotseek.records import PassInfo, View
from shotseek.store.writer import open_writer
from tests.helpers import json_lines, shotseek, store, unit, vector_update

TOPICS = {str(number): f"topic {number}" for number in range(5)}


class Hashing:
    """An encoder that gives each text a random vector of its own."""

    device = "cpu"

    def __init__(self, checkpoint, settings):
        self.checkpoint = checkpoint

    def embed_texts(self, texts):
        return unit(
            np.stack([np.random.default_rng(int(digest(text), 16)).normal(size=32) for text in texts])
        )


def video(name, seed, shots=500, centre=0):
    random = np.random.default_rng(seed)
    frames = centre + random.normal(size=32) + random.normal(size=(shots, 32)).repeat(2, axis=0)
    first, second = (
        vector_update(
            name, np.arange(2 * shots) // 2, unit(frames + random.normal(0, 0.3, frames.shape)), source
        )
        for source in "ef"
    )
    return replace(first, outputs=first.outputs | second.outputs)


def commit(library, updates):
    with open_writer(library.folder) as writer:
        card = Card(View(1, 1), 32, reads_text=True).to_json()
        writer.remember(
            {"encoders": ["hf:e", "hf:f"]},
            [PassInfo(name, "vectors", f"hf:{name}", "0", card) for name in "ef"],
        )
        writer.commit(updates)


@pytest.fixture
def large(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "Encoder", Hashing)
    commit(library := Library(tmp_path / "large"), [video(f"v{number}", number) for number in range(30)])
    return library


def shared_hits(library, **options):
    ours, exact = (
        each.run(TOPICS, **options).topics for each in (library, Library(library.folder, exact=True))
    )
    return np.mean([np.isin(exact[topic].ids, ours[topic].ids).mean() for topic in TOPICS])


def test_a_shortlist_finds_the_exact_hits_without_a_scan_and_follows_the_library(large, monkeypatch):
    before = large.search("a dog", k=5)
    reports = large.shortlist()
    assert [(report.source, report.frames) for report in reports] == [("e", 30_000), ("f", 30_000)]
    assert shared_hits(large, weights={"e": 1}) == pytest.approx(reports[0].recall, abs=0.02)
    assert min(reports[0].recall, shared_hits(large)) > 0.98

    def unscanned(**options):
        with monkeypatch.context() as patch:
            patch.delattr(VectorIndex, "_divide")
            return Library(large.folder).search("a dog", **options)

    for hit, exact in zip(unscanned(k=5), before, strict=True):
        assert (hit.shot_id, hit.time, hit.raw) == (exact.shot_id, exact.time, pytest.approx(exact.raw))
    assert unscanned(expand="feedback", fold=True)[0].video_id == before[0].video_id

    # New frames are found at once, and go into the index at the next change.
    commit(large, [video("new", 99, 20, 30 * Hashing(None, None).embed_texts(["a dog"]))])
    assert {hit.video_id for hit in unscanned()} == {"new"}
    large.remove(before[0].video_id)
    assert read_record(large.folder, "e").frames == 29_040
    found = {hit.video_id for hit in unscanned(k=100)}
    assert "new" in found
    assert before[0].video_id not in found
    assert shared_hits(large) > 0.98
    assert shared_hits(large, within="/footage/v3.mp4") == 1
    code = "import faiss, sys; print(faiss.read_index(sys.argv[1]).ntotal)"
    file = large.folder / "shortlists" / read_record(large.folder, "e").file
    assert subprocess.check_output([sys.executable, "-c", code, file]).strip() == b"29040"

    large.remove_source("f")
    assert len(list((large.folder / "shortlists").iterdir())) == 2
    assert "faiss" not in sys.modules
    assert [line["frames"] for line in json_lines("shortlist", "-l", large.folder)] == [29_040]

    file.write_bytes(b"damaged")
    with pytest.raises(ShotseekError, match="--rebuild"):
        unscanned()
    shotseek("shortlist", "--drop", "-l", large.folder)
    assert large.search("a dog")[0].video_id == "new"


def test_a_shortlist_outlives_its_process_and_never_fails_a_change(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "Encoder", Hashing)
    library = Library(tmp_path / "large")
    dog = 30 * Hashing(None, None).embed_texts(["a dog"])
    commit(library, [video("dog", 9, 3000, dog), video("a", 0, 2500), video("b", 1, 5), video("c", 2, 5)])
    library.remove_source("f")
    library.shortlist()
    assert [hit.video_id for hit in library.search("a dog", bad="dog", k=3)].count("dog") == 0
    assert len(library.search("a dog", bad="dog", k=3)) == 3

    before = library.search("a dog")
    process = library._searcher.scanners()["e"].shortlist._faiss._child._process
    process.kill()  # as Ctrl-C does during a search
    process.wait()
    assert library.search("a dog") == before

    process = library._searcher.scanners()["e"].shortlist._faiss._child._process
    library.remove("b")
    library.search("a dog")
    gc.collect()
    assert process.poll() is not None  # or every change would leave an index in memory

    record_file(library.folder, "e").write_text("damaged")
    with pytest.warns(ShotseekWarning, match="--rebuild"):
        assert library.remove("c") == ["c"]


def test_a_small_library_gets_none(tmp_path):
    store(tmp_path, [[vector_update("a", [0], unit(np.ones((1, 4))))]])
    with pytest.raises(UsageError, match="exact scan is quicker"):
        Library(tmp_path).shortlist()


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("pooling", ["weighted", "best", "mean"])
def test_vectors_on_a_device_score_as_numpy_does(tmp_path, pooling, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    random = np.random.default_rng(0)
    shots = np.repeat(np.arange(6), [1, 2, 12, 0, 2, 3])
    updates = [vector_update(name, shots, unit(1 + random.normal(size=(20, 16)))) for name in "ab"]
    index = VectorIndex(Scope(store(tmp_path, [updates]), "shot", []), "e", pooling)
    queries = unit(random.normal(size=(4, 16)))
    scores = resident.pooled(index, resident.upload(index, device), queries)
    np.testing.assert_allclose(scores, index.exact(queries, np.arange(12)), atol=1e-5)
