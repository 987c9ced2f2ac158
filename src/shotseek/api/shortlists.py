"""The optional FAISS indexes of a very large library."""

import shutil
import warnings
from typing import TYPE_CHECKING

from shotseek.api.base import Opened
from shotseek.avs.shortlist import FOLDER, record_file
from shotseek.errors import ShotseekError, ShotseekWarning, UsageError, require_extra

if TYPE_CHECKING:
    from shotseek.avs.shortlisting import ShortlistReport


class Shortlisting(Opened):
    def shortlist(self, *, rebuild: bool = False) -> list["ShortlistReport"]:
        """Give each encoder a FAISS index, from which searches by shot then pick the rows to score.

        `index`, `import_` and `remove` keep it up to date.
        """
        from shotseek.avs.shortlisting import LEAST_FRAMES

        reports = self._update_shortlists(rebuild=rebuild, all_encoders=True)
        if not reports:
            raise UsageError(f"No encoder has {LEAST_FRAMES:,} frames, so the exact scan is quicker.")
        return reports

    def drop_shortlists(self) -> None:
        from shotseek.store.writer import open_writer

        with open_writer(self.folder, create=False) as writer:
            shutil.rmtree(self.folder / FOLDER, ignore_errors=True)
            writer.remember(writer.contents().settings)  # a commit, which readers notice

    def _follow_changes(self) -> None:
        if any((self.folder / FOLDER).glob("*.json")):
            try:
                self._update_shortlists(rebuild=False, all_encoders=False)
            except ShotseekError as error:  # the change itself is done
                warnings.warn(f"The shortlists are out of date. {error}", ShotseekWarning, stacklevel=3)

    def _update_shortlists(self, *, rebuild: bool, all_encoders: bool) -> list["ShortlistReport"]:
        from shotseek.avs.shortlisting import LEAST_FRAMES, sweep, update
        from shotseek.store.writer import open_writer

        require_extra("faiss", "faiss")
        with open_writer(self.folder, create=False) as writer:
            writer.tidy()  # or merging would rename the segments afterwards
            (self.folder / FOLDER).mkdir(exist_ok=True)
            reports = [
                update(scanner, rebuild=rebuild)
                for name, scanner in self._searcher.scanners().items()
                if scanner.index.frames >= LEAST_FRAMES
                and (all_encoders or record_file(self.folder, name).exists())
            ]
            writer.remember(writer.contents().settings)  # a commit, which readers notice
            sweep(self.folder, (report.source for report in reports))
        return reports
