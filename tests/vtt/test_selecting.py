import pytest

from shotseek.models.vision_language import Draft
from shotseek.vtt.selecting import agreement, agreement_and_similarity, edit_closeness, grounding


def drafts(*texts):
    return [Draft(text, 0.5) for text in texts]


def test_edit_closeness_is_minus_the_mean_levenshtein_distance():
    assert edit_closeness("kitten", drafts("kitten", "sitting", "mitten"), 0) == pytest.approx(
        -(0 + 3 + 1) / 3
    )


def test_agreement_runs_from_nothing_shared_to_all():
    assert agreement("A dog runs.", drafts("a DOG runs")) == pytest.approx(1)
    assert agreement("A dog runs.", drafts("Cats sleep.")) == 0
    assert agreement("Dogs.", [Draft("Dogs.", 0.5, weight=3), Draft("Cats.", 0.5)]) == pytest.approx(0.75)


def test_the_caption_that_covers_most_drafts_wins():
    pool = drafts("A man is talking.", "A man is talking about a car.", "A man is showing a car.", "A cat.")
    assert max(pool, key=lambda draft: agreement(draft.text, pool)).text == "A man is talking about a car."


def test_the_encoder_settles_a_close_vote_but_does_not_overturn_a_clear_one():
    def winner(pool):
        cosines = {"A dog runs.": 0.08, "A fox runs.": 0.12}
        return max(cosines, key=lambda text: agreement_and_similarity(text, pool, cosines[text]))

    assert winner(drafts(*["A dog runs."] * 3, *["A fox runs."] * 2)) == "A fox runs."
    assert winner(drafts(*["A dog runs."] * 9, "A fox runs.")) == "A dog runs."


def test_grounding_counts_the_words_that_some_caption_has():
    assert grounding("Red dogs bark loudly", ["Red cars.", "Dogs bark."]) == 0.75
    assert grounding("", ["A dog."]) == 0
