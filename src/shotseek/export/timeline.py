"""Selects in a row on an editing timeline, written through OpenTimelineIO."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import opentimelineio as otio
from opentimelineio.opentime import RationalTime, TimeRange

from shotseek.errors import ShotseekWarning
from shotseek.export.selects import Select, one_line
from shotseek.export.timecode import RATES, Timebase, nearest_rate
from shotseek.files import write_text

_START = "01:00:00:00"
_STILL_SECONDS = 5
_MOST_EVENTS = 999  # in one EDL
_MOST_CHANNELS = 16
_EVENT = re.compile(r"^(\d{3}  AX +)V {4}", re.MULTILINE)


def write_otio(selects: Sequence[Select], output: Path, rate: Fraction | None) -> list[Path]:
    """Each clip keeps its own rate, whatever that is, and has a marker at its best frame."""
    sequence = _sequence_timebase(selects, rate)
    clips = [_clip(select, select.timebase or sequence) for select in selects]
    for select, clip in zip(selects, clips, strict=True):
        if select.time is not None and not select.is_still:
            timebase = select.timebase or sequence
            best = _range(select.origin(timebase) + select.frame_at(select.time, timebase), 0, timebase)
            clip.markers.append(otio.schema.Marker(one_line(select.text or "Best match"), best))
    tracks = [
        _track("V1", "Video", clips, [bool(select.info.width) for select in selects]),
        _track("A1", "Audio", clips, [bool(select.info.audio) for select in selects]),
    ]
    write_text(output, otio.adapters.write_to_string(_timeline(output, sequence, tracks), "otio_json"))
    return [output]


def write_xml(selects: Sequence[Select], output: Path, rate: Fraction | None) -> list[Path]:
    """Final Cut Pro 7 XML, which has a track for each channel of sound."""
    sequence = _sequence_timebase(selects, rate)
    clips, channels = [], list(map(_channels, selects))
    for select, count in zip(selects, channels, strict=True):
        timebase = _standard_timebase(select, sequence)
        clips.append(clip := _clip(select, timebase))
        media = {
            "video": _size(select) if select.info.width else None,
            "audio": count and {"channelcount": count},
        }
        clip.media_reference.metadata["fcp_xml"] = {
            "timecode": _display_format(timebase),
            "media": {kind: facts for kind, facts in media.items() if facts},
        }
    tracks = [_track("V1", "Video", clips, [bool(select.info.width) for select in selects])]
    for channel in range(1, max(channels) + 1):
        tracks.append(_track(f"A{channel}", "Audio", clips, [count >= channel for count in channels]))
        for item in tracks[-1]:
            item.metadata["fcp_xml"] = {"sourcetrack": {"mediatype": "audio", "trackindex": channel}}
    timeline = _timeline(output, sequence, tracks)
    timeline.metadata["fcp_xml"] = {"timecode": _display_format(sequence)}
    if moving := [select for select in selects if select.timebase]:
        first = next((select for select in moving if select.timebase == sequence), moving[0])
        timeline.metadata["fcp_xml"]["media"] = {"video": {"format": _size(first)}}
    write_text(output, otio.adapters.write_to_string(timeline, "fcp_xml"))
    return [output]


def write_edl(selects: Sequence[Select], output: Path, rate: Fraction | None) -> list[Path]:
    """An EDL has one timebase, so footage of each other goes into a list of its own, such as NAME.25.edl."""
    sequence = _sequence_timebase(selects, rate)
    groups: dict[Timebase, list[Select]] = {sequence: []}
    for select in selects:
        groups.setdefault(_standard_timebase(select, sequence), []).append(select)
    files: list[Path] = []
    for timebase, group in groups.items():
        for part, first in enumerate(range(0, len(group), _MOST_EVENTS), start=1):
            stem = f"{output.stem}.{timebase}{f'.{part}' if part > 1 else ''}"
            files.append(output.with_stem(stem) if files else output)
            write_text(files[-1], _edl(group[first : first + _MOST_EVENTS], timebase, files[-1]))
    if len(files) > 1:
        message = (
            f"An EDL holds one frame rate and {_MOST_EVENTS} events, so there are {len(files)} of them. "
            "An .otio or .xml timeline holds all the hits."
        )
        warnings.warn(message, ShotseekWarning, stacklevel=4)
    return files


def _edl(selects: Sequence[Select], timebase: Timebase, file: Path) -> str:
    # The adapter takes 29.97 for drop-frame. Told of 30 frames a second, it gives the non-drop labels.
    labelled = timebase if timebase.drop_frame else Timebase(Fraction(timebase.base))
    clips = [_clip(select, timebase) for select in selects]
    for select, clip in zip(selects, clips, strict=True):
        span = clip.source_range
        clip.source_range = _range(span.start_time.value, span.duration.value, labelled)
        clip.metadata["cmx_3600"] = {"reel": "AX", "comments": [f"SHOT: {one_line(select.shot_id)}"]}
    timeline = _timeline(file, labelled, [otio.schema.Track(children=clips)])
    # The adapter leaves out the timeline's start, the counting mode and the sound.
    timeline.tracks[0].insert(0, otio.schema.Gap(duration=timeline.global_start_time))
    text = otio.adapters.write_to_string(timeline, "cmx_3600", rate=float(labelled.rate))
    text = text.replace("\n", f"\nFCM: {'' if timebase.drop_frame else 'NON-'}DROP FRAME\n", 1)
    kinds = map(_edl_channels, selects)
    return _EVENT.sub(lambda event: f"{event[1]}{next(kinds):5}", text)


def _edl_channels(select: Select) -> str:
    return (("V", "B", "AA/V") if select.info.width else ("A", "A", "AA"))[min(_channels(select), 2)]


def _sequence_timebase(selects: Sequence[Select], rate: Fraction | None) -> Timebase:
    """That of most of the selects, among those that suit `rate` if it is given."""
    owns = filter(None, (select.timebase for select in selects))
    suited = (own if own.rate in RATES else Timebase(nearest_rate(own.rate)) for own in owns)
    counts = Counter(timebase for timebase in suited if rate in (None, timebase.rate))
    return max(counts, key=counts.__getitem__, default=Timebase(rate or Fraction(25)))


def _standard_timebase(select: Select, sequence: Timebase) -> Timebase:
    """EDL and XML know only the standard rates. Other footage is placed by time, in the sequence's frames."""
    own = select.timebase
    return own if own and own.rate in RATES else sequence


def _timeline(file: Path, sequence: Timebase, tracks: Sequence[Any]) -> Any:
    start = RationalTime(sequence.frame(_START), float(sequence.rate))
    used = [track for track in tracks if track.kind == "Video" or track.find_clips()]
    return otio.schema.Timeline(one_line(file.stem) or "selects", used, start)


def _track(name: str, kind: str, clips: Sequence[Any], present: Sequence[bool]) -> Any:
    items = [
        clip.clone() if is_there else otio.schema.Gap(duration=clip.duration())
        for clip, is_there in zip(clips, present, strict=True)
    ]
    return otio.schema.Track(name, items, kind=kind)


def _clip(select: Select, timebase: Timebase) -> Any:
    frames = range(_STILL_SECONDS * timebase.base) if select.is_still else select.frames(timebase)
    origin, length = select.origin(timebase), select.frame_at(select.info.duration, timebase)
    file = otio.schema.ExternalReference(
        select.path.as_uri(), _range(origin, max(length, frames.stop), timebase)
    )
    file.name = select.name
    found = {"rank": select.rank, "shot_id": select.shot_id, "score": select.score}
    return otio.schema.Clip(
        select.name, file, _range(origin + frames.start, len(frames), timebase), {"shotseek": found}
    )


def _range(first: int, length: int, timebase: Timebase) -> Any:
    return TimeRange(RationalTime(first, float(timebase.rate)), RationalTime(length, float(timebase.rate)))


def _channels(select: Select) -> int:
    count = 0
    for layout in select.info.audio:
        with suppress(ValueError):  # a track that cannot be decoded
            count += av.AudioLayout(layout).nb_channels
    return min(count, _MOST_CHANNELS)


def _size(select: Select) -> dict[str, Any]:
    return {"samplecharacteristics": {"width": select.info.width, "height": select.info.height}}


def _display_format(timebase: Timebase) -> dict[str, str]:
    return {"displayformat": "DF" if timebase.drop_frame else "NDF"}
