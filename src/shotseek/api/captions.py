"""Caption files, with no library needed."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from shotseek.api.arguments import Paths, list_footage, no_progress
from shotseek.api.outputs import check_text_output
from shotseek.config import Settings, gather
from shotseek.english import listed
from shotseek.errors import UsageError
from shotseek.files import PathLike
from shotseek.records import Progress, Unit
from shotseek.runs.caption_journal import write_captions
from shotseek.runs.caption_writing import CaptionFormat, RunHeader
from shotseek.runs.captions import Caption


def caption(
    paths: Paths = (),
    output: PathLike | None = None,
    *,
    by: Unit = "video",
    format: CaptionFormat | None = None,
    header: RunHeader | None = None,
    manifest: PathLike | None = None,
    progress: Progress = no_progress,
    on_row: Callable[[Caption], object] = lambda row: None,
    preset: str | None = None,
    config: PathLike | None = None,
    **settings: Any,
) -> Iterator[Caption]:
    """A caption for each video or shot. `on_row` is given each as soon as it is made.

    With `output`, the file is written before this returns, and a rerun keeps what is finished.
    Without, the rows are made as they are asked for.
    """
    from shotseek.indexing.captioning import caption_files, caption_stamp
    from shotseek.indexing.recipe import settle
    from shotseek.indexing.survey import name_videos

    chosen = settle({}, gather(preset, config, settings))
    _refuse_unused(settings, chosen)
    listing, ids = list_footage(paths, manifest)
    check_text_output(output, listing.files, manifest)
    videos = name_videos(listing.files, ids)
    rows = write_captions(
        lambda skip: caption_files(videos, chosen, by=by, skip=skip, progress=progress),
        output,
        format,
        videos=videos,
        stamp=caption_stamp(chosen, by),
        by=by,
        header=header,
    )

    def announced(row: Caption) -> Caption:
        on_row(row)
        return row

    stream = map(announced, rows)
    return stream if output is None else iter(list(stream))


def _refuse_unused(named: Mapping[str, Any], chosen: Settings) -> None:
    """Only what the call itself names counts, as a preset or a config file serves indexing too."""
    if named.get("passes") is not None and (others := [name for name in chosen.passes if name != "sounds"]):
        raise UsageError(
            f"Only sounds can be added to a caption. For {listed(others)}, "
            f"run `shotseek index --with {','.join(others)}`."
        )
    if named.get("tagger") is not None and "sounds" not in chosen.passes:
        raise UsageError(
            'A tagger is used only for sounds. Add `--with sounds`, or passes=["sounds"] in Python.'
        )
