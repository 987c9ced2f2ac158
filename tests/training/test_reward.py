import pytest
from hypothesis import given
from hypothesis import strategies as st

from shotseek.runs.caption_metrics import score_captions
from shotseek.training.reward import Reward

sentences = st.lists(st.sampled_from(["a", "dog", "Man", "runs", "isn't", ","]), max_size=9).map(" ".join)


@given(st.lists(st.lists(sentences, min_size=2, max_size=4), min_size=2, max_size=5))
def test_the_reward_is_the_scorers_cider_d(videos):
    captions = {str(number): texts[0] for number, texts in enumerate(videos)}
    references = {str(number): texts[1:] for number, texts in enumerate(videos)}
    reward = Reward(references)
    rewards = {video: reward(video, [caption])[0] for video, caption in captions.items()}
    assert rewards == pytest.approx(score_captions(captions, references).videos)


def test_a_caption_is_not_judged_by_its_source_unless_there_is_no_other():
    reward = Reward({"a": ["a red dog runs far", "two cats sit"], "b": ["some men talk a lot"]})
    assert reward("a", ["a red dog runs far"]) == pytest.approx([5])
    assert reward("a", ["a red dog runs far"], [0]) == [0]
    assert reward("b", ["some men talk a lot"], [0]) == pytest.approx([10])
