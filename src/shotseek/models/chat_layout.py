"""Lay out a prompt and its possible replies as one row of tokens, by a model's own chat template.

The replies branch from the prompt: a mask shows each of them the prompt and itself alone. So the pictures and
the question are read once, however many replies are scored. Needs neither torch nor transformers.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import tokenizers
from numpy.typing import NDArray

from shotseek.errors import UsageError
from shotseek.records import Floats

PICTURE = -1  # in place of a token id, where a picture's features go


class Inputs(NamedTuple):
    """What the language part takes for n tokens that follow p already read."""

    ids: NDArray[np.int64]  # (n)
    features: Floats  # (n, width), zero for words
    positions: NDArray[np.int64]  # (n)
    visible: NDArray[np.bool_]  # (n, p + n)
    rows: NDArray[np.int64]  # the tokens after which the next one's probabilities are wanted


class Packed(NamedTuple):
    """The reply `owners[i]` needs the token `targets[i]` after `inputs.rows[i]`."""

    inputs: Inputs
    targets: NDArray[np.int64]
    owners: NDArray[np.int64]


@dataclass(frozen=True)
class Layout:
    """The token ids that a chat template puts around pictures and text, and the model's sizes."""

    tokenizer_json: str
    before_text: list[int]  # where there are no pictures
    before_pictures: list[int]
    between_pictures: list[int]
    after_pictures: list[int]
    after_text: list[int]
    lead: str  # the last characters before a reply, which decide how its first word is split
    width: int
    memory: list[int]  # of a token: twice the layers, the heads of keys, and their width
    longest: int  # in tokens
    tower: str  # a digest of the vision tower's weights; empty for a model that reads only text

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(**json.loads(text))

    def pack(
        self, pictures: Sequence[Floats], text: str, opening: str, replies: Sequence[str | list[int]]
    ) -> Packed:
        """`opening` begins the reply for the model. Without replies, the one row is the prompt's last."""
        ids = list(self.before_pictures if len(pictures) else self.before_text)
        for number, picture in enumerate(pictures, start=1):
            ids += [PICTURE] * len(picture)
            ids += self.between_pictures if number < len(pictures) else self.after_pictures
        ids += [*self._encode(text), *self.after_text, *self.reply_tokens("", opening)]
        length = len(ids)
        positions, branches = list(range(length)), [-1] * length
        rows, targets, owners = [], [], []
        for owner, reply in enumerate(replies):
            tokens = self.reply_tokens(opening, reply) if isinstance(reply, str) else reply
            rows += [length - 1, *range(len(ids), len(ids) + len(tokens) - 1)][: len(tokens)]
            targets += tokens
            owners += [owner] * len(tokens)
            ids += tokens[:-1]
            positions += range(length, length + len(tokens) - 1)
            branches += [owner] * len(tokens[:-1])
        if len(ids) > self.longest:
            raise UsageError(
                f"The question with its choices and frames takes {len(ids):,} tokens, and the model reads "
                f"{self.longest:,}. Shorten it, or use fewer frames."
            )
        features = np.zeros((len(ids), self.width), np.float32)
        if len(pictures):
            features[np.equal(ids, PICTURE)] = np.concatenate(pictures)
        branch = np.array(branches)
        visible = np.tri(len(ids), dtype=bool) & ((branch < 0) | (branch == branch[:, None]))
        inputs = Inputs(whole(ids), features, whole(positions), visible, whole(rows or [length - 1]))
        return Packed(inputs, whole(targets), whole(owners))

    def reply_tokens(self, opening: str, reply: str) -> list[int]:
        start = f"{opening} " if opening else self.lead
        known = self._encode(start.rstrip(" "))
        return self._encode(start + reply)[len(known) :] if reply else []

    def decode(self, tokens: Sequence[int]) -> str:
        return self._tokenizer.decode(list(tokens))

    @cached_property
    def special(self) -> frozenset[int]:
        added = self._tokenizer.get_added_tokens_decoder()
        return frozenset(token for token, entry in added.items() if entry.special)

    def _encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text.encode(errors="replace").decode(), add_special_tokens=False).ids

    @cached_property
    def _tokenizer(self) -> Any:
        tokenizer = tokenizers.Tokenizer.from_str(self.tokenizer_json)
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # so that typed or spoken text cannot end a turn
        return tokenizer


def whole(numbers: Any) -> NDArray[np.int64]:
    return np.array(numbers, np.int64)
