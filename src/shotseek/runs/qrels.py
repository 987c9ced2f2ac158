"""Read relevance judgments, and tell when a run does not fit them."""

import re
import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from shotseek.english import name_some
from shotseek.errors import FormatError, ShotseekWarning, UsageError
from shotseek.files import PathLike, line_error, numbered_lines, read_text
from shotseek.runs.metrics import Pool
from shotseek.runs.tables import check_hit, checked_id
from shotseek.runs.topics import match_topics

_LAYOUTS = {4: "topic 0 shot judgment", 5: "topic 0 shot stratum judgment"}
_MOST_KINDS = 500  # a measure's work grows with their square, and NIST uses under ten
_SHOT_ID = re.compile(r"shot(.+)_\d+")
_WITH_THOUSANDS = re.compile(r"\d{1,3}\.\d{3}")  # which could also be a topic's real id

# Pools of this many shots a topic name most videos of their collection. Shallower qrels say nothing of it.
_DEEP_POOL = 200
_MANY_OUTSIDE = 0.25

Judgments = dict[str, tuple[str, int]]


@dataclass(frozen=True)
class Qrels:
    pools: Mapping[str, Pool]
    stratified: bool
    judged_videos: Mapping[str, frozenset[str]]
    """For each deeply pooled topic, the videos that its file names. Years differ in their collection."""

    def match(self, topics: Collection[str]) -> dict[str, str]:
        """Map the judged ones among `topics` to their ids here, and warn of judged topics left over."""
        matched = match_topics(topics, self.pools)
        if not matched:
            advice = "Use the qrels made for these topics."
            if dotted := next(filter(_WITH_THOUSANDS.fullmatch, (*topics, *self.pools)), None):
                advice = f"A spreadsheet seems to have put the dot in {dotted}. Restore the ids."
            raise UsageError(
                f"No topic is judged: the qrels have {name_some(self.pools, 3)}, but the topics to score are "
                f"{name_some(topics, 3)}. {advice}"
            )
        if missing := sorted(self.pools.keys() - matched.values()):
            _warn(f"The mean leaves out judged topics that have no hits: {name_some(missing, 30)}.")
        return matched

    def warn_of_strays(self, hits: Mapping[str, Collection[str]]) -> None:
        """Warn if the hits of these judged topics seem to come from another collection than the qrels."""
        pooled = (shot in self.pools[topic].kinds for topic, shots in hits.items() for shot in shots)
        outside = [
            _video_of(shot) not in self.judged_videos[topic]
            for topic in hits.keys() & self.judged_videos.keys()
            for shot in hits[topic]
        ]
        if outside and (share := sum(outside) / len(outside)) > _MANY_OUTSIDE:
            _warn(
                f"{share:.0%} of the hits lie outside the judged videos and count as not relevant. "
                "If the topics were judged on part of the library, search only that part with --in."
            )
        elif not any(pooled):
            topic = next(iter(hits))
            _warn(
                f"No hit is in the qrels. Topic {topic} has hits such as {name_some(hits[topic], 1)}, and "
                f"judgments of {name_some(self.pools[topic].kinds, 1)}. Check that --by names the same unit."
            )


def read_qrels(*paths: PathLike) -> Qrels:
    """Read four-column or stratified five-column qrels. Several files, such as one a year, are merged."""
    topics: dict[str, Judgments] = {}
    judged_videos: dict[str, frozenset[str]] = {}
    stratified = False
    for path in paths:
        judged, columns = read_judgments(path)
        stratified |= columns == 5
        for topic, judgments in judged.items():
            # Each sample has its own strata and rates, so two of one topic cannot be added together.
            if topics.setdefault(topic, judgments) != judgments:
                raise FormatError(
                    f"{path} judges topic {topic} differently from an earlier file. Keep it in only one."
                )
        if sum(map(len, judged.values())) >= _DEEP_POOL * len(judged):
            videos = frozenset(map(_video_of, set().union(*judged.values())))
            judged_videos |= dict.fromkeys(judged, videos)
    return Qrels({topic: Pool(judgments) for topic, judgments in topics.items()}, stratified, judged_videos)


def read_judgments(path: PathLike) -> tuple[dict[str, Judgments], int]:
    """Return the judgments of each topic, and the number of columns."""
    topics: dict[str, Judgments] = {}
    layouts = _LAYOUTS
    for number, line in numbered_lines(path, read_text(path)):
        fields = line.split()
        if len(fields) not in layouts:
            expected = " or ".join(map(repr, layouts.values()))
            raise line_error(path, number, f"expected {expected}, apart by spaces, but found {line[:60]!r}.")
        layouts = {len(fields): layouts[len(fields)]}  # the first line settles the layout
        topic, _, shot, *stratum, judgment = fields
        try:
            verdict = "".join(stratum), int(judgment)
        except ValueError:
            problem = f"the judgment {judgment!r} is not a whole number. Fix or remove the line."
            raise line_error(path, number, problem) from None
        check_hit(path, number, line, shot)
        if topic not in topics:
            checked_id(path, number, topic)
        if topics.setdefault(topic, {}).setdefault(shot, verdict) != verdict:
            raise line_error(path, number, f"{shot} has another judgment for topic {topic}. Keep only one.")
    if crowded := [topic for topic in topics if len(set(topics[topic].values())) > _MOST_KINDS]:
        raise FormatError(
            f"{path}: topic {crowded[0]} is over the limit of {_MOST_KINDS} strata and grades. "
            f"Check that the columns are {layouts[len(fields)]!r}."
        )
    if not topics:
        raise FormatError(f"{path} holds no judgments. Write one a line, as {_LAYOUTS[4]!r}.")
    return topics, len(fields)


def _video_of(hit: str) -> str:
    match = _SHOT_ID.fullmatch(hit)
    return match[1] if match else hit


def _warn(message: str) -> None:
    warnings.warn(message, ShotseekWarning, stacklevel=4)
