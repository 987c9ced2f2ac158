"""The text index, with the real sentence embedder and evidence that is written here."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shotseek import Library, ShotseekWarning
from shotseek.config import Settings
from shotseek.indexing.text_index import describe_text, with_text
from shotseek.models.checkpoint import resolve
from shotseek.models.text_embedder import TextEmbedder
from shotseek.records import Evidence, Output, PassInfo
from shotseek.store.catalogue import Video
from shotseek.store.writer import Update, open_writer

SPOKEN = {
    "news": ["我们明天去北京开会", "मैं दिल्ली जा रहा हूँ", "The café opens at nine", "東京タワーに行きました"],
    "talk": [
        "Well then, the engine would not start this morning",
        "Start the engine",
        "My puppy loves running",
    ],
}


@pytest.fixture(scope="module")
def embedder():
    return TextEmbedder(resolve(Settings().text_embedder), Settings())


def timed(line, start):
    """A word a second."""
    return tuple((word, start + number) for number, word in enumerate(line.split()))


def write(folder, embedder, spoken):
    with open_writer(folder) as writer:
        writer.remember(
            {}, [PassInfo("speech", "speech", "hf:none", "0", "{}"), describe_text("speech", embedder)]
        )
        for name, lines in spoken.items():
            evidence = [
                Evidence(shot, 10 * shot, 10 * shot, 10 * shot + 10, line, 1, timed(line, 10 * shot))
                for shot, line in enumerate(lines)
            ]
            video = Video(name, name, status="ok", shots=10.0 * (np.arange(5)[:, None] + [0, 1]))
            writer.commit(
                [Update(video, with_text({"speech": Output("", 1, {}, evidence)}, {"speech": embedder}))]
            )
    return Library(folder)


@pytest.fixture(scope="module")
def spoken(tmp_path_factory, embedder):
    return write(tmp_path_factory.mktemp("spoken"), embedder, SPOKEN)


def by_words(library, text):
    return [hit.shot_id for hit in library.search(text, weights={"speech:words": 1})]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("北京", ["shotnews_1"]),
        ("京北", []),
        ("दिल्ली", ["shotnews_2"]),
        ("दाल", []),
        ("タワー", ["shotnews_4"]),
        ("CAFE", ["shotnews_3"]),
        ("the puppies run", ["shottalk_3"]),
    ],
)
def test_words_in_any_script(spoken, text, expected):
    assert by_words(spoken, text) == expected


def test_meaning_crosses_words_and_languages(spoken):
    hit = spoken.search("a dog likes to jog")[0]
    assert (hit.shot_id, hit.text, hit.start) == ("shottalk_3", "My puppy loves running", 20)
    assert spoken.search("a meeting in Beijing tomorrow")[0].shot_id == "shotnews_1"


def test_a_quoted_phrase_finds_those_words_at_their_second(spoken):
    assert by_words(spoken, "start the engine")[0] == "shottalk_2"
    for query in '"not start" the engine', "\u201cnot start\u201d the engine":
        hit = spoken.search(query)[0]
        assert (hit.shot_id, hit.time) == ("shottalk_1", 5)


def test_a_quote_runs_across_shots_and_gives_every_time(spoken):
    hit = spoken.search('"this morning start the"')[0]
    assert (hit.shot_id, hit.time) == ("shottalk_1", 7)
    hit = spoken.search('"the engine" "puppy"', by="video")[0]
    assert (hit.video_id, hit.time, hit.later_times) == ("talk", 2, (11,))
    assert [item.text for item in spoken.evidence("talk")] == SPOKEN["talk"]


def test_a_quote_is_exact_and_says_when_it_is_not_found(spoken):
    with pytest.warns(ShotseekWarning, match='Nobody is heard to say "puppies love"'):
        assert "speech:quote" not in spoken.search('"puppies love"')[0].sources


@pytest.mark.filterwarnings("ignore:Nobody is heard")
@settings(max_examples=30)
@given(
    st.lists(st.sampled_from(['"', "*", "NEAR(", ")", "AND", "NOT", "terms:", "^", "-", "'", "\0", "+", "{"]))
)
def test_any_query_is_plain_text(spoken, pieces):
    assert by_words(spoken, " ".join([*pieces, "puppy puppies loves"]))[0] in ("shottalk_3", "shottalk_1")


def test_replaced_and_removed_text_leaves_the_index(tmp_path, embedder):
    write(tmp_path, embedder, {"a": ["a walrus"], "b": ["a walrus too"]})
    library = write(tmp_path, embedder, {"a": ["a penguin"]})
    assert by_words(library, "walrus") == ["shotb_1"]
    library.remove("b")
    assert b"walru" not in (tmp_path / "catalogue.sqlite").read_bytes()
    write(tmp_path, embedder, {"c": ["a seal"]})
    assert (by_words(library, "walrus"), by_words(library, "penguin")) == ([], ["shota_1"])


def test_embeddings_equal_the_library_s_own(embedder):
    import torch
    from transformers import AutoModel, AutoTokenizer

    text, name = "My puppy loves running", embedder.checkpoint.name
    with torch.no_grad():
        states = AutoModel.from_pretrained(name)(
            **AutoTokenizer.from_pretrained(name)(text, return_tensors="pt")
        )[0]
    truth = torch.nn.functional.normalize(states.mean(1))[0].numpy()
    assert embedder.embed_texts([text])[0] @ truth > 0.999
