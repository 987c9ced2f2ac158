"""Put what passes say about a video into the text index, with a vector for each sentence."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shotseek.models.text_embedder import TextEmbedder
from shotseek.records import Output, PassInfo, text_name
from shotseek.store.vectors import vector_columns


def describe_text(name: str, embedder: TextEmbedder) -> PassInfo:
    checkpoint = embedder.checkpoint
    return PassInfo(text_name(name), "text", checkpoint.spec, checkpoint.revision, embedder.card.to_json())


def with_text(outputs: Mapping[str, Output], embedders: Mapping[str, TextEmbedder]) -> dict[str, Output]:
    """Move the evidence of each pass that has an embedder to an output of its own, beside its vectors."""
    result = {name: replace(output, evidence=()) for name, output in outputs.items()}
    for name in outputs.keys() & embedders.keys():
        evidence = outputs[name].evidence
        rows: dict[str, NDArray[Any]] = {}
        if evidence:
            rows = {
                key: np.array([getattr(item, key) for item in evidence], np.float64)
                for key in ("time", "start", "end")
            }
            rows["shot"] = shots = np.array([item.shot for item in evidence], np.int32)
            rows |= vector_columns(embedders[name].embed_texts([item.text for item in evidence]), shots)
        result[text_name(name)] = Output(outputs[name].stamp, len(evidence), rows, evidence)
    return result
