"""Real Whisper weights, against words and times that are known."""

import re

import av
import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

from shotseek.config import Settings
from shotseek.errors import ModelError, UsageError
from shotseek.indexing.sound_passes import SpeechPass
from shotseek.models.checkpoint import Checkpoint, resolve
from shotseek.models.speech import Recogniser
from tests.checkpoints import tiny_encoder
from tests.sounds import RATE, listen, read_pieces, silence, tone, write_tracks
from tests.videos import pan, write_video

WHISPER = "hf:openai/whisper-tiny"
KENNEDY = (
    "and so my fellow americans ask not what your country can do for you ask what you can do for your country"
)


def words(*evidence):
    return " ".join(re.findall(r"\w+", " ".join(item.text for item in evidence).lower()))


@pytest.fixture(scope="module")
def step():
    return SpeechPass(resolve(WHISPER), Settings())


@pytest.fixture(scope="module")
def kennedy(shared):
    return shared / "data/formats/speech_audio_only.mp3"


@pytest.fixture(scope="module")
def speech(kennedy):
    """Eleven seconds, of which the words take 0.3 to 10.5."""
    return read_pieces(kennedy)[0].samples


def test_sound_alone_gives_its_words_and_times(step, kennedy):
    (evidence,) = listen(step, [kennedy], [(0, 11)])
    assert words(*evidence) == KENNEDY
    assert any("ask not what your country" in words(item) for item in evidence)
    assert (evidence[0].start, evidence[-1].end) == pytest.approx((0.3, 10.5), abs=0.3)


def test_a_sentence_across_cuts_is_whole_in_each_shot_with_that_shot_s_words(step, kennedy):
    (evidence,) = listen(step, [kennedy], [(0, 2.7), (2.7, 7.9), (7.9, 11)])
    assert [(item.shot, words(item)) for item in evidence] == [(shot, KENNEDY) for shot in range(3)]
    assert [item.words[0][0].strip().lower() for item in evidence] == ["and", "ask", "ask"]
    assert evidence[1].time == pytest.approx(3.3, abs=0.5)


def test_narration_on_two_tracks_matches_its_subtitles_once(step, shared):
    path = shared / "data/formats/nasa_two_video_streams.mp4"
    with av.open(path) as container:
        lines = [bytes(packet)[2:].decode() for packet in container.demux(subtitles=0)]
    written = re.findall(r"\w+", " ".join(lines).lower())[1:-5]  # "NAR", and words after the clip's end
    (evidence,) = listen(step, [path], [(0, 13)])
    assert Levenshtein.distance(words(*evidence).split(), written) <= 0.25 * len(written)
    (sentence,) = [item for item in evidence if "space telescope" in words(item)]
    assert sentence.start == pytest.approx(0.2, abs=0.7)


def test_speech_is_found_in_awkward_files(step, speech, kennedy, tmp_path):
    fine = read_pieces(kennedy, 48_000)[0].samples
    tracks = [fine * (number == 2) for number in range(8)]
    paths = [
        write_tracks(tmp_path / "a.mxf", *tracks, rate=48_000, codec="pcm_s24le", picture="mpeg2video"),
        write_tracks(tmp_path / "opposed.wav", np.c_[speech, -speech]),
        write_tracks(tmp_path / "late.ts", speech, codec="aac", picture="mpeg2video", start=600),
        write_tracks(tmp_path / "faint.wav", speech / 50),
    ]
    for evidence in listen(step, paths):
        assert words(*evidence) == KENNEDY
        assert evidence[0].start == pytest.approx(0.3, abs=0.3)


def test_speech_across_joins_and_after_long_silence_keeps_its_words_and_times(step, speech, tmp_path):
    track = np.r_[silence(26.3), speech, silence(52.7 - 11), speech, silence(50), speech, silence(29)]
    (evidence,) = listen(step, [write_tracks(tmp_path / "a.wav", track)])
    assert words(*evidence).count("americans ask not what") == 3  # the first lies across a join
    assert Levenshtein.distance(words(*evidence).split(), KENNEDY.split() * 3) <= 2
    starts = [item.start for item in evidence if words(item).startswith("and so")]
    assert starts == pytest.approx([26.6, 79.3, 140.3], abs=0.4)


def test_two_tracks_that_say_different_things_are_both_kept(step, speech, shared, tmp_path):
    narration = read_pieces(shared / "data/formats/nasa_two_video_streams.mp4")[-1].samples[: len(speech)]
    (evidence,) = listen(step, [write_tracks(tmp_path / "a.mkv", speech, narration)])
    assert "ask not" in words(*evidence) and "space telescope" in words(*evidence)


def test_what_is_not_speech_stores_no_words(step, shared, tmp_path):
    fade = np.exp(-6 * np.arange(RATE // 2) / RATE)
    notes = [220 * 2 ** (note / 12) for note in (0, 4, 7, 12, 9, 5, 7, 2) * 3]
    music = np.concatenate([fade * sum(tone(0.5, hertz * n) / n for n in (1, 1.5, 2, 3)) for hertz in notes])
    made = [silence(5), np.random.default_rng(0).normal(0, 0.1, 10 * RATE), tone(10), music]
    paths = [write_tracks(tmp_path / f"{number}.wav", track) for number, track in enumerate(made)]
    paths += [write_video(tmp_path / "mute.mp4", pan(0, 5)), *sorted(shared.glob("data/sounds/*.opus"))]
    assert [item.text for evidence in listen(step, paths) for item in evidence] == []


def test_a_window_in_which_whisper_loops_is_read_again_in_halves(step, kennedy, monkeypatch):
    read = Recogniser._read

    def stumble(self, windows):
        readings = read(self, windows)
        return [type(readings[0])([], whole=False)] if windows[0].seconds > 8 else readings

    monkeypatch.setattr(Recogniser, "_read", stumble)
    (evidence,) = listen(step, [kennedy])
    assert "fellow americans" in words(*evidence) and "what you can do for your country" in words(*evidence)


def test_a_named_language_is_used_and_changes_the_stamp(step, kennedy):
    named = SpeechPass(step.checkpoint, Settings(language="en"))
    assert named.stamp != step.stamp
    assert words(*listen(named, [kennedy])[0]) == KENNEDY
    with pytest.raises(UsageError, match="no language 'klingon'"):
        SpeechPass(step.checkpoint, Settings(language="klingon")).describe()


def test_another_kind_of_model_is_refused_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOTSEEK_CACHE", str(tmp_path / "cache"))
    with pytest.raises(ModelError, match="is a clip model"):
        SpeechPass(Checkpoint(tiny_encoder(tmp_path / "clip"), ""), Settings()).describe()
    assert not [path for path in (tmp_path / "cache/models").glob("*/*") if path.is_dir()]
