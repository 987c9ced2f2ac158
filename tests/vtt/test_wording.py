import pytest
from hypothesis import given
from hypothesis import strategies as st

from shotseek.vtt.wording import plain_sentence


@pytest.mark.parametrize(
    ("reply", "sentence"),
    [
        ("a man is cooking", "A man is cooking."),
        ("In this image we can see a dog on a sofa. It is brown.", "A dog on a sofa."),
        ("The image shows two people dancing!", "Two people dancing."),
        ("there is a cat in the picture", "A cat."),
        ("a blurry photo of arafed man on a bike", "Man on a bike."),
        ('Sure! Here is a caption:\n\n**"A girl sings."**', "A girl sings."),
        ("<think>It may be a cat. No.</think>\n1. A fox runs.", "A fox runs."),
        ("Dr. J. Smith holds a 2.5 kg fish.", "Dr. J. Smith holds a 2.5 kg fish."),
        ('A sign that says "Stop."', "A sign that says Stop."),
        ("A woman is talking to a man with a", "A woman is talking to a man."),
        ("A video game is being played.", "A video game is being played."),
        ("A man is taking a picture of a bird", "A man is taking a picture of a bird."),
        ("A very, very tall tree.", "A very, very tall tree."),
        ("a cat on a table on a table on a table on a", "A cat on a table."),
        ("a man and a woman and a woman and a wom", "A man and a woman."),
        (
            "A man in a hat and a woman with a dog and a man in a hat and a woman with a dog.",
            "A man in a hat and a woman with a dog.",
        ),
        ("A dog and a cat and a bird and a dog and a cat and a bird.", "A dog and a cat and a bird."),
        ("a view of mt. fuji. it is dawn.", "A view of mt. fuji."),
        ("a picture of a dog sitting on a bed", "A dog sitting on a bed."),
        ("a picture of a dog that sits on a bed", "A dog that sits on a bed."),
        ("A photo of a dog. It sits on a bed.", "A dog."),
        ("a man who is tall is", "A man who is tall."),
        ("A cat is in the picture.", "A cat."),
        ("a dog dog dog dog dog", "A dog."),
        ("一只狗在跑在跑在跑在跑在跑在跑。很快", "一只狗在跑."),
        ("I'm sorry, I can't help with that.", ""),
        ("In this image,", ""),
        (" ... ", ""),
    ],
)
def test_replies_become_one_plain_sentence(reply, sentence):
    assert plain_sentence(reply) == sentence


@pytest.mark.parametrize(
    "sentence",
    [
        "A view of Mt. Fuji at dawn.",
        "A poster for Batman vs. Superman is shown.",
        "A bus on Main St.",
        "A picture of a dog hangs on the wall.",
        "A photo of a smiling girl is on the desk.",
        "A woman shows how big the cake is.",
        "A man points to where the keys are.",
        "A man and a man.",
        "A man in a suit and a man in a suit shake hands.",
        "A man in a red shirt hugs a man in a red shirt.",
    ],
)
def test_good_sentences_are_left_alone(sentence):
    assert plain_sentence(sentence) == sentence


@given(
    st.lists(st.sampled_from(["red", "dog", "runs", "on", "grass"]), min_size=1, max_size=6),
    st.integers(3, 9),
)
def test_no_loop_survives(phrase, times):
    assert len(plain_sentence(" ".join(["Big", *phrase * times])).split()) <= 1 + 2 * len(phrase)


@given(st.text())
def test_any_text_gives_one_line(reply):
    assert len(plain_sentence(reply).splitlines()) <= 1
