"""The indexers that shotseek is timed against, each run as a whole command.

python tools/peers.py paper|pixeltable MODEL VIDEO [FRAMES_A_SECOND]
"""

import os
import sys
import tempfile
from functools import cache

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import numpy as np
import torch
from transformers import AutoImageProcessor, AutoModel

BATCH = 32


@cache
def stock(name: str, device: str = "cpu"):
    return AutoImageProcessor.from_pretrained(name), AutoModel.from_pretrained(name).to(device).eval()


def embed(name: str, pictures: list, device: str = "cpu") -> np.ndarray:
    processor, model = stock(name, device)
    with torch.inference_mode():
        inputs = processor(images=pictures, return_tensors="pt").to(device)
        return model.get_image_features(**inputs).pooler_output.cpu().numpy()


def paper(name: str, video: str, device: str = "cpu") -> int:
    """OpenCV reads every frame, and every 10th goes through the stock float32 model."""
    import cv2

    capture, batch, vectors, number = cv2.VideoCapture(video), [], [], 0
    while (frame := capture.read()[1]) is not None:
        if number % 10 == 0:
            batch.append(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB))
        if len(batch) == BATCH:
            vectors += list(embed(name, batch, device))
            batch = []
        number += 1
    return len(vectors) + (len(embed(name, batch, device)) if batch else 0)


def pixeltable(name: str, video: str, rate: str) -> int:
    """Its frame iterator and embedding index, with the same checkpoint as a user function."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        os.environ.update(PIXELTABLE_HOME=home, PEER_MODEL=name)
        import pixeltable as pxt
        from pixeltable.env import Env
        from pixeltable.functions.video import frame_iterator
        from pixeltable_udf import embed_frames

        try:
            videos = pxt.create_table("videos", {"video": pxt.Video})
            frames = pxt.create_view("frames", videos, iterator=frame_iterator(videos.video, fps=float(rate)))
            frames.add_embedding_index("frame", image_embed=embed_frames)
            videos.insert([{"video": video}])
            return frames.count()
        finally:
            os.kill(Env.get()._db_server.get_pid(), 2)  # it would leave Postgres running


if __name__ == "__main__":
    print({"paper": paper, "pixeltable": pixeltable}[sys.argv[1]](*sys.argv[2:]))
