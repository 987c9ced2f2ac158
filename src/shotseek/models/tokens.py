"""Texts as the fixed-length token ids that a text tower reads."""

import json
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shotseek.files import replacing

_PIECES = "pieces.db"


@dataclass(frozen=True)
class Tokens:
    inputs: tuple[NDArray[np.int64], ...]  # each (texts, length)
    shortened: list[bool]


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
        return lambda texts: tokenize(_excerpt(folder / _PIECES, texts), texts)
    return partial(tokenize, Tokenizer.from_file(str(folder / "tokenizer.json")))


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


def _excerpt(file: Path, texts: Sequence[str]) -> Any:
    """A tokenizer that treats `texts` as the whole one does."""
    from tokenizers import Tokenizer

    with closing(sqlite3.connect(f"{file.absolute().as_uri()}?immutable=1", uri=True)) as index:
        outline_json, longest = index.execute("SELECT json, longest FROM outline").fetchone()
        stretches = {
            text[start : start + length]
            for text in map(Tokenizer.from_str(outline_json).normalizer.normalize_str, texts)
            for start in range(len(text))
            for length in range(1, longest + 1)
        }
        index.execute("CREATE TEMP TABLE wanted (piece)")
        index.executemany("INSERT INTO wanted VALUES (?)", zip(stretches))
        pieces = index.execute("SELECT piece, id FROM pieces WHERE piece IN wanted").fetchall()
        merges = index.execute("SELECT piece, cut FROM merges WHERE piece IN wanted ORDER BY rank").fetchall()
    outline = json.loads(outline_json)
    outline["model"]["vocab"].update(pieces)
    outline["model"]["merges"] = [(piece[:cut], piece[cut:]) for piece, cut in merges]
    return Tokenizer.from_str(json.dumps(outline))
