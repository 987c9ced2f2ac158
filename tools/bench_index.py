"""Time `shotseek index` beside the paper's recipe, Pixeltable, and its own ceiling.

    python tools/footage.py ten_minutes.mp4
    python tools/bench_index.py ten_minutes.mp4 --paper --pixeltable PYTHON --longer hundred_minutes.mp4

PYTHON is the interpreter of an environment with Pixeltable, torch and transformers.
"""

import argparse
import json
import tempfile
from pathlib import Path

from timing import SHOTSEEK, Timed, command, seconds

from shotseek.config import Settings
from shotseek.machine import cores
from shotseek.media.decode import Sample, decode
from shotseek.models.checkpoint import resolve
from shotseek.models.encoder import Encoder
from shotseek.records import FrameRequest

PEERS = Path(__file__).with_name("peers.py")


def index(video: Path) -> tuple[Timed, dict]:
    with tempfile.TemporaryDirectory() as library:
        timed = command(*SHOTSEEK, "index", video, "-l", library, "--json")
    report = json.loads(timed.stdout)
    print(
        f"shotseek, {report['duration'] / 60:.0f} minutes: {timed.seconds:.1f} s, "
        f"{report['frames']} frames, peak {timed.peak_gb:.2f} GB",
        flush=True,
    )
    return timed, report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("video", type=Path)
    parser.add_argument("--paper", action="store_true")
    parser.add_argument("--pixeltable", metavar="PYTHON")
    parser.add_argument("--longer", type=Path, metavar="VIDEO", help="to compare peak memory")
    args = parser.parse_args()

    settings = Settings()
    encoder = Encoder(resolve(settings.encoders[0]), settings)
    encoder.network("image")  # warms the model cache
    ours, report = index(args.video)

    decoded: list = []
    request = FrameRequest(settings.sampling, encoder.card.view)
    decoding = seconds(lambda: decoded.extend(decode(args.video, "detect", [request], threads=3 * cores())))
    model = seconds(
        lambda: encoder.embed_images([each.pixels for each in decoded if isinstance(each, Sample)])
    )
    share = (decoding + model) / ours.seconds
    print(f"ceiling: decode {decoding:.1f} s + model {model:.1f} s; we reach {share:.0%}")

    name, rate = encoder.checkpoint.name, report["frames"] / report["duration"]
    peers = {
        "Pixeltable": args.pixeltable and (args.pixeltable, PEERS, "pixeltable", name, args.video, rate),
        "paper recipe": args.paper and (SHOTSEEK[0], PEERS, "paper", name, args.video),
    }
    for peer, words in peers.items():
        if words:
            timed = command(*words)
            print(
                f"{peer}: {timed.seconds:.1f} s, {timed.stdout.split()[-1]} frames, "
                f"peak {timed.peak_gb:.2f} GB; we are {timed.seconds / ours.seconds:.1f}x as fast",
                flush=True,
            )
    if args.longer:
        index(args.longer)


if __name__ == "__main__":
    main()
