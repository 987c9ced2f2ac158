"""Split captions into words as the COCO caption scorer does: Penn Treebank rules, in lower case."""

import re
from functools import lru_cache

_PLAIN = str.maketrans({"\u2018": "`", "\u2019": "'", "\u00ad": None, "\u2010": "-", "\u2011": "-"})
# The scorer means to drop brackets too, but looks for their names in upper case.
_RENAMED = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-", "&amp;": "&"}
_DROPPED = frozenset("'`\".?!,:;-\u201c\u201d\u00ab\u00bb\u2013\u2014\u2026")
_ABBREVIATIONS = """mr mrs ms dr prof jr sr st mt ave blvd rd vs etc inc co corp ltd bros dept ft gen gov
    sen rep rev lt sgt capt col jan feb apr aug sep sept oct nov dec calif"""

_LETTER = r"[^\W_]"
_CLITIC = rf"(?: n't | '(?:s|m|d|re|ve|ll) ) (?!{_LETTER})"
_PART = rf"(?: [dol]'(?={_LETTER}{{2}}) )? (?: (?!{_CLITIC}) [\w\u0300-\u036f\u0900-\u0963] )+"
_TOKEN = re.compile(
    rf"""
      -[lr][rsc]b- | &amp;                          # text that is already split stays as it is
    | (?: can(?=not\b) | (?:gon|wan)(?=na\b) | got(?=ta\b) | (?:lem|gim)(?=me\b) )
    | {_CLITIC} | '(?: n' | (?:n|em|til|cause|[2-9]0s|\d\d)\b ) | ma'am
    | [a-z] (?:\.[a-z])+ \. (?: -{_PART} )*         # u.s.
    | (?: [a-z] | {"|".join(_ABBREVIATIONS.split())} ) \. (?!{_LETTER})
    | \d* (?: [.,:]\d+ )+ (?: -{_PART} )*           # 2,500 and 7:15
    | [a-z]{{1,2}} & [a-z] \b                       # r&b
    | [@\#] [a-z]\w* | </? [a-z][\w.:-]* /?>       # <unk>
    | {_PART} (?: [-/]{_PART} | [.!?](?=[a-z]){_PART} )* (?: \.(?=[,;:]) )?
    | [?!]+ | \*+ | \S
    """,
    re.VERBOSE,
)


def tokenise(text: str) -> list[str]:
    """Return the words of `text`, without quotes and punctuation."""
    return [token for piece in text.lower().split() for token in _split(piece)]


@lru_cache(maxsize=1 << 16)
def _split(piece: str) -> tuple[str, ...]:
    tokens = _TOKEN.findall(piece.translate(_PLAIN))
    return tuple(_RENAMED.get(token, token) for token in tokens if token not in _DROPPED)
