"""Compare an encoder's precisions with float32 on photographs: cosine, and images a second.

python tools/bench_precision.py [SPEC]
"""

import argparse
import time

import numpy as np
from timing import SHARED

from shotseek.config import Settings
from shotseek.media.pictures import fit, read_image
from shotseek.models.checkpoint import full_spec, resolve
from shotseek.models.encoder import Encoder
from shotseek.records import Floats, Pixels

PHOTOGRAPHS = 40


def embed(encoder: Encoder, photographs: list[Pixels]) -> tuple[Floats, float]:
    """The vectors, and how many pictures a second the model took once it was warm."""
    pictures = [fit(photograph, encoder.card.view) for photograph in photographs]
    encoder.embed_images(pictures[:4])
    started = time.perf_counter()
    vectors = encoder.embed_images(pictures)
    return vectors, len(pictures) / (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("spec", nargs="?", default=Settings().encoders[0])
    checkpoint = resolve(full_spec(parser.parse_args().spec))
    photographs = [read_image(file) for file in sorted(SHARED.glob("data/images/*.jpg"))[:PHOTOGRAPHS]]

    reference, rate = embed(Encoder(checkpoint, Settings(precision="float32")), photographs)
    print(f"{checkpoint.spec}, {len(photographs)} photographs\nfloat32: {rate:.1f} images/s")
    for precision in ("half", "auto"):
        vectors, rate = embed(Encoder(checkpoint, Settings(precision=precision)), photographs)
        cosines = np.sum(vectors * reference, axis=-1)
        print(f"{precision}: {rate:.1f} images/s, cosine {cosines.mean():.4f}, worst {cosines.min():.4f}")


if __name__ == "__main__":
    main()
