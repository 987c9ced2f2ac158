"""Pixeltable wants user functions in a module of their own."""

import os

import PIL.Image
import pixeltable as pxt
from peers import BATCH, embed
from pixeltable.func import Batch


@pxt.udf(batch_size=BATCH)
def embed_frames(frames: Batch[PIL.Image.Image]) -> Batch[pxt.Array[(768,), pxt.Float]]:
    return list(embed(os.environ["PEER_MODEL"], frames))
