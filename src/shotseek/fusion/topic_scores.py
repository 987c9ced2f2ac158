"""What the tuner is given for one topic."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol

from shotseek.records import Floats


class Ids(Protocol):
    """The ids of the rows. The tuner asks only for judged ids and top rows, so a million need no strings."""

    def row_of(self, id: str, /) -> int | None: ...

    def id_of(self, row: int, /) -> str: ...


class IdList:
    """`Ids` for a collection small enough to list."""

    def __init__(self, ids: Iterable[str]) -> None:
        self._ids = list(ids)
        self._rows = {id: row for row, id in enumerate(self._ids)}

    def row_of(self, id: str, /) -> int | None:
        return self._rows.get(id)

    def id_of(self, row: int, /) -> str:
        return self._ids[row]


@dataclass(frozen=True)
class TopicScores:
    """Each source's raw scores, over the same rows. A source may be absent, constant, or NaN in places."""

    topic: str
    sources: Mapping[str, Floats]
    ids: Ids
    from_lists: bool = False
    """The scores come from ranked lists. They are on 0..1 already, and 0 means that a row was not listed."""
