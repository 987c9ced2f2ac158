import pytest

from shotseek.models.speech_text import Sentence, Word, sentences_of, without_loops


def spoken(text, start=0.0, confidence=0.9):
    """A word each half second. Chinese is divided into characters, as Whisper does."""
    parts = [f" {part}" for part in text.split()] if " " in text else list(text)
    return [Word(part, start + n / 2, start + n / 2 + 0.4, confidence) for n, part in enumerate(parts)]


def texts(*tracks):
    return [sentence.text for sentence in sentences_of(tracks)]


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Lee of the U.S. Navy came.", "Did she stay?", "No."],
        ['He said "go."', "We waited... and waited."],
        ["यह दिल्ली है।", "वह दाल है।"],
    ],
)
def test_sentences_end_at_their_full_stops(sentences):
    assert texts(spoken(" ".join(sentences))) == sentences


def test_scripts_without_spaces_get_none():
    assert texts(spoken("我住在北京。你好。")) == ["我住在北京。", "你好。"]


def test_a_long_pause_or_an_endless_sentence_divides_without_losing_words():
    assert texts(spoken("over here") + spoken("and there", 20)) == ["over here", "and there"]
    endless = " ".join(f"word{number}" for number in range(200))
    sentences = sentences_of([spoken(endless)])
    assert " ".join(sentence.text for sentence in sentences) == endless
    assert max(sentence.end - sentence.start for sentence in sentences) <= 30


@pytest.mark.parametrize(
    ("heard", "kept"),
    [
        ("Hello. " + "Thank you for watching. " * 9 + "Thank you", "Hello. Thank you for watching."),
        ("It was the the the the the the end.", "It was the end."),
        ("So hahahahahahahaha funny.", "So funny."),
        ("好的" + "谢谢大家" * 6, "好的谢谢大家"),
        ("No, no, no, it is 1000000 or very very close.", "No, no, no, it is 1000000 or very very close."),
    ],
)
def test_loops_are_cut_and_natural_repeats_are_not(heard, kept):
    assert Sentence(without_loops(spoken(heard))).text == kept


def test_guesses_and_bare_punctuation_are_left_out():
    assert texts(spoken("Oh, my.", confidence=0.1) + spoken(". . .", 10)) == []
    assert texts([Word(f" {text}", 5.0, 5.03, 0.9) for text in ("Thanks", "for", "watching.")]) == []


def test_a_guess_after_a_full_stop_does_not_join_the_sentence():
    assert texts([*spoken("It is over now."), Word(" you", 3.0, 3.2, 0.01)]) == ["It is over now."]


def test_of_two_readings_of_the_same_speech_the_clearer_is_kept():
    clear = spoken("The ferry leaves at dawn, and it is never late.")
    muffled = spoken("The fairy leaves at down. And it is never late.", 0.1, confidence=0.6)
    later = spoken("The ferry leaves at dawn.", 30, confidence=0.6)
    assert texts(muffled + later, clear) == [Sentence(clear).text, Sentence(later).text]
