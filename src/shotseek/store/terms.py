"""Words as the full-text index knows them, in any script.

FTS5's own tokenizers break Hindi words at their vowel signs, and take a Chinese sentence for one word. So
text is split here, and FTS5 only stems it.
"""

import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby, pairwise

# Scripts without spaces between words: Thai, Lao, Myanmar, Khmer, kana, Han, and Hangul with its particles.
_UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff])"
)
_ACCENTS = re.compile("(?<=[a-z])[\u0300-\u036f]+")


def terms(text: str) -> list[str]:
    """Lower-case words without Latin accents. In a script without spaces, each character is a term."""
    plain = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()))
    kept = "".join(letter if unicodedata.category(letter)[0] in "LMN" else " " for letter in plain)
    return _UNSPACED.sub(r" \1 ", kept).split()


def words(text: str) -> list[tuple[str, ...]]:
    """What a query looks for: each word, and where words cannot be told apart, each pair of characters."""
    found: list[tuple[str, ...]] = []
    for chunk in text.split():
        for is_unspaced, group in groupby(terms(chunk), key=lambda term: bool(_UNSPACED.match(term))):
            run = list(group)
            found += pairwise(run) if is_unspaced and len(run) > 1 else [(term,) for term in run]
    return list(dict.fromkeys(found))


def phrase(run: Sequence[str]) -> str:
    """Neighbouring terms as an FTS5 string. Terms hold no quotes, so nothing typed becomes syntax."""
    return f'"{" ".join(run)}"'
