"""Hand hits to an editor."""

import os
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

from shotseek.api.arguments import no_progress
from shotseek.api.base import Opened
from shotseek.api.outputs import spare_inputs, spare_library
from shotseek.errors import UsageError
from shotseek.files import PathLike, user_path
from shotseek.records import Progress

if TYPE_CHECKING:
    from shotseek.export.choosing import Chosen
    from shotseek.export.formats import ExportReport


class Exporting(Opened):
    def export(
        self,
        hits: "Chosen | Iterable[Chosen] | Path",
        output: PathLike,
        *,
        format: str | None = None,
        trim: bool = False,
        handles: float = 0.0,
        rate: float | Fraction | str | None = None,
        progress: Progress = no_progress,
    ) -> "ExportReport":
        """Write hits in order: `clips`, `csv`, a contact `sheet`, or an `otio`, `edl` or `xml` timeline.

        `hits` may also be shots, ids, spans such as "VIDEO@12-15.5", or the `Path` of a file that lists them.
        `trim` keeps only the matching seconds of each hit, and `handles` adds seconds on both sides.
        `rate` is the timeline's. A hit that the format cannot take is reported, not raised.
        """
        from shotseek.export.choosing import choose
        from shotseek.export.formats import TIMELINES, format_of, replaced_files, write_selects
        from shotseek.export.timecode import named_rate

        target, snapshot = user_path(output), self._searcher.snapshot()
        format = format_of(target, format or ("clips" if str(output).endswith(("/", os.sep)) else None))
        if rate is not None and format not in TIMELINES:
            raise UsageError("Only a timeline takes a rate. Clips, tables and sheets keep each file's own.")
        spare_inputs(target, hits if isinstance(hits, Path) else None)
        selects = choose(snapshot, hits, trim=trim, handles=handles)
        spare_library(snapshot, target, replaced_files(selects, target, format))
        return write_selects(selects, target, format, None if rate is None else named_rate(rate), progress)
