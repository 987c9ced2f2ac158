"""Make seeded videos with questions whose answers and times are known. They are no published benchmark.

python tools/question_videos.py photographs FOLDER --seed 0 --videos 16
python tools/question_videos.py clips FOLDER --split test --seed 0 --videos 8

Both write FOLDER/videos. `photographs` adds questions.jsonl. `clips` adds questions.csv in NExT-QA's form,
and in that of QVHighlights moments.jsonl, for the clips' queries, and question_moments.jsonl.
"""

import argparse
import csv
import json
import random
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import av
from PIL import Image, ImageOps
from timing import SHARED

from shotseek.english import counted

DATA = SHARED / "data"
RATE = 3  # that of the MSR-VTT clips
PHOTOGRAPHS, PHOTOGRAPH_SIZE, YES_QUESTIONS = 10, (512, 384), 8
CLIPS, CLIP_SIZE, QUESTIONS_A_CLIP, CHOICES = 12, (298, 224), 4, 5

VAGUE = {"person", "people", "someone", "somebody", "something", "thing", "video", "clip", "scene", "one"}
UNTELLING = VAGUE | set(
    re.findall(
        r"\w+",
        """what who how when where many is are was were be been does do did has have had a an the some of
        in on at to for from with by about into and or while then that this there his her their he she they it
        s man men woman women guy guys lady girl boy other another two group shown""",
    )
)


def photograph_videos(folder: Path, seed: int, videos: int) -> None:
    """After Chun and Hsu: a photograph shows for 1 to 5 s, and half the questions name an absent object."""
    rng, labels = random.Random(seed), json.loads((DATA / "images/labels.json").read_text())
    known = {name for entry in labels.values() for name in entry["objects"]}
    questions = []
    for number, files in enumerate(_groups(sorted(labels), PHOTOGRAPHS, videos, rng)):
        video, pictures, shown = f"photographs{seed}-{number}", [], defaultdict(list)
        for file in files:
            start, seconds = len(pictures) / RATE, rng.randint(1, 5)
            picture = ImageOps.pad(Image.open(DATA / "images" / file).convert("RGB"), PHOTOGRAPH_SIZE)
            pictures += [av.VideoFrame.from_image(picture)] * (seconds * RATE)
            for name in {*labels[file]["objects"], *labels[file]["crowds"]}:
                shown[name].append([start, start + seconds])
        _encode(folder / "videos" / f"{video}.mp4", pictures, PHOTOGRAPH_SIZE)
        count = min(YES_QUESTIONS, len(shown))
        questions += [
            {
                "video": video,
                "question": f"Is there {'a pair of skis' if name == 'skis' else counted(name, 1)}?",
                "answer": "yes" if name in shown else "no",
                "windows": shown.get(name, []),
            }
            for names in (shown, known - shown.keys())
            for name in rng.sample(sorted(names), count)
        ]
    _write_lines(folder / "questions.jsonl", questions)


def joined_videos(folder: Path, split: str, seed: int, videos: int) -> None:
    """Wrong choices answer like questions on the split's other clips, and are in no caption of this one."""
    rng, ids = random.Random(seed), json.loads((DATA / "search/split.json").read_text())[split]
    queries, captions = (json.loads((DATA / f"{name}.json").read_text()) for name in ("queries", "captions"))
    asked, answers = defaultdict(list), defaultdict(list)
    for row in map(json.loads, (DATA / "qa.jsonl").read_text().splitlines()):
        if row["clip"] in ids and row["answer"] not in VAGUE:
            asked[row["clip"]].append(row)
            answers[_kind(row["question"])].append(row["answer"])
    rows, moments, question_moments = [], [], []
    for number, clips in enumerate(_groups(sorted(ids), CLIPS, videos, rng)):
        video, frames, windows = f"{split}{seed}-{number}", [], {}
        for clip in clips:
            start = len(frames) / RATE
            with av.open(DATA / "clips" / f"{clip}.mp4") as container:
                frames += container.decode(video=0)
            windows[clip] = [round(start, 3), round(len(frames) / RATE, 3)]
        _encode(folder / "videos" / f"{video}.mp4", frames, CLIP_SIZE)
        for clip in clips:
            place = {"vid": video, "duration": len(frames) / RATE, "relevant_windows": [windows[clip]]}
            moments.append({"qid": len(moments), "query": queries[clip], **place})
            elsewhere = {word for other in clips if other != clip for word in _words(captions[other])}
            named = [row for row in asked[clip] if _subjects(row["question"]) - elsewhere]
            near = {word[:4] for word in _words([*captions[clip], *(row["answer"] for row in asked[clip])])}
            for row in rng.sample(named, min(len(named), QUESTIONS_A_CLIP)):
                wrong = [answer for answer in answers[_kind(row["question"])] if answer[:4] not in near]
                others = list(dict.fromkeys(rng.sample(wrong, len(wrong))))[: CHOICES - 1]
                if len(others) < CHOICES - 1:
                    continue
                choices, qid = rng.sample([row["answer"], *others], CHOICES), len(rows)
                right = choices.index(row["answer"])
                rows.append([video, len(frames), *CLIP_SIZE, row["question"], right, qid, "DO", *choices])
                question_moments.append({"qid": qid, "query": row["question"], **place})
    with (folder / "questions.csv").open("w", newline="") as file:
        header = "video,frame_count,width,height,question,answer,qid,type,a0,a1,a2,a3,a4"
        csv.writer(file).writerows([header.split(","), *rows])
    _write_lines(folder / "moments.jsonl", moments)
    _write_lines(folder / "question_moments.jsonl", question_moments)


def _subjects(question: str) -> set[str]:
    """A question names its subject if one of these is in no caption of the video's other clips."""
    return {word for word in _words([question]) - UNTELLING if not word.endswith("ing")}


def _kind(question: str) -> str:
    return "doing" if question.endswith("doing") else question.split()[0]


def _words(sentences: Iterable[str]) -> set[str]:
    return set(re.findall("[a-z]+", " ".join(sentences).lower()))


def _groups(items: Sequence[str], size: int, count: int, rng: random.Random) -> Iterator[list[str]]:
    """No item comes again before the items have run out."""
    left: list[str] = []
    for _ in range(count):
        left = left if len(left) >= size else rng.sample(items, len(items))
        yield [left.pop() for _ in range(size)]


def _encode(path: Path, frames: Sequence[av.VideoFrame], size: tuple[int, int]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate=RATE, options={"preset": "veryfast", "crf": "18"})
        stream.width, stream.height, stream.thread_count = *size, 1
        for number, source in enumerate(frames):
            frame = source.reformat(*size, "yuv420p")
            frame.pts, frame.time_base, frame.pict_type = number, 1 / stream.codec_context.framerate, 0
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def _write_lines(path: Path, records: Iterable[Any]) -> None:
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kind", choices=["photographs", "clips"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--split", choices=["train", "test"], default="test", help="of the clips")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--videos", type=int, default=8)
    options = parser.parse_args()
    if options.kind == "photographs":
        photograph_videos(options.folder, options.seed, options.videos)
    else:
        joined_videos(options.folder, options.split, options.seed, options.videos)


if __name__ == "__main__":
    main()
