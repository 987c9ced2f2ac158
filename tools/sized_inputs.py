"""Inputs for every feature at one scale. Their seeds were used in no tuning."""

import json
import random
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import collection
from footage import make_footage
from timing import SHARED

import shotseek
from shotseek.media.listing import fingerprint
from shotseek.records import Output
from shotseek.store.writer import Update, open_writer

SEED = 77
DATA = SHARED / "data"
LOOKS = 50  # different tiny clips; the others are copies that differ in a few unused bytes


def make_inputs(folder: Path, scale: int, real: Path | None) -> None:
    """Make those that are missing."""

    def footage(seconds: float, size: tuple[int, int], *, drawn: bool = True) -> Callable[[Path], None]:
        return lambda path: make_footage(path, seconds * scale, seed=SEED, size=size, drawn=drawn)

    makers: dict[str, Callable[[Path], object]] = {
        "long.mp4": footage(18 * 60, (320, 180)),
        "4k.mp4": footage(1, (3840, 2160), drawn=False),
        "film.mp4": footage(18, (640, 360), drawn=False),
        "speech.wav": lambda path: _speech(path, 60 * scale),
        "tiny": lambda path: _tiny_clips(path, 1000 * scale),
        "many": lambda path: _tiny_clips(path, 10_000 * scale),
        "many.lib": lambda path: _as_if_indexed(folder / "many", path),
        "clips": lambda path: _clips(path, 2 * scale),
        "training": lambda path: _clips(path, 6 * scale),
        "vectors": lambda path: collection.write_bigfile(
            path, collection.real_vectors(real), 142_545 * scale, 1
        ),
        "text": lambda path: _text_files(path, scale),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, make in makers.items():
        if not (folder / name).exists():
            make(draft := folder / f"draft-{name}")
            draft.rename(folder / name)


def _speech(path: Path, seconds: int) -> None:
    from bench_speech import synthesise

    shutil.copy(synthesise(seconds)[0], path)


def _tiny_clips(folder: Path, count: int) -> None:
    looks = []
    for seed in range(LOOKS):
        make_footage(file := folder / "look.mp4", 0.2, seed=SEED + seed, size=(96, 54), drawn=True)
        looks.append(file.read_bytes())
        file.unlink()
    for number in range(count):
        (file := folder / str(number // 500) / f"c{number}.mp4").parent.mkdir(exist_ok=True)
        file.write_bytes(looks[number % LOOKS] + b"\0\0\0\x10free" + number.to_bytes(8))


def _as_if_indexed(footage: Path, library: Path) -> None:
    """A rescan reads no vectors, so one file is indexed and its record is copied for the rest."""
    first, *others = sorted(footage.resolve().glob("*/*.mp4"))
    shotseek.Library(library).index(first)
    with open_writer(library) as writer:
        contents = writer.contents()
        ((name, finished),) = contents.finished.items()
        video, output = contents.videos[first.stem], {name: Output(finished[first.stem].stamp, 1)}
        stats = (f"{stat.st_size} {stat.st_mtime_ns}" for stat in map(Path.stat, others))
        writer.commit(
            [
                Update(
                    replace(video, id=file.stem, path=str(file), stat=stat, fingerprint=fingerprint(file)),
                    output,
                )
                for file, stat in zip(others, stats, strict=True)
            ]
        )


def _clips(folder: Path, count: int) -> None:
    folder.mkdir()
    for clip in random.Random(SEED).sample(sorted(DATA.glob("clips/video*.mp4")), count):
        shutil.copy(clip, folder)


def _text_files(folder: Path, scale: int) -> None:
    folder.mkdir()
    rng, topics = random.Random(SEED), range(1, 30 * scale + 1)
    captions = list(json.loads((DATA / "captions.json").read_text()).values())
    shots = {topic: [collection.shot_id(row) for row in rng.sample(range(100_000), 2000)] for topic in topics}

    def run() -> list[str]:
        ranked = ((t, *hit) for t in topics for hit in enumerate(rng.sample(shots[t], 1000), 1))
        return [f"{topic} Q0 {shot} {rank} {1 / rank} run" for topic, rank, shot in ranked]

    def window() -> list[int]:
        return [start := 2 * rng.randrange(60), start + 2 * rng.randrange(1, 15)]

    described = {str(number): captions[number % len(captions)] for number in range(1000 * scale)}
    files = {
        "a.run": run(),
        "b.run": run(),
        "qrels.txt": [f"{t} 0 {shot} {int(rng.random() < 0.1)}" for t in topics for shot in shots[t]],
        "topics.txt": [f"{number + 1} {captions[number][-1]}" for number in range(30)],
        "judged.txt": [f"{t} 0 {shot} {int(rng.random() < 0.1)}" for t in range(1, 31) for shot in shots[t]],
        "new-topics.txt": [f"{number + 1} {captions[number + 30][-1]}" for number in range(scale)],
        "captions.json": [{name: said[0] for name, said in described.items()}],
        "references.json": [{name: said[1:] for name, said in described.items()}],
        "questions.jsonl": [
            {"id": n, "question": "what?", "answer": said[1]} for n, said in described.items()
        ],
        "answers.jsonl": [{"id": name, "answer": rng.choice(said[:2])} for name, said in described.items()],
        "moments.jsonl": [
            {"qid": n, "query": "a", "vid": "v", "duration": 150, "relevant_windows": [window()]}
            for n in range(len(described))
        ],
        "found.jsonl": [
            {"qid": n, "pred_relevant_windows": [[*window(), 1 / rank] for rank in range(1, 11)]}
            for n in range(len(described))
        ],
    }
    for name, lines in files.items():
        texts = (line if isinstance(line, str) else json.dumps(line) for line in lines)
        (folder / name).write_text("\n".join(texts) + "\n")
