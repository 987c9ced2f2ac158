"""Load any transformers audio classifier as a sound tagger. Imports torch."""

from typing import Any

import numpy as np
import transformers

from shotseek.errors import ModelError
from shotseek.models.checkpoint import Checkpoint
from shotseek.models.graphs import token_graph
from shotseek.models.huggingface import fetch, load_weights
from shotseek.models.parts import Card, Parts
from shotseek.models.tagger import CLIP_SECONDS, Ear, padded
from shotseek.records import Floats, View

_AUDIOSET_LABELS = 527


def load_ear(checkpoint: Checkpoint) -> Ear:
    config = fetch(transformers.AutoConfig, checkpoint)
    if type(config) not in transformers.MODEL_FOR_AUDIO_CLASSIFICATION_MAPPING:
        raise ModelError(f"{checkpoint.spec} is a {config.model_type} model, which does not classify sound.")
    extractor = fetch(transformers.AutoFeatureExtractor, checkpoint)
    rate = extractor.sampling_rate

    def extract(clip: Floats) -> Floats:
        features = extractor(clip, sampling_rate=rate, return_tensors="np")
        return np.asarray(features[extractor.model_input_names[0]][0], np.float32)

    # AST and Whisper pad in their own way, which is the one they were trained with.
    pads = len({extract(np.zeros(seconds * rate, np.float32)).shape for seconds in (1, CLIP_SECONDS)}) == 1
    # AST's AudioSet checkpoints score each label alone, but do not say so.
    independent = config.problem_type == "multi_label_classification" or config.num_labels == _AUDIOSET_LABELS
    labels = tuple(config.id2label[index] for index in range(config.num_labels))
    return Ear(rate, labels, not independent, extract if pads else lambda clip: extract(padded(clip, rate)))


def load_parts(checkpoint: Checkpoint, ear: Ear) -> Parts:
    model = load_weights(transformers.AutoModelForAudioClassification, checkpoint)

    def score(features: Any) -> Any:
        logits = model(features.to(model.dtype)).logits.float()
        return logits.softmax(-1) if ear.exclusive else logits.sigmoid()

    example: Any = ear.prepare(np.zeros(ear.rate, np.float32))[None]
    return Parts(Card(View(0, 0), labels=ear.labels), {"sounds": token_graph(model, score, (example,))})
