"""Time search at V3C's size beside FAISS flat, and a cold search beside a transformers script.

    python tools/bench_search.py query      one query, one encoder, two frames a shot
    python tools/bench_search.py ensemble   30 topics, five imported encoders
    python tools/bench_search.py cold

The first two need about 20 GB of disk under --work, where a second run finds what the first one built.
"""

import argparse
import os
import shutil
import statistics
import tempfile
from functools import partial
from pathlib import Path

for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # where set, they would slow FAISS
    os.environ.pop(variable, None)

import collection
import faiss
import numpy as np
from timing import SHARED, SHOTSEEK, command, seconds

import shotseek
from shotseek.config import Settings
from shotseek.models.checkpoint import resolve
from shotseek.models.encoder import Encoder
from shotseek.runs.topics import read_topics

SPEC = Settings().encoders[0]
DEPTH = 1000

STOCK_QUERY = """
import sys, torch, transformers
transformers.logging.set_verbosity_error()
tokenizer = transformers.AutoTokenizer.from_pretrained(sys.argv[1], local_files_only=True)
model = transformers.AutoModel.from_pretrained(sys.argv[1], local_files_only=True)
with torch.inference_mode():
    model.get_text_features(**tokenizer(["a dog"], padding="max_length", max_length=64, return_tensors="pt"))
"""


def build(args: argparse.Namespace, frames: int, encoders: int) -> shotseek.Library:
    library = shotseek.Library(args.work / f"{args.shots}x{frames}x{encoders}")
    for encoder in range(0 if library.folder.exists() else encoders):
        real = collection.real_vectors(args.real)
        folder = collection.write_bigfile(args.work / f"encoder{encoder}", real, args.shots, frames, encoder)
        size = (folder / "feature.bin").stat().st_size / 1e9
        timed = command(*SHOTSEEK, "import", folder, "--encoder", SPEC, "-l", library.folder)
        print(f"import of {size:.1f} GB: {timed.seconds:.0f} s, peak {timed.peak_gb:.2f} GB", flush=True)
        shutil.rmtree(folder)
    return library


def flat_index(args: argparse.Namespace, frames: int, encoder: int = 0) -> tuple[faiss.Index, np.ndarray]:
    """FAISS flat, and a view of its vectors as (shots, frames, dimensions)."""
    real = collection.real_vectors(args.real)
    index = faiss.IndexFlatIP(real.shape[1])
    index.codes.resize(args.shots * frames * index.d * 4)  # `add` would need twice the memory
    index.ntotal = args.shots * frames
    vectors = faiss.rev_swig_ptr(index.get_xb(), index.ntotal * index.d).reshape(args.shots, frames, -1)
    for number, video in enumerate(collection.videos(real, args.shots, frames, encoder)):
        vectors[number * collection.SHOTS_A_VIDEO :][: len(video)] = video
    return index, vectors


def topics_and_vectors() -> tuple[dict[str, str], np.ndarray, float]:
    """TRECVID's 2022 topics, their vectors, and the seconds that embedding one takes."""
    topics = read_topics(SHARED / "trec/data/avs/topics/tv22.avs.txt")
    encoder = Encoder(resolve(SPEC), Settings())
    vectors = encoder.embed_texts(list(topics.values()))
    return topics, vectors, seconds(lambda: encoder.embed_texts(list(topics.values()))) / len(topics)


def with_vectors(topics: dict[str, str], vectors: np.ndarray) -> None:
    """FAISS is given vectors, so from here on we are too."""
    known = dict(zip(topics.values(), vectors, strict=True))
    Encoder.embed_texts = lambda _, texts: np.stack([known[text] for text in texts])


def query(args: argparse.Namespace) -> None:
    library = build(args, frames=2, encoders=1)
    topics, vectors, embedding = topics_and_vectors()
    index, frames = flat_index(args, frames=2)
    found = library.run(topics).topics  # also warms the page cache
    from_text = statistics.median(seconds(partial(library.search, text)) for text in topics.values())
    with_vectors(topics, vectors)
    pairs = [
        (seconds(partial(library.run, {topic: text})), seconds(partial(index.search, vector[None], DEPTH)))
        for (topic, text), vector in zip(topics.items(), vectors, strict=True)
    ]
    ours, flat = np.median(pairs, axis=0)
    print(
        f"top {DEPTH:,} for a vector: {ours * 1e3:.0f} ms; FAISS flat {flat * 1e3:.0f} ms; {flat / ours:.1f}x"
    )
    print(f"adding {embedding * 1e3:.0f} ms for text to each: {(flat + embedding) / (ours + embedding):.1f}x")
    print(f"Library.search, from text to ten hits: {from_text * 1e3:.0f} ms")

    # Query-weighted pooling of two float32 frames, written out.
    between = np.einsum("sd,sd->s", frames[:, 0], frames[:, 1])
    cosines = (vectors @ frames.reshape(-1, index.d).T).reshape(len(vectors), -1, 2)
    kept = []
    for topic, (first, second) in zip(topics, cosines.transpose(0, 2, 1), strict=True):
        weight = np.exp((second - first) / 0.05)
        exact = (first + weight * second) / np.sqrt(1 + weight**2 + 2 * weight * between)
        best = map(collection.shot_id, np.argpartition(-exact, DEPTH)[:DEPTH])
        kept.append(len(set(best) & set(found[topic].ids)) / DEPTH)
    print(f"of the exact top {DEPTH:,}: mean {np.mean(kept):.3%}, worst {min(kept):.1%}")


def ensemble(args: argparse.Namespace) -> None:
    library = build(args, frames=1, encoders=5)
    topics, vectors, embedding = topics_and_vectors()
    with_vectors(topics, vectors)
    weights = {f"encoder{number}": weight for number, weight in enumerate((1, 0.8, 0.6, 0.5, 0.3))}
    library.run(topics, weights=weights)
    ours = statistics.median(seconds(lambda: library.run(topics, weights=weights)) for _ in range(3))
    flat = 0.0
    for encoder in range(5):
        index = flat_index(args, frames=1, encoder=encoder)[0]
        flat += min(seconds(partial(index.search, vectors, DEPTH)) for _ in range(2))
        del index
    print(f"30 topics, fused: {ours:.2f} s; FAISS flat, not fused: {flat:.2f} s; {flat / ours:.1f}x")
    print(f"embedding the topics would add {5 * len(topics) * embedding:.1f} s to each side")


def cold(args: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as library:
        shotseek.Library(library).index(SHARED / "data" / "formats")
        commands = {
            "shotseek search": (*SHOTSEEK, "search", "a dog", "-l", library),
            "transformers": (SHOTSEEK[0], "-c", STOCK_QUERY, SPEC.removeprefix("hf:")),
            "shotseek --help": (*SHOTSEEK, "--help"),
        }
        times = {name: min(command(*words).seconds for _ in range(3)) for name, words in commands.items()}
    print(", ".join(f"{name} {time:.2f} s" for name, time in times.items()))
    print(f"a cold search takes {times['shotseek search'] / times['transformers']:.0%} of the script's time")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("benchmark", choices=["query", "ensemble", "cold"])
    parser.add_argument("--shots", type=int, default=1_425_451)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "shotseek-bench")
    parser.add_argument("--real", type=Path, metavar="LIBRARY", help="whose vectors are mixed")
    arguments = parser.parse_args()
    globals()[arguments.benchmark](arguments)
