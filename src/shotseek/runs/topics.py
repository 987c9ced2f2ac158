"""Read topic files, and match topic ids between files."""

import re
from collections.abc import Collection, Iterable

from shotseek.errors import FormatError
from shotseek.files import PathLike, line_error, numbered_lines, read_text

NIST_PREFIX = "1"  # topic 731 is 1731 in NIST's qrels and six-column runs

_TOPIC = re.compile(
    r"""
    (?P<id> [\w#-]* \d [\w#-]* (?:\.\d+)* )  # needs a digit, or a bare query would lose its first word
    (?: \s*: | \. | \s | $ ) \s*
    (?: find\s+shots\s+of\b :? )? \s*
    (?P<text> .* )
    """,
    re.VERBOSE | re.IGNORECASE,
)


def read_topics(path: PathLike) -> dict[str, str]:
    """Return the query of each topic id, in the file's order."""
    topics: dict[str, str] = {}
    for number, line in numbered_lines(path, read_text(path)):
        match = _TOPIC.match(line.strip())
        if not match:
            problem = f"{line.split()[0]!r} is not a topic id. Write each line like '701 a man with a beard'."
            raise line_error(path, number, problem)
        topic, text = match["id"], " ".join(match["text"].split())
        if not text:
            raise line_error(path, number, f"topic {topic} has no text. Put its query on the same line.")
        if topic in topics:
            raise line_error(path, number, f"topic {topic} is repeated. Give each topic its own id.")
        topics[topic] = text
    if not topics:
        raise FormatError(f"{path} holds no topics. Write one a line, like '701 a man with a beard'.")
    return topics


def match_topics(ours: Iterable[str], theirs: Collection[str]) -> dict[str, str]:
    """Map each of our topic ids to theirs, leaving out those that they lack.

    NIST's prefix is tried, on either side, only when no ids match exactly.
    """
    same = {topic: topic for topic in ours}
    added = {topic: NIST_PREFIX + topic for topic in same}
    removed = {topic: topic.removeprefix(NIST_PREFIX) for topic in same}
    for spelling in same, added, removed:
        if matched := {topic: other for topic, other in spelling.items() if other in theirs}:
            return matched
    return {}


def name_some(ids: Iterable[str], limit: int = 10) -> str:
    """List ids for a message, and only count those beyond `limit`."""
    names = list(ids)
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest or "none"
