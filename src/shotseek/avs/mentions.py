"""Find in a query the objects that a detector knows, and how many of each it asks for."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from shotseek.english import plural

# Everyday words for COCO's classes. Other detectors' labels are still found by their own names.
_SYNONYMS = {
    "person": "man woman boy girl child kid guy lady baby toddler teenager adult human gentleman "
    "player pedestrian cyclist rider worker dancer singer student chef reporter athlete",
    "bicycle": "bike",
    "car": "automobile taxi cab sedan jeep suv",
    "motorcycle": "motorbike moped",
    "airplane": "plane aeroplane aircraft jet airliner",
    "train": "locomotive tram",
    "truck": "lorry",
    "boat": "ship yacht canoe kayak sailboat ferry",
    "traffic light": "stoplight",
    "fire hydrant": "hydrant",
    "bird": "pigeon parrot seagull duck goose swan owl eagle",
    "cat": "kitten kitty",
    "dog": "puppy pup hound",
    "horse": "pony foal",
    "sheep": "lamb",
    "cow": "bull calf cattle ox",
    "backpack": "rucksack",
    "umbrella": "parasol",
    "handbag": "purse",
    "tie": "necktie",
    "suitcase": "luggage",
    "skis": "ski",
    "sports ball": "ball",
    "tennis racket": "racket racquet",
    "wine glass": "wineglass",
    "cup": "mug",
    "sandwich": "burger hamburger",
    "hot dog": "hotdog",
    "donut": "doughnut",
    "chair": "armchair",
    "couch": "sofa settee",
    "potted plant": "houseplant",
    "dining table": "table",
    "tv": "television monitor",
    "cell phone": "phone cellphone smartphone",
    "oven": "stove",
    "refrigerator": "fridge",
    "teddy bear": "teddy",
    "hair drier": "hairdryer",
}
_NUMBERS = {"single": 1, "pair": 2, "couple": 2, "both": 2} | {
    word: number
    for number, word in enumerate(re.findall(r"\w+", "one two three four five six seven eight nine ten"), 1)
}
_MANY = {"several", "many", "group", "crowd", "herd", "flock", "lots", "multiple"}
_NEGATIONS = {"no", "not", "without"}
_ARTICLES = {"a", "an", "the", "his", "her", "their", "these", "those"}
_UNITS = {"year", "years", "month", "months", "legged", "wheeled", "door", "piece", "inch", "story"}
_LINKS = set(
    re.findall(r"\w+", "and or with in on at by to near beside behind under next from is are that who while")
)
_ALSO_VERBS = {"train", "bear", "tie", "sink", "book", "ski", "bowl", "monitor", "duck", "ship"}
_ALSO_ADJECTIVES = {"orange", "remote", "baby"}
_REACH = 6  # words before a noun in which its number may stand


@dataclass(frozen=True)
class Mention:
    """From `least` to `most` objects of one class; `most` is None where more do no harm."""

    label: int
    least: int
    most: int | None


class Vocabulary:
    def __init__(self, labels: Iterable[tuple[int, str]]) -> None:
        self._nouns: dict[tuple[str, ...], tuple[int, bool]] = {}  # to the label, and whether it is a plural
        for label, name in labels:
            for noun in (name, *_SYNONYMS.get(name.lower(), "").split()):
                if words := _words(noun):
                    for several in (plural(words[-1]), words[-1] + "s"):
                        self._nouns.setdefault((*words[:-1], several), (label, True))
                    self._nouns[tuple(words)] = (label, False)
        self._longest = max(map(len, self._nouns), default=0)

    def mentions(self, text: str) -> list[Mention]:
        """One for each class that is named. "A man and two women" is three people."""
        found: dict[int, Mention] = {}
        for new in self._scan(_words(text)):
            old = found.get(new.label, Mention(new.label, 0, 0))
            most = None if old.most is None or new.most is None else old.most + new.most
            found[new.label] = Mention(new.label, old.least + new.least, most)
        return list(found.values())

    def _scan(self, words: list[str]) -> Iterator[Mention]:
        position = since = 0
        last_label = None
        named: set[str] = set()
        while position < len(words):
            phrases = (tuple(words[position : position + size]) for size in range(self._longest, 0, -1))
            phrase = next((phrase for phrase in phrases if phrase in self._nouns), None)
            if phrase is None:
                position += 1
                continue
            label, is_plural = self._nouns[phrase]
            before, position = words[since:position][-_REACH:], position + len(phrase)
            if _is_noun(phrase, before, words[position : position + 1]):
                noun = phrase[-1] if is_plural else plural(phrase[-1])
                # "A girl dancer" is one person, and in "a man or a woman" either will do.
                same_thing = label == last_label and (not before or before[0] == "or")
                # "Two men ... the men" are the same two.
                repeated = same_thing or (noun in named and "and" not in before)
                named.add(noun)
                if not repeated and (mention := _counted(label, is_plural, before)):
                    yield mention
                since, last_label = position, label


def _is_noun(phrase: tuple[str, ...], before: list[str], after: list[str]) -> bool:
    if len(phrase) > 1:
        return True
    if phrase[0] in _ALSO_ADJECTIVES:
        is_last = not after or after[0] in _LINKS or after[0].endswith("ing")
        return is_last and (phrase[0] == "baby" or not before or before[-1] in {*_ARTICLES, *_NUMBERS})
    return phrase[0] not in _ALSO_VERBS or before[-1:] != ["to"]


def _counted(label: int, is_plural: bool, before: list[str]) -> Mention | None:
    """Read a noun's number from the words before it. What is denied is not asked for."""
    for index in reversed(range(len(before))):
        word, lead, rest = before[index], " ".join(before[:index]), before[index + 1 :]
        if word in _NEGATIONS:
            return None
        if word in _MANY and is_plural:
            return Mention(label, 3, None)
        number = _NUMBERS.get(word) or (int(word) if re.fullmatch("[0-9]{1,2}", word) else 0)
        or_more = rest[:2] == ["or", "more"] or lead.endswith("at least")
        # A number counts the noun only if they agree, and not in "5 year old boys".
        if number and (or_more or is_plural == (number > 1)) and not _UNITS.intersection(rest[:1]):
            if lead.endswith(("no more than", "at most", "up to")):
                return Mention(label, 1, number)
            if lead.endswith(("fewer than", "less than")):
                return Mention(label, 1, max(number - 1, 1))
            if lead.endswith("more than"):
                return Mention(label, number + 1, None)
            return Mention(label, number, None if or_more else number)
        if word in _ARTICLES or (word in _LINKS and before[index : index + 2] != ["or", "more"]):
            break
    return Mention(label, 2 if is_plural else 1, None)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())
