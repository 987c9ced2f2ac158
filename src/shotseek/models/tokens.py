"""Texts as the fixed-length token ids that a text tower reads."""

import html
import json
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shotseek.files import replacing

CLIP_TOKENIZER = "clip_tokenizer.json"

_PIECES_AT_ONCE = 10_000  # SQLite takes 32,766 values in a statement
_PIECES = "pieces.db"


@dataclass(frozen=True)
class Tokens:
    inputs: tuple[NDArray[np.int64], ...]  # each (texts, length)
    shortened: list[bool]


def with_length(tokenizer: Any, length: int, pad_id: int) -> Any:
    """Make a `tokenizers.Tokenizer` pad and truncate."""
    tokenizer.enable_truncation(length)
    tokenizer.enable_padding(length=length, pad_id=pad_id)
    return tokenizer


def tokenize(tokenizer: Any, texts: Sequence[str]) -> Tokens:
    """Ids and their mask, from a `tokenizers.Tokenizer` that pads and truncates."""
    tokenizer.encode_special_tokens = True  # "</s>" in a query is text
    encodings = [tokenizer.encode(text) for text in texts]
    ids = np.array([encoding.ids for encoding in encodings], np.int64)
    mask = np.array([encoding.attention_mask for encoding in encodings], np.int64)
    return Tokens((ids, mask), [bool(encoding.overflowing) for encoding in encodings])


def open_tokenizer(folder: Path) -> Callable[[Sequence[str]], Tokens]:
    """The tokenizer in a model's cache folder."""
    from tokenizers import Tokenizer

    if (folder / _PIECES).exists():
        return _Excerpts(folder / _PIECES)
    return partial(tokenize, Tokenizer.from_file(str(folder / "tokenizer.json")))


def clip_tokenizer(folder: Path) -> Callable[[Sequence[str]], Tokens]:
    """The tokenizer in the cache folder of an open_clip model, which cleans texts first and takes no mask."""
    from ftfy import fix_text
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(folder / CLIP_TOKENIZER))

    def clean_and_tokenize(texts: Sequence[str]) -> Tokens:
        mended = (html.unescape(html.unescape(fix_text(text))) for text in texts)
        tokens = tokenize(tokenizer, [" ".join(text.split()).lower() for text in mended])
        return Tokens(tokens.inputs[:1], tokens.shortened)

    return clean_and_tokenize


def index_pieces(tokenizer_json: str, folder: Path) -> None:
    """Index a tokenizer of Gemma's kind, whose 580,000 merges take longer to load than the rest of a search.

    Its pieces are plain stretches of the normalised text, so a text needs only the few that it contains.
    """
    if (folder / _PIECES).exists():
        return
    outline = json.loads(tokenizer_json)
    model = outline["model"]
    if model["type"] != "BPE" or not model["byte_fallback"]:
        return
    vocab, merges = model["vocab"], model["merges"]
    always = [token["content"] for token in outline["added_tokens"]]
    always += [f"<0x{byte:02X}>" for byte in range(256)]
    model |= {"vocab": {piece: vocab[piece] for piece in always if piece in vocab}, "merges": []}
    with closing(sqlite3.connect(":memory:")) as index:
        index.executescript(
            "CREATE TABLE outline (json, longest);"
            "CREATE TABLE pieces (piece PRIMARY KEY, id) WITHOUT ROWID;"
            "CREATE TABLE merges (piece, rank, cut, PRIMARY KEY (piece, rank)) WITHOUT ROWID;"
        )
        index.execute("INSERT INTO outline VALUES (?, ?)", (json.dumps(outline), max(map(len, vocab))))
        index.executemany("INSERT INTO pieces VALUES (?, ?)", vocab.items())
        rows = ((left + right, rank, len(left)) for rank, (left, right) in enumerate(merges))
        index.executemany("INSERT INTO merges VALUES (?, ?, ?)", rows)
        with replacing(folder / _PIECES) as file:
            file.write(index.serialize())


class _Excerpts:
    """Tokenizes with only those parts of the whole tokenizer that the texts could need."""

    def __init__(self, file: Path) -> None:
        from tokenizers import Tokenizer

        self._index = sqlite3.connect(
            f"{file.absolute().as_uri()}?immutable=1", uri=True, check_same_thread=False
        )
        self._lock = threading.Lock()
        outline, self._longest = self._index.execute("SELECT json, longest FROM outline").fetchone()
        self._outline, self._normaliser = json.loads(outline), Tokenizer.from_str(outline).normalizer

    def __call__(self, texts: Sequence[str]) -> Tokens:
        from tokenizers import Tokenizer

        normalised = list(map(self._normaliser.normalize_str, texts))
        stretches = {
            text[start:end]
            for text in normalised
            for start in range(len(text))
            for end in range(start + 1, min(start + self._longest, len(text)) + 1)
        }
        with self._lock:
            pieces = dict(self._rows("SELECT piece, id FROM pieces", list(stretches)))
            merges = sorted(self._rows("SELECT rank, piece, cut FROM merges", list(pieces)))
        model = self._outline["model"] | {
            "vocab": self._outline["model"]["vocab"] | pieces,
            "merges": [(piece[:cut], piece[cut:]) for _, piece, cut in merges],
        }
        said = "".join((*texts, *normalised))
        added = [token for token in self._outline["added_tokens"] if token["content"] in said]
        return tokenize(
            Tokenizer.from_str(json.dumps(self._outline | {"model": model, "added_tokens": added})), texts
        )

    def _rows(self, select: str, pieces: list[str]) -> Iterator[Any]:
        for start in range(0, len(pieces), _PIECES_AT_ONCE):
            some = pieces[start : start + _PIECES_AT_ONCE]
            yield from self._index.execute(f"{select} WHERE piece IN ({','.join('?' * len(some))})", some)
