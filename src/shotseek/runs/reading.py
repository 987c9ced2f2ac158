"""Read six-column and XML run files."""

import warnings
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from shotseek.english import name_some
from shotseek.errors import FormatError, ShotseekWarning
from shotseek.files import PathLike, line_error, numbered_lines, read_text
from shotseek.runs.run import Ranking, Run
from shotseek.runs.tables import check_hit, checked_id, finite

XML_ROOT = "videoAdhocSearchResults"
XML_RUN = "videoAdhocSearchRunResult"
XML_TOPIC = "videoAdhocSearchTopicResult"


@dataclass
class Listing:
    """One topic as the file lists it, in the file's order and with any repeats."""

    ids: list[str] = field(default_factory=list)
    ranks: list[str] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    elapsed_seconds: float | None = None

    def add(self, shot: str, rank: str, score: float) -> None:
        self.ids.append(shot)
        self.ranks.append(rank)
        self.scores.append(score)

    def ranking(self) -> Ranking:
        """Order the hits as NIST's scorer does: by a shot's last score, and ties by descending id."""
        last_scores = dict(zip(self.ids, self.scores, strict=True))
        hits = sorted(zip(last_scores.values(), last_scores, strict=True), reverse=True)
        return Ranking([shot for _, shot in hits], [score for score, _ in hits], self.elapsed_seconds)


@dataclass(frozen=True)
class RunFile:
    topics: dict[str, Listing]
    attributes: dict[str, str] | None = None  # of an XML run


def read_run(path: PathLike) -> Run:
    """Read a run of either format, with each topic's hits in the order in which they are scored."""
    listings = parse_run(path).topics
    run = Run({topic: listing.ranking() for topic, listing in listings.items()})
    if repeating := [topic for topic in listings if len(run.topics[topic].ids) < len(listings[topic].ids)]:
        message = f"{path} repeats shots, of which the last score counts, in topics: {name_some(repeating)}."
        warnings.warn(message, ShotseekWarning, stacklevel=2)
    return run


def parse_run(path: PathLike) -> RunFile:
    """Read a run of either format as it is written."""
    text = read_text(path)
    parsed = _parse_xml(path, text) if text.lstrip().startswith("<") else _parse_columns(path, text)
    if not parsed.topics:
        raise FormatError(f"{path} holds no topics. Make the run again.")
    return parsed


def _parse_columns(path: PathLike, text: str) -> RunFile:
    topics: dict[str, Listing] = {}
    for number, line in numbered_lines(path, text):
        fields = line.split()
        if len(fields) != 6:
            problem = f"expected 'topic Q0 shot rank score tag', apart by spaces, but found {line[:60]!r}."
            raise line_error(path, number, problem)
        topic, _, shot, rank, written, _ = fields
        if (score := finite(written)) is None:
            problem = f"the score {written!r} is not a number like 0.25. Fix or remove the line."
            raise line_error(path, number, problem)
        check_hit(path, number, line, shot)
        if topic not in topics:
            checked_id(path, number, topic)
            topics[topic] = Listing()
        topics[topic].add(shot, rank, score)
    return RunFile(topics)


def _parse_xml(path: PathLike, text: str) -> RunFile:
    try:
        root = ElementTree.fromstring(text.lstrip())  # never fetches the DTD that a DOCTYPE names
    except ParseError as error:
        raise FormatError(f"{path} is not well-formed XML: {error}. Fix it or make the run again.") from error
    except DefusedXmlException as error:
        raise FormatError(f"{path} declares XML entities, which a run never needs. Remove them.") from error
    if root.tag != XML_ROOT:
        raise FormatError(f"{path} is not a search run: it starts with <{root.tag}>, not <{XML_ROOT}>.")
    runs = _children(path, root, XML_RUN)
    if len(runs) != 1:
        raise FormatError(f"{path} holds {len(runs)} runs. Put each <{XML_RUN}> in a file of its own.")

    topics: dict[str, Listing] = {}
    for result in _children(path, runs[0], XML_TOPIC):
        topic = result.get("tNum", "").strip()
        if not topic or topic in topics:
            raise FormatError(f"{path}: topic result {len(topics) + 1} needs its own tNum, not {topic!r}.")
        topics[topic] = Listing(elapsed_seconds=finite(result.get("elapsedTime", "")))
        for position, item in enumerate(_children(path, result, "item"), start=1):
            shot, rank = item.get("shotId", "").strip(), item.get("seqNum", "").strip()
            if not shot or not rank.isdecimal() or len(rank) > 9:
                raise FormatError(
                    f"{path}, topic {topic}: item {position} needs a shotId and a whole number as seqNum."
                )
            topics[topic].add(shot, rank, 10_000 - float(rank))  # NIST's conversion
    return RunFile(topics, runs[0].attrib)


def _children(path: PathLike, parent: Element, tag: str) -> list[Element]:
    """Return the children of `parent`. One of another tag is an error, as skipping it could lose hits."""
    for child in parent:
        if child.tag != tag:
            raise FormatError(f"{path}: <{parent.tag}> may hold only <{tag}>, but holds <{child.tag}>.")
    return list(parent)
