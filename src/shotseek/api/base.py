"""What every part of `Library` shares."""

import os
from typing import Any

from shotseek.api.arguments import absolute
from shotseek.avs.searcher import Searcher
from shotseek.config import Settings, gather, validated
from shotseek.files import PathLike
from shotseek.store.cache import Cache, open_cache


class Opened:
    def __init__(
        self,
        folder: PathLike | None = None,
        *,
        preset: str | None = None,
        config: PathLike | None = None,
        **settings: Any,
    ) -> None:
        self.folder = absolute(folder or os.environ.get("SHOTSEEK_LIBRARY") or ".shotseek")
        self._named = gather(preset, config, settings)
        self._searcher = Searcher(self.folder, self._named)

    def _settings(self) -> Settings:
        """What was named, over what the library remembers. There need be no library yet."""
        remembered = snapshot.settings if (snapshot := self._searcher.snapshot_if_any()) else {}
        return validated({**remembered, **self._named})

    def _cache(self) -> Cache:
        return open_cache(validated(self._named))

    def __repr__(self) -> str:
        return f"Library({str(self.folder)!r})"
