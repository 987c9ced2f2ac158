"""What a loader hands to a runtime."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, Self

from numpy.typing import NDArray

from shotseek.records import View

Network = Callable[..., list[NDArray[Any]]]
"""Batched arrays in, batched float32 arrays out. Any thread may call it."""


@dataclass(frozen=True)
class Card:
    """What must be known of a model to feed it, small enough to read without loading the model."""

    view: View
    dimensions: int = 0
    reads_text: bool = False
    labels: tuple[str, ...] = ()

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        return cls(**fields | {"view": View(**fields["view"]), "labels": tuple(fields["labels"])})


@dataclass(frozen=True)
class Graph:
    """A float32 torch module that includes its normalisation and returns a tuple of tensors."""

    module: Any
    example: tuple[NDArray[Any], ...]  # a batch of one
    shapes: tuple[tuple[int, ...], ...] = ()  # of the inputs, with -1 where a length varies


@dataclass(frozen=True)
class Parts:
    """A model as loaded by its own library. Its graphs are named `image`, `text` or `objects`."""

    card: Card
    graphs: dict[str, Graph]
    tokenizer_json: str | None = None
