"""Time object indexing beside the stock detector, and count how many of its sure detections we keep.

python tools/footage.py short.mp4 --seconds 200
python tools/bench_objects.py short.mp4
"""

import argparse
import tempfile
import time
from pathlib import Path

import av
import numpy as np
import torch
from timing import seconds
from transformers import AutoImageProcessor, AutoModelForObjectDetection

from shotseek import Library
from shotseek.config import Settings
from shotseek.media.decode import Sample, decode
from shotseek.media.master import Boundaries
from shotseek.models.checkpoint import Checkpoint, resolve
from shotseek.models.detector import Detector
from shotseek.models.huggingface import fetch
from shotseek.records import Floats, FrameRequest, Rows, Sampling, View
from shotseek.store.snapshot import read_snapshot

CONFIDENT = 0.9
MIN_OVERLAP = 0.5


def full_frames(video: Path, library: Library, settings: Settings) -> list[Sample]:
    """The frames that the object pass sees, at the video's own size."""
    with av.open(video) as container:
        view = View(container.streams.video[0].width, container.streams.video[0].height)
    shots = Boundaries.from_seconds([(shot.start, shot.end) for shot in library.shots()])
    decoded = decode(video, shots, [FrameRequest(Sampling(settings.object_seconds), view)], thumbnails=False)
    return [each for each in decoded if isinstance(each, Sample)]


@torch.inference_mode()
def stock(checkpoint: Checkpoint, frames: list[Sample]) -> tuple[list[dict], float]:
    """Its confident detections, and its seconds for one frame a call, without loading or decoding."""
    processor, model = fetch(AutoImageProcessor, checkpoint), fetch(AutoModelForObjectDetection, checkpoint)
    started, found = time.perf_counter(), []
    for frame in frames:
        output = model(**processor(frame.pixels, return_tensors="pt"))
        found += processor.post_process_object_detection(output, CONFIDENT)
    return found, time.perf_counter() - started


def overlaps(box: Floats, boxes: Floats) -> Floats:
    """Intersection over union."""
    shared = (np.minimum(box[2:], boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2])).clip(0).prod(axis=1)
    return shared / ((box[2:] - box[:2]).prod() + (boxes[:, 2:] - boxes[:, :2]).prod(axis=1) - shared)


def count_kept(theirs: dict, ours: Rows, frame: Sample) -> int:
    """Each of our detections may stand for only one of theirs."""
    unused = np.isclose(ours["time"], frame.time)
    kept = 0
    for label, box in zip(theirs["labels"].numpy(), theirs["boxes"].clip(0, 1).numpy(), strict=True):
        fits = overlaps(box, ours["box"]) * (unused & (ours["label"] == label))
        if fits.max() >= MIN_OVERLAP:
            unused[fits.argmax()] = False
            kept += 1
    return kept


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("video", type=Path)
    video, settings = parser.parse_args().video, Settings()
    checkpoint = resolve(settings.detector)
    Detector(checkpoint, settings).network("objects")  # warms the model cache

    with tempfile.TemporaryDirectory() as folder:
        library = Library(folder)
        (file,) = library.index(video).files
        our_seconds = seconds(lambda: library.index(video, passes=["objects"]))
        snapshot, frames = read_snapshot(library.folder), full_frames(video, library, settings)
        rows = {name: np.array(column) for name, column in snapshot.rows("objects", file.video_id).items()}
    same_times = np.isclose(rows["time"][:, None], [frame.time for frame in frames]).any(axis=1).all()
    if not same_times or snapshot.finished["objects"][file.video_id].frames != len(frames):
        raise SystemExit("The object pass saw other frames than the stock model would.")

    found, stock_seconds = stock(checkpoint, frames)
    kept = sum(count_kept(theirs, rows, frame) for theirs, frame in zip(found, frames, strict=True))
    confident = sum(len(theirs["labels"]) for theirs in found)
    print(f"{len(frames)} frames: shotseek {our_seconds:.1f} s, stock model {stock_seconds:.1f} s")
    print(f"we are {stock_seconds / our_seconds:.1f}x as fast")
    print(f"we keep {kept} of its {confident} confident detections, {kept / confident:.1%}")


if __name__ == "__main__":
    main()
