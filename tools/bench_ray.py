"""Time `index` with and without `--ray local` on the same footage, and compare the two libraries.

python tools/bench_ray.py
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from footage import make_footage
from timing import SHOTSEEK, command

sys.path.append(str(Path(__file__).parents[1]))

from tests.helpers import contents


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("footage", type=Path, nargs="?", help="default: an hour of 360p in twelve files")
    footage = parser.parse_args().footage
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        if footage is None:
            footage = work / "footage"
            make_footage(footage / "0.mp4", 300, seed=1, size=(640, 360))
            for number in range(1, 12):
                shutil.copy(footage / "0.mp4", footage / f"{number}.mp4")
        make_footage(work / "short.mp4", 1, seed=0, size=(320, 180), drawn=True)
        command(*SHOTSEEK, "index", work / "short.mp4", "-l", work / "warm")  # converts the model, once
        here = command(*SHOTSEEK, "index", footage, "-l", work / "here")
        on_ray = command(*SHOTSEEK, "index", footage, "-l", work / "ray", "--ray", "local")
        is_same = contents(work / "here") == contents(work / "ray")
        size = sum(file.stat().st_size for file in (work / "here").rglob("*") if file.is_file())
    for name, timed in ("here", here), ("--ray local", on_ray):
        print(f"{name}: {timed.seconds:.1f} s, {timed.peak_gb:.2f} GB")
    print(f"Ray costs {on_ray.seconds / here.seconds - 1:+.1%}. The library takes {size / 1e6:.1f} MB.")
    print(f"Shots, ids, thumbnails and vectors are {'the same' if is_same else 'DIFFERENT'}.")


if __name__ == "__main__":
    main()
