"""The little English grammar that naming things, counting them and ending sentences needs."""

from collections.abc import Sequence

ABBREVIATIONS = ("Mr", "Mrs", "Ms", "Dr", "Prof", "St", "Mt", "Gen", "Sen", "Jr", "Sr", "Sra", "vs")
"""A full stop after one of these seldom ends a sentence."""

_IRREGULAR = {
    "person": "people", "man": "men", "woman": "women", "gentleman": "gentlemen", "child": "children",
    "mouse": "mice", "knife": "knives", "calf": "calves", "goose": "geese", "ox": "oxen",
    "sheep": "sheep", "skis": "skis", "scissors": "scissors",
}  # fmt: skip


def plural(noun: str) -> str:
    if noun in _IRREGULAR:
        return _IRREGULAR[noun]
    if noun.endswith("y") and noun[-2:-1] not in "aeiou":
        return noun[:-1] + "ies"
    return noun + ("es" if noun.endswith(("s", "x", "ch", "sh")) else "s")


def counted(noun: str, count: int) -> str:
    return f"{count} {plural(noun)}" if count != 1 else f"{'an' if noun[:1] in 'aeiou' else 'a'} {noun}"


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
