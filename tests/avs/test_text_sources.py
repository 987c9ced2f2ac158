"""The text index, with the real sentence embedder and evidence that is written here."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shotseek import Library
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


def write(folder, embedder, spoken):
    with open_writer(folder) as writer:
        writer.remember(
            {}, [PassInfo("speech", "speech", "hf:none", "0", "{}"), describe_text("speech", embedder)]
        )
        for name, lines in spoken.items():
            evidence = [
                Evidence(shot, 10 * shot, 10 * shot, 10 * shot + 10, line, 1)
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
    return [hit.shot_id for hit in library.search(text, weights={"speech:words": 1}) if hit.score]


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
        assert (hit.shot_id, hit.time) == ("shottalk_1", pytest.approx(5.5, abs=0.5))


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
