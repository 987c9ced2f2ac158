"""A run: ranked ids for each topic."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

DEPTH = 1000
"""How many shots of a topic NIST accepts and scores."""


@dataclass(frozen=True)
class Ranking:
    """One topic's distinct hits, best first. The order of `ids` is the ranking, even where scores tie."""

    ids: Sequence[str]
    scores: Sequence[float]
    elapsed_seconds: float | None = None


@dataclass(frozen=True)
class Run:
    topics: Mapping[str, Ranking]
