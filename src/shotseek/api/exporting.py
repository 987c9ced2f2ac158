"""Hand hits to an editor."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

from shotseek.api.arguments import absolute, no_progress, spare
from shotseek.api.base import Opened
from shotseek.errors import UsageError
from shotseek.files import PathLike, user_path
from shotseek.media.listing import fingerprint
from shotseek.records import Progress
from shotseek.store.catalogue import Video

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
        format = format_of(target, format)
        if rate is not None and format not in TIMELINES:
            raise UsageError("Only a timeline takes a rate. Clips, tables and sheets keep each file's own.")
        if target.is_file():
            spare(target, hits if isinstance(hits, Path) else None)
        if absolute(target).is_relative_to(self.folder):
            raise UsageError(f"{target} is inside the library. Name another output.")
        selects = choose(snapshot, hits, trim=trim, handles=handles)
        _spare_footage(replaced_files(selects, target, format), snapshot.videos.values())
        return write_selects(selects, target, format, None if rate is None else named_rate(rate), progress)


def _spare_footage(outputs: Iterable[Path], videos: Iterable[Video]) -> None:
    """The content tells a file that is indexed under another name: through a link, or in another case."""
    by_path = {str(absolute(output)): output for output in outputs}
    by_content = {fingerprint(output): output for output in by_path.values()}
    for video in videos:
        if output := by_path.get(video.path) or (len(video.shots) and by_content.get(video.fingerprint)):
            raise UsageError(f"Writing {output} would overwrite the footage {video.id}. Name another output.")
