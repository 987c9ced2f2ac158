"""Routes that search and ask."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from pydantic import AfterValidator, Base64Bytes, BaseModel, ConfigDict, Field

from shotseek.api.library import Library
from shotseek.avs.query import MAX_QUERY_CHARACTERS
from shotseek.fusion.weights import Weights
from shotseek.media.pictures import read_image
from shotseek.qa.answers import WINDOWS, Answer, Window
from shotseek.records import Hit, Unit
from shotseek.web import limits
from shotseek.web.replies import as_json, read_upload


def _absolute(path: Path) -> Path:
    if not path.is_absolute() or "\0" in str(path):
        raise ValueError("give the whole path of a folder, as /api/status lists them")
    return path


Folder = Annotated[Path, AfterValidator(_absolute)]


class Body(BaseModel):
    """A misspelt key is an error. A key that is left out takes the Python API's default."""

    model_config = ConfigDict(
        extra="forbid",
        str_max_length=MAX_QUERY_CHARACTERS,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
    )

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
    within: tuple[Folder, ...] = ()
    """Only the videos in these folders of the server."""
    fold: bool = False
    """Gather near duplicates under the best of them."""


class Search(Scoped):
    k: int = Field(10, ge=1, le=limits.HITS)
    by: Unit = "shot"


class Curve(Wanted):
    video: str
    """A video's id."""


class Question(Body):
    question: str
    video: str | None = None
    """The id of the one video to ask."""
    choices: tuple[str, ...] = Field((), max_length=limits.CHOICES)
    within: tuple[Folder, ...] = ()
    """Only the videos in these folders of the server."""


class Moments(Body):
    text: str
    video: str
    """A video's id."""
    k: int = Field(WINDOWS, ge=1, le=limits.HITS)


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
        return await lanes.searches.run(request, partial(by_id, library.curve, body))

    @router.post("/ask", response_model=Answer)
    async def ask(request: Request, body: Question) -> Response:
        """An answer with its evidence, as `shotseek ask --json` prints it."""
        return await lanes.questions.run(request, partial(by_id, library.ask, body))

    @router.post("/moments", response_model=list[Window])
    async def moments(request: Request, body: Moments) -> Response:
        """The windows of one video that best show a text."""
        return await lanes.questions.run(request, partial(by_id, library.moments, body))

    def by_id(call: Callable[..., object], body: Curve | Question | Moments) -> Response:
        """In Python, `video` may also be any file of this machine."""
        if body.video is not None:
            library.video(body.video)
        return as_json(call(**body.arguments()))

    return router
