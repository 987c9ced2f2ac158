import pytest
from hypothesis import given
from hypothesis import strategies as st

from shotseek import UsageError
from shotseek.qa.prompts import answerer_prompt
from shotseek.qa.wording import Asked


@pytest.mark.parametrize(
    ("question", "is_yes_or_no", "sought", "spoken", "subject"),
    [
        ("Is there a red car in the video?", True, "a red car", "", "a red car"),
        ("In this clip, are there any dogs?", True, "dogs", "", "dogs"),
        ("Is there a cat or a dog?", True, "a cat or a dog", "", "a cat or a dog"),
        ("Does a zebra ever appear?", True, "a zebra", "", "a zebra"),
        ("Is there no dog?", True, "", "", "there no dog"),
        ("Is the door closed?", True, "", "", "the door closed"),
        ("Is the car red or blue?", False, "", "", "the car red or blue"),
        ("What colour is the bus?", False, "", "", "the bus"),
        ("Can you describe the video?", False, "", "", ""),
        ("What is happening?", False, "", "", ""),
        ("Does anyone say zebra?", True, "", "zebra", "zebra"),
        ("Does anyone use the word zebra?", True, "", "zebra", "zebra"),
        ("Does anyone say please?", True, "", "please", "please"),
        ('Who says "in this video"?', False, "", "in this video", "in this video"),
        ('When does he say "we are"?', False, "", "we are", "we are"),
        ("Is the budget mentioned?", True, "", "the budget", "the budget"),
        ('Does the sign say "stop"?', True, "", "", 'the sign say "stop"'),
    ],
)
def test_kinds_of_question(question, is_yes_or_no, sought, spoken, subject):
    asked = Asked(question)
    assert (asked.is_yes_or_no, asked.sought, asked.spoken, asked.subject) == (
        is_yes_or_no,
        sought,
        spoken,
        subject,
    )


@pytest.mark.parametrize(
    ("text", "choices"),
    [(" ", ()), (None, ()), ("a" * 2001, ()), ("Who?", ("one",)), ("Who?", ("a", "")), ("Who?", ("a",) * 27)],
)
def test_bad_questions_are_refused(text, choices):
    with pytest.raises(UsageError):
        Asked(text, choices)


@given(st.lists(st.text(), min_size=1, max_size=4))
def test_evidence_stays_on_a_quoted_line_of_its_own(quotes):
    asked = Asked("Who is there?")
    lines = answerer_prompt(asked, quotes).text.splitlines()
    assert lines[len(quotes) + 2 :] == answerer_prompt(asked).text.splitlines()
    assert all(line[0] == line[-1] == '"' for line in lines[1 : len(quotes) + 1])
