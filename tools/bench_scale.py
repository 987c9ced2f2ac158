"""Search one and ten million frames of 256 dimensions, exactly and through the FAISS shortlist.

It needs 11 GB of disk under --work, where a second run finds what the first one built.
"""

import argparse
import itertools
import json
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

import collection
import numpy as np
from timing import SHARED, command, seconds

import shotseek
from shotseek.config import Settings
from shotseek.models.checkpoint import resolve
from shotseek.models.encoder import Encoder
from shotseek.models.parts import Card
from shotseek.records import Output, PassInfo, View, unit
from shotseek.runs.topics import read_topics
from shotseek.store.catalogue import Video
from shotseek.store.vectors import vector_columns
from shotseek.store.writer import Update, open_writer

TOPICS = read_topics(SHARED / "trec/data/avs/topics/tv22.avs.txt")
# A random projection keeps the gap between words and pictures, which is what makes an index miss.
PROJECTION = np.linalg.qr(np.random.default_rng(0).normal(size=(768, 256)))[0].astype(np.float32)
embed_texts = Encoder.embed_texts
Encoder.embed_texts = lambda encoder, texts: unit(embed_texts(encoder, texts) @ PROJECTION)


def build(folder: Path, frames: int, real: Path | None) -> None:
    checkpoint = resolve(Settings().encoders[0])
    card = Card(View(224, 224), 256, reads_text=True).to_json()
    looks = unit(collection.real_vectors(real) @ PROJECTION)
    updates = itertools.starmap(_update, enumerate(collection.videos(looks, frames // 2, 2)))
    with open_writer(folder) as writer:
        writer.remember({}, [PassInfo("e", "vectors", checkpoint.spec, checkpoint.revision, card)])
        while batch := list(itertools.islice(updates, 1200)):
            writer.commit(batch)


def _update(number: int, vectors: np.ndarray) -> Update:
    shots = np.arange(len(vectors), dtype=np.int32).repeat(2)
    times = dict.fromkeys(("time", "start", "end"), np.full(len(shots), np.nan))
    rows = {"shot": shots, **times, **vector_columns(vectors.reshape(len(shots), -1), shots)}
    video = Video(f"{number:06}", "", has_file=False, status="ok", shots=np.full((len(vectors), 2), np.nan))
    return Update(video, {"e": Output("", len(shots), rows)})


def search(folder: Path, exact: bool, vectors: Path) -> None:
    """Print the median time for a topic's 1,000 hits, and the hits. No model is loaded."""
    known = dict(zip(TOPICS.values(), np.load(vectors), strict=True))
    Encoder.embed_texts = lambda _, texts: np.stack([known[text] for text in texts])
    library = shotseek.Library(folder, exact=exact)
    hits = [library.run({topic: text}).topics[topic].ids for topic, text in TOPICS.items()]
    times = [seconds(partial(library.run, {topic: text})) for topic, text in TOPICS.items()]
    print(json.dumps([statistics.median(times), hits]))


def main(args: argparse.Namespace) -> None:
    folders = {frames: args.work / f"{frames}x256" for frames in args.frames}
    for frames, folder in folders.items():
        if not folder.exists():
            build(folder, frames, args.real)
        print(f"{frames:,} frames:", *shotseek.Library(folder).shortlist(), flush=True)
    vectors = args.work / "topics.npy"
    np.save(vectors, Encoder(resolve(Settings().encoders[0]), Settings()).embed_texts(list(TOPICS.values())))
    for frames, folder in folders.items() if not args.only_build else ():
        runs = [
            command(sys.executable, __file__, "--search", folder, way, vectors) for way in ("exact", "faiss")
        ]
        (slow, truths), (fast, found) = (json.loads(run.stdout) for run in runs)
        kept = [np.isin(truth, hits).mean() for truth, hits in zip(truths, found, strict=True)]
        print(
            f"{frames:,} frames: exact {slow * 1e3:.1f} ms, {runs[0].peak_gb:.2f} GB; "
            f"FAISS {fast * 1e3:.1f} ms, {runs[1].peak_gb:.2f} GB; {slow / fast:.1f}x; "
            f"of the exact top 1,000: mean {np.mean(kept):.1%}, worst {min(kept):.1%}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "shotseek-bench")
    parser.add_argument("--real", type=Path, metavar="LIBRARY", help="whose vectors are mixed")
    parser.add_argument("--only-build", action="store_true")
    parser.add_argument("--search", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.search:
        search(Path(arguments.search[0]), arguments.search[1] == "exact", Path(arguments.search[2]))
    else:
        main(arguments)
