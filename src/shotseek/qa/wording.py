"""What kind of answer a question wants, and what it is about. The rules are for English."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from shotseek.avs.text_sources import quotes
from shotseek.english import plural
from shotseek.errors import UsageError
from shotseek.store.terms import words

MAX_CHARACTERS = 2000
MAX_CHOICES = 26

_AUXILIARY = r"(?:is|are|was|were|do|does|did|can|could|has|have|had|will|would|should)"
_FOOTAGE = r"(?:videos?|clips?|footage|film|library|recording|scene|shots?|frames?)"
_ASIDE = re.compile(
    rf"\b(?:(?:anywhere|somewhere|at any point) )?(?:in|during) (?:the|this|these|that|my|any) {_FOOTAGE}\b,?"
    r"|^(?:(?:can|could|would|will) you )?(?:please )?(?:tell me|(?=describe|explain|summari[sz]e))"
    r"|(?<!say )(?<!says )(?<!said )(?<!word )\bplease\b"
)
_EXISTENCE = re.compile(
    rf"(?:(?:is|are|was|were) there|(?:can|do|did) (?:you|we|i) (?:see|hear)"
    rf"|(?:does|do) (?:the|this|any) {_FOOTAGE} (?:show|contain|have|include|feature))"
    r"(?: ever)?(?: any)? (?!no |not )(.+?)(?: anywhere| visible| shown)?"
    rf"|{_AUXILIARY} (.+?)(?: ever)? (?:appear|visible|shown|seen|present|show up)(?: anywhere)?"
    r"|(?:is|was) ((?:an?|anyone|anybody|someone|somebody) .+ing\b.*)"
)
_SAYING = (
    r"(?:says?|said|saying|mention\w*|(?:talk|speak|spoke)\w* (?:about|of)|discuss\w*|spoken"
    r"|(?:us(?:e[sd]?|ing)|hear[sd]?|utter\w*|shout\w*) the (?:words?|phrase))"
)
_SPEECH = re.compile(rf"(.*?)\b{_SAYING}\b(.*)")
_WRITING = re.compile(r"\b(?:sign|text|label|screen|caption|title|shirt|banner|board|slide|poster|clock)s?\b")
_ASKING = re.compile(
    rf"\b(?:(?:what|which)(?: colou?r| (?:kind|type|sort) of)?"
    rf"|who|whom|whose|when|where|why|how(?: many| much)?|{_AUXILIARY}|doing)\b"
)
_UNTELLING = re.compile(
    rf"{_FOOTAGE}|a|an|the|this|that|these|those|it|its|s|t|he|she|they|we|i|you|his|her|their|there|here|be|"
    "been|being|of|in|on|at|to|for|from|with|by|about|and|or|any|some|ever|first|last|anyone|anybody|anything|"
    "someone|somebody|something|happen|happens|happened|happening|going|show|shows|shown|see|seen|appear|"
    "appears|describe|explain|summari[sz]e|kind|type|sort|colou?rs?|time|word|words|phrase|says?|said|saying|talking|"
    "sounds?|noise|main|take|takes|place"
)


@dataclass(frozen=True)
class Asked:
    """A question, and the choices if it has any."""

    text: str
    choices: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for each in self.text, *self.choices:
            if not isinstance(each, str) or not each.strip():
                raise UsageError(f"A question and each of its choices need words, not {each!r:.60}.")
            if len(each) > MAX_CHARACTERS:
                raise UsageError(f"A question or choice may have {MAX_CHARACTERS:,} characters. Shorten it.")
        if len(self.choices) == 1 or len(self.choices) > MAX_CHOICES:
            raise UsageError(f"Give from 2 to {MAX_CHOICES} choices or none, not {len(self.choices)}.")

    @property
    def is_yes_or_no(self) -> bool:
        """ "Is the car red or blue?" is not, although "Is there a cat or a dog?" is."""
        is_closed = re.match(rf"{_AUXILIARY}(?:n.t)? ", self._core) and " or " not in self._core
        return not self.choices and bool(is_closed or self.sought)

    @property
    def is_about_sound(self) -> bool:
        is_heard = re.search(r"\b(?:hear|sounds?|noise|audible|music)\b", self._core)
        return bool(is_heard) and not self.is_about_sight

    @property
    def is_about_sight(self) -> bool:
        """Whether it says so, in which case neither a sound nor a mention will do."""
        return bool(re.search(r"\b(?:see|seen|appears?|visible|shown|shows? up|on screen)\b", self._core))

    @property
    def asks_when(self) -> bool:
        return not self.choices and bool(re.match(r"when\b|at (?:what|which) (?:time|point)", self._core))

    @cached_property
    def sought(self) -> str:
        """The thing of which "Is there ...?" asks, if that is the question. One frame can then settle it."""
        found = None if self.choices else _EXISTENCE.fullmatch(self._core)
        return next(filter(None, found.groups())) if found else ""

    @cached_property
    def spoken(self) -> str:
        """The words of which "Who mentions ...?" asks, if that is the question. Only speech can settle it."""
        found = None if self.choices else _SPEECH.fullmatch(self._core)
        if not found or _WRITING.search(found[1]):
            return ""
        is_passive = re.search(
            r"\b(?:mentioned|spoken|discussed)$|^(?:is|are|was|were|when) .* said$", found[0]
        )
        quoted = " ".join(quotes(self.text.lower()))
        topic = quoted or _ASKING.sub("", found[1] if is_passive else found[2])
        return " ".join(topic.split()) if telling(topic) or quoted else ""

    @property
    def is_verbatim(self) -> bool:
        """Whether it asks for the very words, and not for their topic."""
        return bool(self.spoken) and not re.search(r"\b(?:about|of|discuss\w*)\b", self._core)

    @cached_property
    def subject(self) -> str:
        """What to search for. It is empty for a question such as "What is happening?"."""
        subject = self.spoken or self.sought or " ".join(_ASKING.sub("", self._core).split())
        return subject if self.spoken or telling(subject) else ""

    def is_named_in(self, text: str) -> bool:
        """Whether a text has every telling word of the subject, in the singular or the plural."""
        has = {form for word, *_ in words(text) for form in (word, plural(word))}
        wanted = telling(self.subject)
        return bool(wanted) and all(word in has or plural(word) in has for word, *_ in wanted)

    @cached_property
    def _core(self) -> str:
        plain = " ".join(self.text.lower().split())
        return " ".join(_ASIDE.sub("", plain).split()).strip("?.!, ")


def telling(text: str) -> Sequence[tuple[str, ...]]:
    """The words that set a text apart."""
    return [word for word in words(text) if not _UNTELLING.fullmatch(word[0])]
