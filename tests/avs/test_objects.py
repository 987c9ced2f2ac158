import numpy as np
import pytest

from shotseek.avs.mentions import Vocabulary
from shotseek.avs.object_source import ObjectSource
from shotseek.avs.query import Query
from shotseek.avs.scope import Scope
from shotseek.records import Output
from shotseek.store.catalogue import Video
from shotseek.store.writer import Update
from tests.helpers import store

LABELS = ["person", "dog", "couch", "hot dog", "orange", "car", "knife", "teddy bear", "bear", "bus", "door"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("two men", {"person": (2, 2)}),
        ("A puppy on a sofa", {"dog": (1, None), "couch": (1, None)}),
        ("puppies", {"dog": (2, None)}),
        ("exactly 3 red buses", {"bus": (3, 3)}),
        ("a man and two young women", {"person": (3, None)}),
        ("a man or a woman", {"person": (1, None)}),
        ("one or more people eating", {"person": (1, None)}),
        ("more than two cars", {"car": (3, None)}),
        ("a group of children with knives", {"person": (3, None), "knife": (2, None)}),
        ("two trees near a car", {"car": (1, None)}),
        ("a hot dog and a teddy bear", {"hot dog": (1, None), "teddy bear": (1, None)}),
        ("an orange car", {"car": (1, None)}),
        ("peeling an orange", {"orange": (1, None)}),
        ("a 5 year old boy", {"person": (1, None)}),
        ("two 5-year-old boys", {"person": (2, 2)}),
        ("a couple walking a dog", {"dog": (1, None)}),
        ("two flags above a car", {"car": (1, None)}),
        ("no more than two people", {"person": (1, 2)}),
        ("fewer than three people", {"person": (1, 2)}),
        ("one team have their players on a field", {"person": (2, None)}),
        ("a race car driver racing a car", {"car": (1, None)}),
        ("At least two persons talk. These persons sit.", {"person": (2, None)}),
        ("a street without people", {}),
        ("a sunset over the sea", {}),
    ],
)
def test_mentions(text, expected):
    found = Vocabulary(enumerate(LABELS)).mentions(text)
    assert {LABELS[mention.label]: (mention.least, mention.most) for mention in found} == expected


@pytest.fixture
def source(tmp_path):
    """Shots 0 to 4 hold one person, two, three, a dog, and nothing."""
    shots = np.array([0, 1, 1, 2, 2, 2, 3], np.int32)
    rows = {"shot": shots, "frame": shots, "time": shots + 0.5, "start": shots + 0.0, "end": shots + 1.0}
    rows |= {"label": (shots == 3).astype(np.int32), "score": np.full(7, 0.99, np.float32)}
    updates = [
        Update(
            Video(name, name, status="ok", shots=np.arange(5.0)[:, None] + [0, 1]), {"e": Output("", 5, rows)}
        )
        for name in "ab"
    ]
    return ObjectSource(Scope(store(tmp_path, [updates]), "shot", []), "e", LABELS)


def test_the_right_number_beats_the_right_thing(source):
    two, many = source.scan([Query("two people"), Query("people")])
    assert two.ceiling.tolist() == [0.25, 1, 0.25, 0, 0] * 2
    assert many.ceiling.tolist() == [0.25, 1, 1, 0, 0] * 2
    assert (two.moment(6).shot, two.moment(6).time, two.moment(9)) == (1, 1.5, None)


def test_silent_for_what_it_has_never_seen(source):
    assert source.scan([Query("a sunset"), Query("a door")]) == [None, None]
