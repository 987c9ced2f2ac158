"""How a captioner is prompted and searched. A trained one carries its own style in its config.json."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

_KEY = "caption_style"


@dataclass(frozen=True)
class Style:
    instruction: str
    beams: int
    max_tokens: int
    opening: str = ""  # with which the reply is begun for the model
    first_word: str = ""  # of every caption, after the opening; one token

    def of(self, config: Any) -> Self:
        """The style of a model with this config, where `self` is that of its family."""
        return replace(self, **getattr(config, _KEY, {}))

    def keep_in(self, config: Any) -> None:
        setattr(config, _KEY, asdict(self))
