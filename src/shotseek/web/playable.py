"""Which files a browser may be given as they are."""

from pathlib import Path

from shotseek.media.source import open_source

_CONTAINERS = {"mov": "video/mp4", "matroska": "video/webm", "mp3": "audio/mpeg", "flac": "audio/flac"}
_PICTURES = {"h264", "hevc", "vp8", "vp9", "av1"}
_SOUNDS = {"aac", "mp3", "opus", "vorbis", "flac"}
_LATE_SECONDS = 0.1


def media_type(path: Path) -> str | None:
    """The type under which some browsers play a file, or None if all need it converted.

    A browser that lacks the picture's codec says so, and the page then asks for converted spans. The other
    faults are silent: no sound, the wrong one of two pictures, or a clock that does not start at 0.
    """
    with open_source(path) as source:
        container = (source.video or source.audio[0]).container
        sounds = {stream.codec_context and stream.codec.canonical_name for stream in source.audio}
        picture = source.video
        if picture and (picture.codec.canonical_name not in _PICTURES or len(container.streams.video) > 1):
            return None
        if not sounds <= _SOUNDS or (getattr(container, "start_time", 0) or 0) > _LATE_SECONDS * 1e6:
            return None
        return _CONTAINERS.get(container.format.name.partition(",")[0])
