"""What a run file says about itself, and NIST's rules for it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from shotseek.errors import UsageError

# Each attribute of an XML run: its name here, and its values unless it is free text.
_ATTRIBUTES: dict[str, tuple[str, tuple[str, ...]]] = {
    "trType": ("training type", ("A", "D", "E", "F")),
    "class": ("run class", ("F", "M", "R")),
    "task": ("task", ("M", "P")),
    "novelty": ("novelty", ("C", "N")),
    "algo": ("algorithm", ("C", "V")),
    "pid": ("team", ()),
    "priority": ("priority", tuple(map(str, range(1, 11)))),
    "desc": ("description", ()),
}
_NOT_EVERY_YEAR = {"task", "novelty", "algo"}


@dataclass(frozen=True)
class Submission:
    """`tag` and `topic_prefix` go into six-column runs, and the rest into XML."""

    team: str = "shotseek"
    priority: int = 1  # 1 is judged first
    run_class: str = "F"  # Fully automatic, Manually assisted, or Relevance feedback
    task: str = "M"  # Main or Progress
    training_type: str = "D"  # any pretrained model is D
    novelty: str = "C"  # Common or Novelty
    description: str = "shotseek"
    tag: str = "shotseek"
    topic_prefix: str = ""  # "1" gives the ids of NIST's qrels

    def __post_init__(self) -> None:
        if problems := list(attribute_problems(self.attributes())):
            raise UsageError(" ".join(problems))
        if not is_word(self.tag):
            raise UsageError(f"The tag must be one word, not {self.tag!r}.")
        if self.topic_prefix and not is_word(self.topic_prefix):
            raise UsageError(f"The topic prefix must be one word, not {self.topic_prefix!r}.")

    def attributes(self) -> dict[str, str]:
        return {
            "trType": self.training_type,
            "class": self.run_class,
            "task": self.task,
            "novelty": self.novelty,
            "pid": self.team,
            "priority": str(self.priority),
            "desc": self.description,
        }


def attribute_problems(attributes: Mapping[str, str]) -> Iterator[str]:
    """Yield what NIST would refuse in the attributes of an XML run."""
    for name, (meaning, choices) in _ATTRIBUTES.items():
        value = attributes.get(name)
        if value is None:
            if name not in _NOT_EVERY_YEAR:
                yield f"The {meaning} ({name}) is missing."
        elif choices and value not in choices:
            yield f"The {meaning} ({name}) must be one of {', '.join(choices)}, not {value!r}."
        elif not value.strip() or not value.isprintable():
            yield f"The {meaning} ({name}) must be one line of text, not {value!r}."
    for name in sorted(attributes.keys() - _ATTRIBUTES.keys()):
        yield f"The attribute {name} is unknown. NIST's are {', '.join(_ATTRIBUTES)}."


def is_word(text: str) -> bool:
    """Tell whether `text` can be one column of a run."""
    return bool(text) and text.isprintable() and " " not in text
