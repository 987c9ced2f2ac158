"""Set up searches of a library's latest commit. One searcher serves any number of threads."""

import threading
import warnings
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from shotseek.avs.encoder_source import EncoderSource, Scanner
from shotseek.avs.registry import QUOTE, Models, Offer, offers
from shotseek.avs.scope import Scope
from shotseek.avs.search import Search
from shotseek.config import Settings, validated
from shotseek.english import name_some
from shotseek.errors import LibraryError, ShotseekWarning, UsageError
from shotseek.fusion.weights import Weights
from shotseek.models.checkpoint import full_spec
from shotseek.models.encoder import Encoder
from shotseek.models.parts import Card
from shotseek.query_expansion.expander import Expander
from shotseek.records import Expand, Unit
from shotseek.store.catalogue import CATALOGUE
from shotseek.store.snapshot import Snapshot, read_snapshot

_ADVICE = "Finish with `shotseek index`, `remove` what is gone, narrow with --in, or add --allow-partial."


class Searcher:
    def __init__(self, folder: Path, named: Mapping[str, Any]) -> None:
        self._folder, self._named = folder, named
        self._lock = threading.RLock()
        self._snapshot: Snapshot | None = None
        self.models = Models(validated(named))
        self.expander = Expander(validated(named), self._judge)
        self._open = lru_cache(maxsize=4)(self._open_scope)

    def snapshot(self) -> Snapshot:
        with self._lock:
            latest = read_snapshot(self._folder, self._snapshot)
            if latest is not self._snapshot:
                self._snapshot = latest
                self._open.cache_clear()
            return latest

    def snapshot_if_any(self) -> Snapshot | None:
        """For work that needs no library."""
        return self.snapshot() if (self._folder / CATALOGUE).is_file() else None

    def prepare(
        self,
        by: Unit,
        folders: tuple[Path, ...],
        weights: Weights | None,
        *,
        partial: bool,
        image: bool = False,
        tuning: bool = False,
        expand: Collection[Expand] = (),
    ) -> Search:
        """Unless `partial`, the sources must have seen every video. For `tuning`, all of them take part.

        Expansions take part when they are asked for, or when the weights name them.
        """
        with self._lock:
            self.snapshot()
            scope, settings, offered = self._open(by, folders)

            def is_used(name: str, offer: Offer) -> bool:
                if weights:
                    return bool(weights.weights.get(name))
                return offer.expand in expand if offer.expand else tuning or offer.by_default

            used = {name: offer for name, offer in offered.items() if is_used(name, offer)}
            gaps = _weight_gaps(weights, scope, offered) if weights else []
            if not used:
                plain = [name for name, offer in offered.items() if not offer.expand]
                known = f"It has: {', '.join(plain)}." if plain else "Nothing is indexed yet."
                raise LibraryError(" ".join([*gaps, known]))
            used = {name: offer for name, offer in used.items() if image or offer.reads_text}
            if not used:
                raise UsageError(
                    "No source in use reads text. Search with --image, or index with a dual encoder."
                )
            gaps += _coverage_gaps(used.values(), len(scope.listed))
            if gaps and not partial:
                raise LibraryError(" ".join([*gaps, _ADVICE]))
            used |= {name: offer for name, offer in offered.items() if name == QUOTE}
            sources = {name: offer.make() for name, offer in used.items()}
        if idle := sorted(set(expand) - {offer.expand for offer in used.values()}):
            gaps.append(f"--expand {','.join(idle)} changes nothing, as no such source has a weight.")
        for gap in gaps:
            warnings.warn(gap, ShotseekWarning, stacklevel=3)
        return Search(scope, sources, used, settings, weights)

    def scanners(self) -> dict[str, Scanner]:
        """Each encoder's, over all the shots."""
        with self._lock:
            self.snapshot()
            offered = self._open("shot", ())[2].items()
            made = {name: offer.make() for name, offer in offered if offer.info.kind == "vectors"}
        return {
            each.scanner.index.name: each.scanner for each in made.values() if isinstance(each, EncoderSource)
        }

    def _judge(self) -> Encoder:
        """The library's first encoder that reads text, or without a library the first that is named."""
        if (snapshot := self.snapshot_if_any()) is None:
            return self.models.encoder(full_spec(validated(self._named).encoders[0]), None)
        for info in snapshot.passes.values():
            if info.kind == "vectors" and Card.from_json(info.card).reads_text:
                return self.models.encoder(info.spec, info.revision)
        raise UsageError("Expansions are filtered by an encoder that reads text, and the library has none.")

    def _open_scope(self, by: Unit, folders: tuple[Path, ...]) -> tuple[Scope, Settings, dict[str, Offer]]:
        assert self._snapshot
        scope = Scope(self._snapshot, by, folders)
        settings = validated({**self._snapshot.settings, **self._named})
        return scope, settings, offers(scope, settings, self.models, self.expander)


def _coverage_gaps(used: Iterable[Offer], total: int) -> list[str]:
    behind = {offer.info.name.partition(":")[0]: offer.unfinished for offer in used if offer.unfinished}
    return [
        f"{name} covers {total - len(left):,} of {total:,} videos, "
        f"and not {name_some([v.id for v in left], 3)}."
        for name, left in behind.items()
    ]


def _weight_gaps(weights: Weights, scope: Scope, offered: Mapping[str, Offer]) -> list[str]:
    """The weighted sources that are missing. Weights that were tuned on something else earn a warning."""
    doubts = [
        f"on another revision of {name}"
        for name, revision in weights.revisions.items()
        if name in offered and offered[name].revision != revision
    ]
    if weights.revisions and weights.unit != scope.by:
        doubts.append(f"for ranking by {weights.unit}")
    if weights.revisions and weights.normalised_over != scope.describe():
        doubts.append(f"with scores scaled over the {weights.normalised_over}")
    if doubts:
        warnings.warn(f"The weights were tuned {' and '.join(doubts)}.", ShotseekWarning, stacklevel=4)
    missing = [name for name, weight in weights.weights.items() if weight and name not in offered]
    return [f"The library has no source {name}." for name in missing]
