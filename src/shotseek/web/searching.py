"""Routes that search and ask."""

from pathlib import Path
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import Base64Bytes, BaseModel, ConfigDict, Field

from shotseek.api.library import Library
from shotseek.fusion.weights import Weights
from shotseek.media.pictures import read_image
from shotseek.records import Hit, Unit
from shotseek.web import limits
from shotseek.web.replies import as_json, read_upload


class Body(BaseModel):
    """A misspelt key is an error. A key that is left out takes the Python API's default."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    def arguments(self) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in self.model_fields_set}
        if given.get("image") is not None:
            given["image"] = read_upload(given["image"], "The image", read_image)
        return given


class Wanted(Body):
    text: str = ""
    """What the picture shows. Words in quotes must be spoken."""
    image: Base64Bytes | None = None
    """A picture file, in base64."""
    like: tuple[str, ...] = ()
    """Shot ids, or spans such as `VIDEO@12-15.5`."""
    avoid: tuple[str, ...] = ()
    """What should not be seen."""
    good: tuple[str, ...] = ()
    """Shots that were marked good."""
    bad: tuple[str, ...] = ()
    """Shots that were marked bad, which are left out."""


class Scoped(Wanted):
    then: str = ""
    """What must follow in the same video."""
    within: tuple[Path, ...] = ()
    """Only the videos in these folders of the server."""
    fold: bool = False
    """Gather near duplicates under the best of them."""


class Search(Scoped):
    k: int = Field(10, ge=1, le=limits.HITS)
    by: Unit = "shot"


class Curve(Wanted):
    video: str
    """A video's id."""


def routes(library: Library, lanes: limits.Lanes, weights: Weights | None) -> APIRouter:
    router = APIRouter()

    @router.post("/search", response_model=list[Hit])
    async def search(request: Request, body: Search) -> Response:
        """Ranked hits, as `shotseek search --json` prints them."""
        return await lanes.searches.run(
            request, lambda: as_json(library.search(**body.arguments(), weights=weights))
        )

    @router.post("/curve", response_model=list[tuple[float, float]])
    async def curve(request: Request, body: Curve) -> Response:
        """The time of each stored frame of a video, and its cosine with a query."""
        return await lanes.searches.run(request, lambda: as_json(library.curve(**body.arguments())))

    return router
