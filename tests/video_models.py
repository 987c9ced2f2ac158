"""Tiny video models of the real architectures, with random weights."""

import torch
import transformers as hf

from tests.checkpoints import _LAYERS, _SQUARE, _VISION, DIMENSIONS, _save

FRAMES = 4
FAMILIES = ("xclip", "videomae", "videomae_classifier")


def tiny_video_model(folder, family="xclip", seed=0):
    """Write a model of one of `FAMILIES` to `folder`, and return its spec."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        if family == "xclip":
            across = {f"mit_{name}": size for name, size in _LAYERS.items()}
            vision = {**_VISION, **across, "num_frames": FRAMES}
            text = {**_LAYERS, "vocab_size": 8}
            model = hf.XCLIPModel(
                hf.XCLIPConfig(text_config=text, vision_config=vision, projection_dim=DIMENSIONS)
            )
        else:
            is_classifier = family == "videomae_classifier"
            kind = hf.VideoMAEForVideoClassification if is_classifier else hf.VideoMAEModel
            model = kind(hf.VideoMAEConfig(**_VISION, num_frames=FRAMES, use_mean_pooling=is_classifier))
        return _save(folder, model, hf.VideoMAEImageProcessor(size={"shortest_edge": 64}, crop_size=_SQUARE))
