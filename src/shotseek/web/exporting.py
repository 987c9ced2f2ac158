"""The route that hands hits to an editor."""

import warnings
import zipfile
from pathlib import Path

from fastapi import APIRouter, Request, Response
from pydantic import ConfigDict, Field

from shotseek.api.library import Library
from shotseek.errors import ShotseekWarning
from shotseek.export.formats import FORMATS
from shotseek.web import limits
from shotseek.web.replies import gives, made_file
from shotseek.web.searching import Body


class Clip(Body):
    """A hit, perhaps with other times. Its other keys are passed over: its file is found by its id."""

    model_config = ConfigDict(extra="ignore")

    shot_id: str
    start: float | None = None
    end: float | None = None
    time: float | None = None
    match_start: float | None = None
    match_end: float | None = None
    score: float | None = None
    text: str | None = None


class Export(Body):
    hits: list[Clip] = Field(min_length=1, max_length=limits.HITS)
    format: str = Field(json_schema_extra={"enum": [*FORMATS]})
    trim: bool = False
    """Keep only the matching seconds of each hit."""
    handles: float = 0
    """Seconds to add before and after each hit."""
    rate: float | str | None = None
    """The timeline's, such as 23.976."""


def routes(library: Library, lanes: limits.Lanes) -> APIRouter:
    router = APIRouter()

    @router.post("/export", **gives("application/octet-stream"))
    async def export(request: Request, body: Export) -> Response:
        """What `shotseek export` writes. Clips, and any other export of several files, come as a ZIP."""

        def write(output: Path) -> Path:
            arguments = body.arguments()
            arguments["hits"] = [hit.arguments() for hit in body.hits]
            report = library.export(output=output, **arguments)
            total = f"The export has {report.hits} of the {len(body.hits)} hits."
            for problem in report.problems and (total, *report.problems):  # a header holds only the first few
                warnings.warn(problem, ShotseekWarning, stacklevel=1)
            if output.is_file() and len(report.files) == 1:
                return output
            with zipfile.ZipFile(output.with_suffix(".zip"), "w") as archive:
                for file in report.files:
                    archive.write(file, file.name)
            return output.with_suffix(".zip")

        name = f"hits{FORMATS.get(body.format, '')}"
        return await lanes.downloads.run(request, lambda: made_file(name, write))

    return router
