"""The little English grammar that naming things, counting them and reading models' replies needs."""

import re
from collections.abc import Iterable, Sequence

ABBREVIATIONS = ("Mr", "Mrs", "Ms", "Dr", "Prof", "St", "Mt", "Gen", "Sen", "Jr", "Sr", "Sra", "vs")
"""A full stop after one of these seldom ends a sentence."""

_IRREGULAR = {
    "person": "people", "man": "men", "woman": "women", "gentleman": "gentlemen", "child": "children",
    "mouse": "mice", "knife": "knives", "calf": "calves", "goose": "geese", "ox": "oxen",
    "sheep": "sheep", "skis": "skis", "scissors": "scissors",
}  # fmt: skip
_THOUGHTS = re.compile(r"<think>.*?(?:</think>|$)", re.DOTALL)
_MARKUP = re.compile(r"`|^[ \t]*+(?:#++|[-•*]) ", re.MULTILINE)
_EMPHASIS = re.compile(r"(?<![\w*])(\*{1,3})(?=\S)([^*\n]++)(?<=\S)\1", re.ASCII)
_NUMBERING = re.compile(r"^[ \t]*+\d\d?[.)]\s", re.MULTILINE)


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


def plain_reply(reply: str) -> str:
    """A chat model's words without its thoughts and Markdown."""
    return _EMPHASIS.sub(r"\2", _MARKUP.sub("", _THOUGHTS.sub("", reply))).replace("\u2019", "'")


def unnumbered(lines: str) -> str:
    return _NUMBERING.sub("", lines)


def name_some(ids: Iterable[str], limit: int = 10) -> str:
    """List ids for a message, and only count those beyond `limit`."""
    names = list(ids)
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest or "none"


EVERYDAY_SCENES = (
    "a chef stirs soup in a pot",
    "snow falls on a mountain village",
    "a singer on a stage with lights",
    "a chart on a computer screen",
    "children run across a playground",
    "a train leaves a station",
    "a cat sleeps on a sofa",
    "two people shake hands in an office",
    "waves break on a rocky coast",
    "a cartoon character waves",
    "a player scores in a basketball match",
    "a close-up of a flower",
    "a crowd walks down a city street",
    "a mechanic repairs an engine",
    "a woman puts on make-up",
    "cows graze in a field",
    "a newsreader in a studio",
    "a scene from a video game",
    "a plate of fruit on a table",
    "an aeroplane in the sky",
    "a man rides a bicycle through a park",
    "a bride and groom dance",
    "a dog jumps into a lake",
    "a teacher writes on a board",
    "cars wait in traffic at night",
    "a baby laughs",
    "a person types on a laptop",
    "fireworks over a harbour",
    "a woman in a red coat under an umbrella",
    "a band plays guitars and drums",
    "hands knead dough",
    "a politician gives a speech",
    "a skier goes down a slope",
    "birds fly over a forest",
    "a building on fire",
    "friends eat at a restaurant",
    "a bridge seen from above",
    "an old man sits on a bench",
    "a doctor talks to a patient",
    "a horse gallops along a fence",
)
"""Sentences on unrelated things, as a yardstick for encoders."""
