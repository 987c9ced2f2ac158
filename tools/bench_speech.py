"""Time the speech pass beside stock transformers Whisper and faster-whisper, with word error rates.

    python tools/bench_speech.py [--minutes 10] [--model openai/whisper-tiny] [--only ours]

The speech is this file's sentences, read by two Piper voices with pauses between. Each side is timed from the
file to the text, with its model loaded and warm, on all cores.
"""

import argparse
import itertools
import json
import re
import tempfile
import time
import wave
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from shotseek.config import Settings
from shotseek.indexing.pipeline import Job, run_jobs
from shotseek.indexing.sound_passes import SpeechPass
from shotseek.machine import cores
from shotseek.media.master import Boundaries
from shotseek.models.checkpoint import Checkpoint, hub_file, resolve
from shotseek.models.speech import Recogniser
from shotseek.models.speech_runtime import converted
from shotseek.models.voice import RATE

VOICES = ("en/en_US/ljspeech/medium/en_US-ljspeech-medium", "en/en_US/john/medium/en_US-john-medium")
VOICE_RATE = 22_050
PAUSES = (0.3, 0.4, 0.5, 0.6, 0.8, 1.0, 2.0, 6.0)
TEXT = """
The ferry leaves the island shortly after sunrise. Most of the passengers work at the hospital on the
mainland. A few of them carry bicycles up the narrow ramp. The captain has made this crossing since she was a
young woman. She says that the water is never the same on any morning. In winter the fog can hide the shore
until noon. Her brother repairs engines in a shed behind the market. He keeps every broken part in case it
turns out useful. Nobody remembers when the old bridge was closed. Grass now grows between the stones where
the buses used to turn. The council has promised a new one for many years. Would you pay higher taxes to
shorten the journey? The baker does not think that it would help his business. He opens his doors while the
streets are still dark. By the middle of the morning the shelves are almost empty. Children stop at the window
on their way to school. Their teacher came here from the city and decided to stay. She takes the class to the
beach to study the birds. Last spring they counted more nests than ever before. A storm in the autumn washed
away part of the cliff. Scientists arrived with cameras to measure the damage. They found the bones of a whale
under the sand. The museum had no room large enough to hold them. So the skeleton hangs from the ceiling of
the library. Visitors read their newspapers beneath its enormous ribs. Further inland the farms grow potatoes
and onions. The soil is thin, and the wind rarely stops blowing. Stone walls protect the fields from the worst
of it. Each wall was built by hand without any cement. An experienced worker can finish a short stretch in a
day. Young people seldom want to learn such a slow trade. Many of them leave for university and never return.
Others come back when they have families of their own. Houses are cheaper here, and the nights are quiet. A
cable under the sea now brings a fast connection. One engineer designs aircraft wings from her kitchen table.
Her husband looks after the sheep and writes detective stories. What do they miss about their former life?
They both mention the cinema and late restaurants. The doctor visits the northern villages twice a week. In an
emergency a helicopter lands on the football field. The players have learned to clear the ground quickly.
Their team has not won a match since the summer. The supporters still bring soup and sing in the rain. Every
August there is a race around the lighthouse. The boats are made of wood and painted in bright shades. The
winner receives a silver cup and a basket of fish. Afterwards everyone dances in the square until midnight.
The lighthouse itself no longer needs a keeper. A computer turns on the lamp when the daylight fades. The last
keeper lives in a cottage at the foot of the hill. He still writes down the weather every evening. His
notebooks fill a whole cupboard beside the stairs. Researchers are using them to study the changing climate.
The records show that the frost arrives later than it did. Some flowers now open before the insects are awake.
He is surprised that anyone should care about his notes. As the sun goes down, the ferry appears once more.
Its lights move slowly across the darkening bay. Tomorrow the same people will make the same trip again.
"""
SENTENCES = re.findall(r"\w.*?[.?]", " ".join(TEXT.split()))

Transcriber = Callable[[Path], list[tuple[float, str]]]
"""A sound file in; the start and text of each segment out."""


def synthesise(seconds: float) -> tuple[Path, list[tuple[float, str]]]:
    """A recording, kept for the next run, and the start and text of each of its sentences."""
    path = Path(tempfile.gettempdir()) / f"shotseek-speech-{seconds:g}.wav"
    script = path.with_suffix(".json")
    if not script.exists():
        random = np.random.default_rng(0)
        track = random.normal(0, 30, round(seconds * VOICE_RATE))  # the hiss of a quiet room
        said, place = [], 0
        for voice, sentence in itertools.cycle(itertools.product(VOICES, SENTENCES)):
            samples = np.concatenate(
                [chunk.audio_int16_array for chunk in _voice(voice).synthesize(sentence)]
            )
            if place + len(samples) > len(track):
                break
            track[place : place + len(samples)] += samples / 2
            said.append((place / VOICE_RATE, sentence))
            place += len(samples) + round(random.choice(PAUSES) * VOICE_RATE)
        with wave.open(str(path), "wb") as file:
            file.setparams((1, 2, VOICE_RATE, 0, "NONE", ""))
            file.writeframes(track.astype("<i2").tobytes())
        script.write_text(json.dumps(said))
    return path, json.loads(script.read_text())


@cache
def _voice(name: str):
    from piper import PiperVoice

    return PiperVoice.load(*(hub_file("rhasspy/piper-voices", name + end) for end in (".onnx", ".onnx.json")))


def ours(checkpoint: Checkpoint) -> Transcriber:
    settings = Settings(device="cpu")
    step = SpeechPass(checkpoint, settings)

    def transcribe(path: Path) -> list[tuple[float, str]]:
        job = Job(path, path.stat().st_size, Boundaries(((0.0, 1e6),)), (step.name,), thumbnails=False)
        ((result,),) = run_jobs([job], [step], settings, lambda _: None)
        return [(item.start, item.text) for item in result.outputs[step.name].evidence]

    return transcribe


def stock(checkpoint: Checkpoint) -> Transcriber:
    """Long-form greedy decoding in float32, as in the model's documentation."""
    import transformers
    from faster_whisper import decode_audio

    from shotseek.models.huggingface import fetch

    processor = fetch(transformers.AutoProcessor, checkpoint)
    model = fetch(transformers.WhisperForConditionalGeneration, checkpoint)

    def transcribe(path: Path) -> list[tuple[float, str]]:
        options = {"truncation": False, "return_attention_mask": True, "return_tensors": "pt"}
        inputs = processor(decode_audio(str(path)), sampling_rate=RATE, **options)
        (segments,) = model.generate(**inputs, return_timestamps=True, return_segments=True)["segments"]
        return [
            (float(segment["start"]), processor.decode(segment["tokens"], skip_special_tokens=True))
            for segment in segments
        ]

    return transcribe


def faster(checkpoint: Checkpoint, *, batched: bool, **options: object) -> Transcriber:
    """In int8 and behind its voice activity detector."""
    from faster_whisper import BatchedInferencePipeline, WhisperModel

    folder = converted(checkpoint, Recogniser(checkpoint, Settings()).cache)
    model = WhisperModel(str(folder), "cpu", compute_type="int8", cpu_threads=cores())
    runner = BatchedInferencePipeline(model) if batched else model
    return lambda path: [
        (segment.start, segment.text)
        for segment in runner.transcribe(str(path), vad_filter=True, **options)[0]
    ]


SIDES = {
    "ours": ours,
    "transformers": stock,
    "faster-whisper": partial(faster, batched=False),
    "faster-whisper batched greedy": partial(faster, batched=True, beam_size=1),
    "faster-whisper batched greedy, word times": partial(
        faster, batched=True, beam_size=1, word_timestamps=True
    ),
}


def word_error_rate(heard: list[tuple[float, str]], said: list[tuple[float, str]]) -> float:
    guess, truth = (
        re.findall(r"[\w']+", " ".join(text for _, text in side).lower()) for side in (heard, said)
    )
    return Levenshtein.distance(guess, truth) / len(truth)


def on_time(heard: list[tuple[float, str]], said: list[tuple[float, str]]) -> float:
    """The share of sentences for which a segment that holds them starts within half a second."""
    found = [
        any(abs(start - truth) < 0.5 and fuzz.partial_ratio(sentence, text) > 75 for start, text in heard)
        for truth, sentence in said
    ]
    return float(np.mean(found))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--model", default="openai/whisper-tiny")
    parser.add_argument("--only", nargs="*", choices=SIDES, default=list(SIDES))
    arguments = parser.parse_args()
    path, said = synthesise(60 * arguments.minutes)
    warm_up, _ = synthesise(31)
    checkpoint = resolve(f"hf:{arguments.model}")
    print(f"{arguments.model}, {arguments.minutes:g} minutes, {len(said)} sentences, {cores()} cores")
    print(f"{'':42} {'seconds':>8} {'WER':>7} {'on time':>8}")
    for name in arguments.only:
        transcribe = SIDES[name](checkpoint)
        transcribe(warm_up)
        started = time.perf_counter()
        heard = transcribe(path)
        seconds = time.perf_counter() - started
        print(
            f"{name:42} {seconds:8.1f} {word_error_rate(heard, said):7.1%} {on_time(heard, said):8.0%}",
            flush=True,
        )


if __name__ == "__main__":
    main()
