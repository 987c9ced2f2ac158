"""Load X-CLIP and VideoMAE through transformers. Imports torch."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import transformers

from shotseek.errors import ModelError
from shotseek.models.checkpoint import Checkpoint
from shotseek.models.graphs import output_width
from shotseek.models.huggingface import fetch, image_graph, load_weights
from shotseek.models.parts import Card, Parts


def load_video_model(checkpoint: Checkpoint) -> Parts:
    model, watch, frames = _tower(checkpoint)

    def watch_strip(values: Any) -> Any:
        return watch(values.unflatten(2, (frames, -1)).transpose(1, 2))

    # VideoMAE's processor, which both families name, is CLIP's applied to each frame.
    view, graph = image_graph(model, watch_strip, fetch(transformers.CLIPImageProcessor, checkpoint))
    graph = replace(graph, example=(np.concatenate(graph.example * frames, axis=1),))
    return Parts(Card(replace(view, height=view.height * frames), output_width(graph)), {"image": graph})


def _tower(checkpoint: Checkpoint) -> tuple[Any, Callable[[Any], Any], int]:
    """The model, its function from (clips, frames, channels, height, width) to features, and the frames."""
    config = fetch(transformers.AutoConfig, checkpoint)
    if config.model_type == "xclip":
        model = load_weights(transformers.XCLIPModel, checkpoint)
        frames = config.vision_config.num_frames
        return model, lambda values: model.get_video_features(values).pooler_output, frames
    if config.model_type != "videomae":
        raise ModelError(
            f"{checkpoint.spec} is a {config.model_type} model, and video_model must be X-CLIP or VideoMAE. "
            "Try hf:microsoft/xclip-base-patch32."
        )
    if "VideoMAEForVideoClassification" in (config.architectures or ()):
        model = load_weights(transformers.VideoMAEForVideoClassification, checkpoint)
        model.classifier = torch.nn.Identity()  # the feature is what the classifier reads
        return model, lambda values: model(values).logits, config.num_frames
    model = load_weights(transformers.VideoMAEModel, checkpoint)
    return model, lambda values: model(values).last_hidden_state.mean(1), config.num_frames
