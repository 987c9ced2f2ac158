import pytest

from shotseek.records import Evidence
from shotseek.vtt.sounds import add_sounds, tags_of


@pytest.mark.parametrize(
    ("tags", "added"),
    [
        ({"Animal": 0.9, "Domestic animals, pets": 0.8, "Dog": 0.7, "Bark": 0.5}, "a dog barking"),
        ({"Speech": 0.9, "Female speech, woman speaking": 0.4}, "a woman talking"),
        ({"Music": 0.8}, "music playing in the background"),
        ({"Jazz": 0.5, "Music of Africa": 0.4}, "music playing in the background"),
        ({"Music": 0.9, "Musical instrument": 0.7, "Violin, fiddle": 0.6}, "a violin playing"),
        ({"Accordion": 0.6}, "an accordion playing"),
        ({"Music": 0.9, "Baby cry, infant cry": 0.5}, "a baby crying and music playing in the background"),
        ({"Chopping (food)": 0.6}, "the sound of chopping"),
    ],
)
def test_templates(tags, added):
    assert add_sounds("a park at dusk", tags) == f"a park at dusk, with {added}"
    assert add_sounds("A park at dusk.", tags) == f"A park at dusk, with {added}."


@pytest.mark.parametrize(
    "tags", [{}, {"Silence": 0.9}, {"Dog": 0.1, "Music": 0.2}, {"Inside, small room": 0.7}]
)
def test_silence_and_unsure_tags_add_nothing(tags):
    assert add_sounds("A park.", tags) == "A park."


def test_what_the_caption_says_is_not_repeated():
    caption = "A man is singing to a guitar."
    assert add_sounds(caption, {"Music": 0.9, "Acoustic guitar": 0.7, "Singing": 0.6}) == caption


def test_an_empty_caption_stays_empty():
    assert add_sounds("", {"Music": 0.9}) == ""


def test_tags_keep_their_best_score():
    heard = [Evidence(0, 0, 0, 1, *tag) for tag in [("Dog", 0.9), ("Music", 0.5), ("Dog", 0.4)]]
    assert tags_of(heard) == {"Dog": 0.9, "Music": 0.5}
