"""Make footage for speed benchmarks: H.264 with B-frames at 30 fps, with real cuts and motion.

python tools/footage.py ten_minutes.mp4 --seconds 600
"""

import argparse
import itertools
import random
import tempfile
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
RATE = 30
REEL_SECONDS = 120  # encoding is slow, so longer footage repeats a reel of this length
PIECE_SECONDS = 12  # the most that one source gives, so that a reel holds many
BITS_PER_PIXEL = 0.09  # 2.5 Mbit/s at 720p, as video sites use


def make_footage(
    path: Path, seconds: float, *, seed: int, size: tuple[int, int] = (1280, 720), drawn: bool = False
) -> None:
    """Write `seconds` of joined and scaled clips, or of `drawn` scenes, to `path`."""
    source = _drawn_frames(seed) if drawn else _source_frames(seed)
    frames = round(seconds * RATE)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        reel = Path(folder) / "reel.mp4"
        _encode(reel, itertools.islice(source, min(frames, REEL_SECONDS * RATE)), size)
        _repeat(reel, path, frames)


def _source_frames(seed: int) -> Iterator[av.VideoFrame]:
    """Yield each frame once, whatever its rate: repeated frames would be unrealistically cheap to decode."""
    sources = sorted([*DATA.glob("clips/msvd_*.mp4"), *DATA.glob("shots/*.mp4")])
    if not sources:
        raise FileNotFoundError(f"No clips in {DATA}")
    random.Random(seed).shuffle(sources)
    for source in sources:
        with av.open(source) as container:
            yield from itertools.islice(container.decode(video=0), PIECE_SECONDS * RATE)


def _drawn_frames(seed: int) -> Iterator[av.VideoFrame]:
    """Shots of 1 to 6 seconds, each a pan over a textured scene behind things that move on their own."""
    rng = np.random.default_rng(seed)

    def texture(width: int, height: int) -> np.ndarray:
        layers = [
            np.asarray(
                Image.fromarray(
                    rng.integers(0, 256, (height // cell + 1, width // cell + 1, 3), np.uint8)
                ).resize((width, height), Image.Resampling.BICUBIC)
            )
            * share
            for cell, share in ((96, 0.7), (16, 0.2), (3, 0.1))
        ]
        return sum(layers).astype(np.uint8)

    while True:
        scene, things = texture(860, 480), [texture(*rng.integers(40, 120, 2)) for _ in range(6)]
        paths = rng.uniform(0, 1, (7, 2, 2))
        for progress in np.linspace(0, 1, rng.integers(RATE, 6 * RATE)):
            (x, y), *places = paths[:, 0] * (1 - progress) + paths[:, 1] * progress
            picture = scene[int(y * 190) :, int(x * 350) :][:288, :512].copy()
            for thing, (x, y) in zip(things, places, strict=True):
                picture[int(y * 168) :, int(x * 392) :][: len(thing), : thing.shape[1]] = thing
            yield av.VideoFrame.from_ndarray(picture, "rgb24")


def _encode(path: Path, frames: Iterator[av.VideoFrame], size: tuple[int, int]) -> None:
    scaler = av.video.reformatter.VideoReformatter()
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate=RATE, options={"preset": "veryfast"})
        stream.width, stream.height = size
        stream.bit_rate = round(size[0] * size[1] * RATE * BITS_PER_PIXEL)
        stream.thread_type = "FRAME"  # PyAV's default would cut each frame into slices
        for number, source in enumerate(frames):
            frame = scaler.reformat(source, *size, "yuv420p", interpolation="BICUBIC")
            frame.pts, frame.time_base = number, Fraction(1, RATE)
            frame.pict_type = 0  # or the encoder would copy the source's frame types
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def _repeat(reel: Path, path: Path, frames: int) -> None:
    with av.open(reel) as source, av.open(path, "w") as container:
        video = source.streams.video[0]
        stream = container.add_stream_from_template(video)
        for done in range(0, frames, video.frames):
            source.seek(0)
            offset = round(Fraction(done, RATE) / video.time_base)
            for packet in itertools.islice(source.demux(video), min(video.frames, frames - done)):
                packet.pts += offset
                packet.dts += offset
                packet.stream = stream
                container.mux(packet)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", type=Path)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--size", type=int, nargs=2, default=(1280, 720), metavar=("WIDTH", "HEIGHT"))
    args = parser.parse_args()
    make_footage(args.path, args.seconds, seed=args.seed, size=tuple(args.size))


if __name__ == "__main__":
    main()
