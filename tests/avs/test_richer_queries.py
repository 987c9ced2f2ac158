"""Libraries of known vectors, in which each word of a query stands for an axis."""

import itertools
import json
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shotseek import Library, ShotseekWarning, UsageError
from shotseek.avs import encoder_source, registry
from shotseek.avs.carpool import Carpool
from shotseek.avs.vector_index import VectorIndex
from shotseek.indexing.text_index import describe_text, with_text
from shotseek.models.checkpoint import Checkpoint
from shotseek.models.encoder import Encoder
from shotseek.models.parts import Card
from shotseek.query_expansion import shelf
from shotseek.records import Evidence, Output, PassInfo, View
from shotseek.store.catalogue import Video
from shotseek.store.writer import Update, open_writer
from tests.helpers import clip, json_lines, shotseek, unit, vector_update

WORDS = ["dog", "cat", "grass", "sofa", "ball", "sky"]


def vector(text):
    return unit(np.array([text.split().count(word) for word in WORDS]) + 0.01)


class Axes:
    device, card = "cpu", Card(View(1, 1), 6, True)

    def __init__(self, checkpoint, settings):
        self.checkpoint = checkpoint

    def embed_texts(self, texts):
        return np.stack(list(map(vector, texts)))


@pytest.fixture(autouse=True, scope="module")
def axes(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHOTSEEK_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setattr(registry, "Encoder", Axes)
        patch.setattr(encoder_source, "_FEW_FRAMES", 0)
        yield


def library_of(folder, **videos):
    """Each video is a list of shots, and each shot one frame or a list of frames."""
    updates = []
    for name, shots in videos.items():
        shots = [shot if isinstance(shot, list) else [shot] for shot in shots]
        frames = [vector(each) if isinstance(each, str) else each for each in itertools.chain(*shots)]
        updates.append(
            vector_update(name, np.repeat(range(len(shots)), list(map(len, shots))), np.stack(frames))
        )
    with open_writer(folder) as writer:
        writer.remember({}, [PassInfo("e", "vectors", "hf:axes", "0", Axes.card.to_json())])
        writer.commit(updates)
    return Library(folder, expansions=folder / "expansions")


def videos(hits):
    return "".join(hit.video_id for hit in hits)


def test_not_pushes_down_what_shows_the_thing(tmp_path):
    library = library_of(tmp_path, a=["dog dog grass"], b=["dog dog sofa ball"], c=["cat"])
    assert videos(library.search("dog")) == "abc"
    assert videos(library.search("dog", avoid="grass")) == "bac"


def test_like_goes_by_a_shot_or_a_video(tmp_path):
    library = library_of(tmp_path, a=["cat", "sky"], b=["cat cat sofa"], c=["sky sky ball"], d=["cat sky"])
    assert [hit.shot_id for hit in library.search(like="shota_2", k=2)] == ["shota_2", "shotc_1"]
    assert library.search(like="a")[0].video_id == "d"
    for name in "shota_3", "shotz_1", "", "a@x-y":
        with pytest.raises(UsageError, match="no shot"):
            library.search(like=[name])


def test_marks_rerank_and_bad_shots_leave(tmp_path):
    library = library_of(tmp_path, a=["dog grass"], b=["dog sofa"], c=["dog grass ball"], d=["dog sofa ball"])
    assert videos(library.search("dog", good="shotb_1", bad="shota_1", k=3)) == "bdc"
    assert videos(library.search("dog", good="shota_1", bad="shotb_1", k=3)) == "acd"
    with pytest.raises(UsageError, match="something to search for"):
        library.search(bad="shota_1", avoid="dog")


def test_near_duplicates_fold_and_others_take_their_places(tmp_path):
    library = library_of(tmp_path, a=["dog"] * 30, b=["dog ball"], c=["dog cat sky"], d=["sky"])
    hits = library.search("dog", fold=True, k=3)
    assert [(hit.rank, hit.video_id, len(hit.duplicates)) for hit in hits] == [
        (1, "a", 29),
        (2, "b", 0),
        (3, "c", 0),
    ]


@pytest.mark.parametrize("by", ["shot", "video"])
@pytest.mark.parametrize("join", [list, lambda frames: [frames]], ids=["cuts", "one shot"])
def test_then_keeps_the_order_within_one_video(tmp_path, by, join):
    shown = {"a": ["cat", "sky", "dog"], "b": ["dog", "sky", "cat"], "c": ["dog"], "d": ["cat"], "e": ["sky"]}
    library = library_of(tmp_path, **{name: join(frames) for name, frames in shown.items()})
    for first, second, video in ("dog", "cat", "b"), ("cat", "dog", "a"):
        best, *others = library.search(first, then=second, by=by)
        assert (best.video_id, best.time) == (video, 0)
        assert best.then_time % 1 == pytest.approx(2 / 3)
        assert best.score == pytest.approx(sum(best.sources.values()))
        assert all(hit.score < 0.3 for hit in others)


@given(st.integers(0, 999))
def test_then_equals_trying_every_pair(seed):
    random = np.random.default_rng(seed)
    shots = {f"v{n}": list(unit(random.normal(size=(random.integers(1, 40), 6)))) for n in range(8)}
    every = np.concatenate(list(shots.values()))

    def scaled(frame, word):
        return (frame @ vector(word) - (every @ vector(word)).min()) / np.ptp(every @ vector(word))

    truth = {}
    for name, frames in shots.items():
        firsts, seconds = (scaled(np.array(frames), word).clip(0) for word in ("dog", "cat"))
        for i, j in itertools.combinations(range(len(frames)), 2):
            gap = 10 * (j - i - 1)
            score = (firsts[i] * seconds[j]) ** 0.5 * (1 - 0.1 * gap / (gap + 60))
            truth[name, i] = max(truth.get((name, i), 0), score)
    with tempfile.TemporaryDirectory() as folder:
        hits = library_of(Path(folder), **shots).search("dog", then="cat", k=5)
    np.testing.assert_allclose([hit.score for hit in hits], sorted(truth.values())[::-1][:5], atol=2e-3)


def test_the_curve_gives_each_frame(tmp_path):
    times, cosines = zip(*library_of(tmp_path, a=["dog", "cat"]).curve("a", "cat"), strict=True)
    assert times == (0, 10.5)
    assert cosines == pytest.approx((0.02, 1), abs=0.01)


def with_paraphrases(library, query, text):
    path = shelf.place(
        library.folder / "expansions", query, "text", library._searcher.expander.recipe("text")
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())


def test_paraphrases_score_their_mean_in_the_same_scan_and_edits_count(tmp_path, monkeypatch):
    shown = {"a": "dog", "b": "cat", "c": "ball sky", "d": "sofa"}
    library, scans = library_of(tmp_path, **{name: [frame] for name, frame in shown.items()}), []
    scan = VectorIndex.ceilings
    monkeypatch.setattr(
        VectorIndex, "ceilings", lambda self, asked: scans.append(len(asked)) or scan(self, asked)
    )
    with_paraphrases(library, "dog", "\ufeff# a remark\r\ncat\r\n\r\ncat ball\r\n# dropped: sofa\r\n")
    hits = library.search("dog", expand="text")
    assert scans == [2]
    mean = {
        name: np.mean([vector(frame) @ vector(t) for t in ("cat", "cat ball")])
        for name, frame in shown.items()
    }
    for hit in hits:
        assert hit.raw["e:paraphrases"] == pytest.approx(mean[hit.video_id] / 0.926, abs=5e-3)
    with_paraphrases(library, "dog", "sofa")
    assert videos(library.search("dog", expand="text", k=2)) == "ad"
    with_paraphrases(library, "dog", "# nothing")
    with pytest.warns(ShotseekWarning, match="Nothing is kept"):
        assert videos(library.search("dog", weights={"e:paraphrases": 1})) == videos(library.search("dog"))


def test_tune_weighs_expansions_and_a_run_records_them(tmp_path):
    library = library_of(tmp_path, a=["dog"], b=["cat"], c=["ball"], d=["sofa"])
    topics, qrels, weights = {"1": "dog", "2": "ball"}, tmp_path / "qrels", tmp_path / "weights.json"
    qrels.write_text("1 0 b 1\n2 0 d 1\n")
    with_paraphrases(library, "dog", "cat")
    with_paraphrases(library, "ball", "sofa")
    assert list(library.tune(topics, qrels).alone) == ["e"]
    tuning = library.tune(topics, qrels, weights, expand="text,feedback")
    assert (tuning.weights, len(tuning.alone)) == ({"e:paraphrases": 1}, 3)
    run = library.run(topics, tmp_path / "run.txt", by="video", weights=weights)
    assert [ranking.ids[0] for ranking in run.topics.values()] == ["b", "d"]
    recorded = json.loads((tmp_path / "run.txt.json").read_text())["expansions"]
    assert [(each["topic"], each["kept"]) for each in recorded] == [("1", ["cat"]), ("2", ["sofa"])]

    with_paraphrases(library, "dog", "ball")
    assert library.tune(topics, qrels, expand="text").alone["e:paraphrases"] < 0.9
    reseeded = Library(tmp_path, expansions=tmp_path / "expansions", seed=1)
    with_paraphrases(reseeded, "dog", "cat")
    with pytest.warns(ShotseekWarning, match="another revision of e:paraphrases"):
        reseeded.search("dog", by="video", weights=weights)


def test_feedback_finds_what_looks_like_the_best_hits(tmp_path):
    library = library_of(tmp_path, a=["dog ball"], b=["cat"], c=["ball"], d=["sofa"], e=["sky"])
    assert videos(library.search("dog", expand="feedback", k=2)) == "ac"
    with pytest.raises(UsageError, match="not by 'words'"):
        library.search("dog", expand="words")


@pytest.mark.parametrize("line", ["cat", "dropped: cat", " dropped: cat"])
def test_a_dropped_paraphrase_is_restored_by_deleting_its_mark(tmp_path, line):
    library = library_of(tmp_path, a=["dog"])
    with_paraphrases(library, "dog", f"{line}\n# dropped: sofa")
    ((_, made),) = library.expand({"1": "dog"})
    assert (made.kept, made.dropped) == (("cat",), ("sofa",))


def test_every_kind_of_picture_that_is_added_counts(tmp_path):
    for name in "a.JPG", "b.tif", "c.avif", "about.txt", "._a.JPG":
        (tmp_path / name).touch()
    assert [Path(file).name for file in shelf.read(tmp_path, "", "image").kept] == [
        "a.JPG",
        "b.tif",
        "c.avif",
    ]


def test_a_run_does_not_record_a_key_in_the_endpoint(tmp_path):
    library_of(tmp_path, a=["dog"], b=["cat"])
    Library(tmp_path, endpoint="http://me:secret@127.0.0.1:1/v1?key=secret").run({"1": "dog"}, tmp_path / "r")
    assert json.loads((tmp_path / "r.json").read_text())["settings"]["endpoint"] == "http://127.0.0.1:1/v1"


def test_then_finds_both_parts_in_a_lone_shot(tmp_path):
    library = library_of(tmp_path, a=[["dog", "sky", "cat"]], b=["ball"])
    assert videos(library.search("dog", then="cat", within="/footage/a.mp4")) == "a"
    assert not library.search("cat", then="dog", within="/footage/a.mp4")


@pytest.mark.filterwarnings("ignore:speech covers")
def test_a_sound_file_can_be_folded_and_marked_but_not_gone_by(tmp_path):
    library = library_of(tmp_path, a=["dog"], b=["cat"])
    embedder = Axes(Checkpoint("hf:words", "0"), None)
    said = with_text({"speech": Output("", 1, {}, [Evidence(0, 1, 0, 5, "dog", 1)])}, {"speech": embedder})
    talk = Video("t", "/sound/t.mp3", status="ok", shots=np.array([[0.0, 5], [5, 9]]))
    with open_writer(tmp_path) as writer:
        writer.remember(
            {}, [PassInfo("speech", "speech", "hf:x", "0", "{}"), describe_text("speech", embedder)]
        )
        writer.commit([Update(talk, said | {"e": Output("", 0)})])
    weights = {"e": 1, "speech:words": 1}
    assert videos(library.search("dog", fold=True, within="/sound", weights=weights)) == "t"
    assert videos(library.search("dog", good="shott_2", bad="t", weights=weights)) == "ab"
    for text in "", "dog":
        with pytest.raises(UsageError, match="picture of shott_1"):
            library.search(text, like="shott_1", weights=weights)


def test_an_encoder_that_reads_no_text_neither_leads_words_nor_answers_then(tmp_path, monkeypatch):
    shown = {"a": ("dog", "sky"), "b": ("cat", "ball"), "c": ("sofa", "dog"), "d": ("sky", "cat")}
    cards = {"blind": Card(View(1, 1), 6, False), "e": Axes.card}
    with open_writer(tmp_path) as writer:
        writer.remember({}, [PassInfo(n, "vectors", f"hf:{n}", "0", c.to_json()) for n, c in cards.items()])
        for name, (read, seen) in shown.items():
            first = vector_update(name, [0], vector(read)[None])
            second = vector_update(name, [0], vector(seen)[None], "blind")
            writer.commit([replace(first, outputs=first.outputs | second.outputs)])
    library = Library(tmp_path)
    monkeypatch.setattr(library._searcher.expander, "vector", lambda *_: vector("ball"))
    best = library.search("dog", expand="image")[0]
    assert (best.video_id, best.sources["e"]) == ("a", pytest.approx(1))
    with pytest.raises(UsageError, match="--then needs"):
        library.search(like="a", then="cat", weights={"blind": 1})


def test_threads_share_a_scan_and_each_gets_its_own_rows_or_the_error():
    sizes, all_aboard = [], threading.Barrier(8)

    def scan(vectors):
        sizes.append(len(vectors))
        return 1 / int(vectors.all()) * vectors

    def ride(number):
        with carpool.boarding():
            all_aboard.wait()
        return carpool.ride(np.full((number, 1), number)).ravel().tolist()

    carpool = Carpool(scan)
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(ride, range(1, 9))) == [[number] * number for number in range(1, 9)]
    assert len(sizes) <= 2
    with pytest.raises(ZeroDivisionError):
        carpool.ride(np.zeros((1, 1)))


def test_the_command_line_takes_them_all(library, tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "Encoder", Encoder)
    library.index([clip(tmp_path / "a.mp4"), clip(tmp_path / "b.mp4"), clip(tmp_path / "c.mp4", seed=5)])
    search = "search", "-l", library.folder
    best = json_lines(*search, "--like", "a@0:01.1-1.9", "--bad", "shotc_1", "--good", "shotb_2", "--fold")[0]
    assert {best["shot_id"], *best["duplicates"]} >= {"shota_2", "shotb_2"}
    hits = json_lines(
        *search, "--like", "shotc_1", "--then", "a dog", "--not", "a cat", "--expand", "feedback"
    )
    assert "only once" in shotseek(*search, "a", "--then", "b", "--then", "c", status=2).stderr
    assert {(hit["shot_id"][-1], hit["then_shot_id"][-1]) for hit in hits} == {("1", "2")}
