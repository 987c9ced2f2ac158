"""What a user asks for."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shotseek.errors import UsageError
from shotseek.records import Floats, Pixels

MAX_QUERY_CHARACTERS = 10_000
MAX_PARTS = 1000


@dataclass(frozen=True)
class Example:
    """A shot or a span of the library."""

    name: str
    vector: Callable[[str], Floats | None]
    """Its unit vector for the encoder of some name, or None where that has not seen it."""


@dataclass(frozen=True)
class Query:
    """Words, a picture and examples to find, words to `avoid`, and shots that were marked `good` or `bad`."""

    text: str = ""
    image: Pixels | None = None
    like: tuple[Example, ...] = ()
    avoid: tuple[str, ...] = ()
    good: tuple[Example, ...] = ()
    bad: tuple[Example, ...] = ()

    def __post_init__(self) -> None:
        if max(map(len, (self.like, self.avoid, self.good, self.bad))) > MAX_PARTS:
            raise UsageError(f"A query may have {MAX_PARTS:,} examples, marks or things to avoid.")
        for text in self.text, *self.avoid:
            if not isinstance(text, str):
                raise UsageError(f"A query must be text, not {text!r}.")
            if len(text) > MAX_QUERY_CHARACTERS:
                raise UsageError(f"A query may have {MAX_QUERY_CHARACTERS:,} characters, not {len(text):,}.")
        image = self.image
        if image is not None and (image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3):
            raise UsageError(
                f"An image must be uint8 of (height, width, 3), not {image.dtype} of {image.shape}."
            )
        if not self.text.strip() and not self.is_visual:
            raise UsageError("Give something to search for: words, an image, or a shot to go by.")

    @property
    def is_visual(self) -> bool:
        """Whether an encoder that reads no text can answer."""
        return self.image is not None or bool(self.like or self.good)
