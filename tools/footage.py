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

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
RATE = 30
REEL_SECONDS = 120  # encoding is slow, so longer footage repeats a reel of this length
PIECE_SECONDS = 12  # the most that one source gives, so that a reel holds many
BITS_PER_PIXEL = 0.09  # 2.5 Mbit/s at 720p, as video sites use


def make_footage(path: Path, seconds: float, *, seed: int, size: tuple[int, int] = (1280, 720)) -> None:
    """Write `seconds` of joined and scaled clips to `path`. The seed picks the clips and their order."""
    frames = round(seconds * RATE)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        reel = Path(folder) / "reel.mp4"
        _encode(reel, itertools.islice(_source_frames(seed), min(frames, REEL_SECONDS * RATE)), size)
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
