"""On a CUDA machine, time indexing beside a GPU loader and the paper's recipe, and captions beside stock.

python tools/bench_gpu.py

The encoders are SigLIP B/16 with random weights and the footage is drawn, so only speed and agreement count.
The captioner has its real weights, which decide how long it writes. They are the one download.
"""

import argparse
import itertools
import shutil
import sys
import tempfile
from pathlib import Path

import av
import numpy as np
import peers
import torch
import transformers
from bench_captions import beside_stock
from footage import RATE, make_footage
from PIL import Image
from timing import seconds

sys.path.append(str(Path(__file__).parents[1]))

from shotseek import Library
from shotseek.config import Settings
from shotseek.machine import cores
from shotseek.media.decode import Sample, decode
from shotseek.models.checkpoint import resolve
from shotseek.models.encoder import Encoder
from shotseek.records import FrameRequest, Sampling, View
from tests.checkpoints import tiny_encoder


def random_siglip(folder: Path) -> str:
    spec = tiny_encoder(folder, "siglip")  # for its tokenizer
    transformers.SiglipModel(transformers.SiglipConfig()).save_pretrained(folder)
    transformers.SiglipImageProcessor().save_pretrained(folder)
    return spec


class Frames(torch.utils.data.Dataset):
    """PyAV decodes every frame of a file, and the stock processor prepares every n-th."""

    def __init__(self, files: list[Path], processor: object, every: int) -> None:
        self.files, self.processor, self.every = files, processor, every

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> torch.Tensor:
        with av.open(self.files[index]) as container:
            frames = enumerate(container.decode(video=0))
            pictures = [
                frame.to_ndarray(format="rgb24") for number, frame in frames if number % self.every == 0
            ]
        return self.processor(images=pictures, return_tensors="pt")["pixel_values"].half()


def gpu_loader(name: str, files: list[Path], every: int) -> None:
    model = transformers.AutoModel.from_pretrained(name, dtype=torch.float16).cuda()
    frames = Frames(files, transformers.AutoImageProcessor.from_pretrained(name), every)
    with torch.inference_mode():
        for values in torch.utils.data.DataLoader(frames, batch_size=None, num_workers=cores()):
            model.get_image_features(pixel_values=values.cuda()).pooler_output.cpu()


def caption_seconds(reel: Path, frames: int, settings: Settings) -> list[float]:
    """Ours and the stock model's, for the same `frames` different pictures."""
    request = FrameRequest(Sampling(every=5), View(1280, 720, "inside"))
    samples = (each for each in decode(reel, "whole", [request]) if isinstance(each, Sample))
    stills = {}
    for number, sample in enumerate(itertools.islice(samples, frames)):
        Image.fromarray(sample.pixels).save(still := reel.with_name(f"{number}.jpg"))
        stills[still] = str(number)
    return [time / len(stills) for _, time in beside_stock(settings, stills).values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--files", type=int, default=64)
    parser.add_argument("--seconds", type=int, default=90, help="of each file")
    parser.add_argument("--captioner", default=Settings().captioners[0], metavar="SPEC")
    parser.add_argument("--captions", type=int, default=256, help="frames to caption; 0 needs no download")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        specs = [random_siglip(work / f"model{number}") for number in range(5)]
        make_footage(work / "reel.mp4", args.seconds, seed=0, drawn=True)
        files = [Path(shutil.copy(work / "reel.mp4", work / f"{number}.mp4")) for number in range(args.files)]
        source_frames = args.files * args.seconds * RATE

        encoder = Encoder(resolve(specs[0]), Settings(device="cuda"))
        decoded = decode(files[0], "detect", [FrameRequest(Settings().sampling, encoder.card.view)])
        pictures = [each.pixels for each in decoded if isinstance(each, Sample)]
        reference = Encoder(encoder.checkpoint, Settings(device="cpu", precision="float32"))
        cosines = np.sum(encoder.embed_images(pictures) * reference.embed_images(pictures), axis=-1)
        print(
            f"{torch.cuda.get_device_name()}, {cores()} cores; worst cosine with the CPU: {cosines.min():.5f}"
        )

        Library(work / "warm").index(files[0], encoders=specs)
        one = seconds(lambda: Library(work / "one").index(files, encoders=specs[:1]))
        five = seconds(lambda: Library(work / "five").index(files, encoders=specs))
        name = encoder.checkpoint.name
        loader = seconds(lambda: gpu_loader(name, files, args.seconds * RATE // len(pictures)))
        peers.stock(name, "cuda")
        paper = seconds(lambda: peers.paper(name, str(files[0]), "cuda")) * args.files
        print(f"shotseek: {source_frames / one:,.0f} source frames/s; five encoders cost {five / one:.2f}x")
        for peer, time in ("GPU loader", loader), ("paper recipe, on one file", paper):
            print(f"{peer}: {source_frames / time:,.0f} source frames/s; we are {time / one:.1f}x as fast")

        if args.captions:
            settings = Settings(device="cuda", captioners=(args.captioner,))
            ours, stock = caption_seconds(work / "reel.mp4", args.captions, settings)
            print(f"captions: {ours:.4f} s a frame, stock {stock:.4f} s; we are {stock / ours:.1f}x as fast")


if __name__ == "__main__":
    main()
