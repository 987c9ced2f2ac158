"""Routes that show what the library holds. Each takes an id, and none takes the path of a file."""

from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated

import numpy as np
from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse

from shotseek.api.library import Library
from shotseek.api.watching import VideoRecord
from shotseek.errors import MediaError, UsageError
from shotseek.media.pictures import THUMBNAIL, is_still, to_jpeg
from shotseek.records import Shot, Status
from shotseek.store.catalogue import CATALOGUE
from shotseek.web import limits
from shotseek.web.playable import media_type
from shotseek.web.replies import as_json, gives, made_file
from shotseek.web.searching import Folder

VideoId = Annotated[str, Query(description="A video's id.")]
Seconds = Annotated[float, Query(ge=0, lt=1e9, description="Seconds from the start of playback.")]


@dataclass(frozen=True)
class Served:
    """The library that is served. `holds` is null until something has been indexed."""

    folder: Path
    holds: Status | None
    most_hits: int


@dataclass(frozen=True)
class Listed(VideoRecord):
    """A video, with its middle shot to stand for it."""

    shot: Shot


@dataclass(frozen=True)
class Watched(VideoRecord):
    """A video and how to play it. With no `media_type`, ask for spans. `unplayable` says what is wrong."""

    shots: list[Shot]
    media_type: str | None
    is_still: bool
    unplayable: str | None


def routes(library: Library, lanes: limits.Lanes) -> APIRouter:
    router = APIRouter()

    @router.get("/status", response_model=Served)
    def status() -> Response:
        """What `shotseek status --json` prints."""
        holds = library.status() if (library.folder / CATALOGUE).exists() else None
        return as_json(Served(library.folder, holds, limits.HITS))

    @router.get("/videos", response_model=list[Listed])
    def videos(
        within: Annotated[Folder | None, Query(description="Only the videos in this folder.")] = None,
        offset: Annotated[int, Query(ge=0, lt=1 << 31)] = 0,
        limit: Annotated[int, Query(ge=1, le=limits.HITS)] = 100,
    ) -> Response:
        """Videos in the order of their ids."""
        return as_json(
            [
                Listed(**vars(each), shot=library.shot(f"shot{each.video_id}_{(each.shot_count + 1) // 2}"))
                for each in islice(library.videos(within or ()), offset, offset + limit)
            ]
        )

    @router.get("/video", response_model=Watched)
    def video(video: VideoId) -> Response:
        """One video, with its shots."""
        record, shots = library.video(video), list(library.shots(video))
        try:
            still = is_still(path := library.file(video))
            kind, problem = None if still else media_type(path), None
        except MediaError as error:
            still, kind, problem = False, None, str(error)
        return as_json(
            Watched(**vars(record), shots=shots, media_type=kind, is_still=still, unplayable=problem)
        )

    @router.get("/thumbnail", **gives("image/jpeg"))
    def thumbnail(shot: Annotated[str, Query(description="A shot's id.")]) -> Response:
        """A shot's stored picture, which is there while its file is offline."""
        if (picture := library.shot(shot).thumbnail) is None:
            raise HTTPException(404, f"{shot} has no picture.")
        return Response(picture.read_bytes(), media_type="image/jpeg")

    @router.get("/frame", **gives("image/jpeg"))
    async def frame(
        request: Request,
        video: VideoId,
        time: Seconds,
        size: Annotated[int, Query(ge=16, le=1920, description="Pixels on the long side.")] = 384,
    ) -> Response:
        """The picture at one time."""
        return await lanes.frames.run(request, lambda: side_by_side(video, [time], size))

    @router.get("/strip", **gives("image/jpeg"))
    async def strip(
        request: Request,
        video: VideoId,
        start: Seconds,
        end: Seconds,
        frames: Annotated[int, Query(ge=1, le=20)] = 10,
    ) -> Response:
        """The middle frames of equal parts of a span, side by side."""
        times = [start + (end - start) * (part + 0.5) / frames for part in range(frames)]
        return await lanes.frames.run(request, lambda: side_by_side(video, times, THUMBNAIL.width))

    def side_by_side(video: str, times: list[float], size: int) -> Response:
        pictures = library.frames(video, times, size)
        if len({picture.shape for picture in pictures}) > 1:
            raise MediaError(f"{video} changes its shape in this span. Ask for single frames.")
        return Response(to_jpeg(np.hstack(pictures)), media_type="image/jpeg")

    @router.get("/file", **gives("video/mp4"))
    def file(video: VideoId) -> Response:
        """A video's own file, with ranges, if it has a `media_type`."""
        if (kind := media_type(path := library.file(video))) is None:
            raise MediaError(f"No browser plays {video} as it is. Ask for a span.")
        return FileResponse(path, media_type=kind)

    @router.get("/span", **gives("video/mp4"))
    async def span(request: Request, video: VideoId, start: Seconds, end: Seconds) -> Response:
        """Up to 30 seconds, converted to H.264 of at most 720p."""
        if not 0 < end - start <= limits.SPAN_SECONDS:
            raise UsageError(f"A span must end after its start, and within {limits.SPAN_SECONDS} s of it.")
        convert = partial(library.preview, video, start, end)
        return await lanes.conversions.run(request, lambda: made_file("span.mp4", convert))

    return router
