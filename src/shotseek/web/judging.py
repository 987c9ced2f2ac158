"""Routes for participants. The marks stay with the client, and the server keeps nothing."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import Field

from shotseek.api.library import Library
from shotseek.api.watching import read_marks, write_marks
from shotseek.errors import UsageError
from shotseek.fusion.weights import Weights
from shotseek.runs.submission import Submission
from shotseek.runs.topics import read_topics, respelt
from shotseek.runs.writing import RunFormat
from shotseek.web import limits
from shotseek.web.replies import as_json, gives, made_file, read_upload
from shotseek.web.searching import Body, Scoped

_TAKES_TEXT: dict[str, Any] = {"requestBody": {"content": {"text/plain": {}}}}


class Topic(Body):
    topic: str
    text: str


class TopicMarks(Body):
    topic: str
    good: tuple[str, ...] = ()
    bad: tuple[str, ...] = ()


class TopicSearch(Scoped):
    topic: str


class Qrels(Body):
    topics: list[TopicMarks]


class ManualRun(Body):
    topics: list[TopicSearch] = Field(min_length=1, max_length=limits.TOPICS)
    format: RunFormat = "trec"
    team: str = Submission.team


async def _body(request: Request) -> bytes:
    return await request.body()


Upload = Annotated[bytes, Depends(_body)]
Name = Annotated[str, Query(description="What errors call the file.")]
Ids = Annotated[Sequence[str], Query(description="Your topic ids. Given 701, NIST's 1701 comes back as 701.")]


def routes(library: Library, lanes: limits.Lanes, weights: Weights | None) -> APIRouter:
    router = APIRouter()

    @router.post("/topics", response_model=list[Topic], openapi_extra=_TAKES_TEXT)
    def topics(data: Upload, name: Name = "The topic file") -> Response:
        """Read the topic file that is the body."""
        texts = read_upload(data, name, read_topics)
        return as_json([{"topic": topic, "text": text} for topic, text in texts.items()])

    @router.post("/marks", response_model=list[TopicMarks], openapi_extra=_TAKES_TEXT)
    def marks(data: Upload, name: Name = "The qrels", topics: Ids = ()) -> Response:
        """Read the qrels that are the body."""
        judged, is_known = read_upload(data, name, read_marks), library.known_ids()
        shots = (shot for marked in judged.values() for shot in (*marked["good"], *marked["bad"]))
        if stray := next((shot for shot in shots if not is_known(shot)), None):
            raise UsageError(f"{name} judges {stray}, which is no shot here. Open qrels of this library.")
        spelt = respelt(judged, topics)
        return as_json([{"topic": spelt[topic], **marked} for topic, marked in judged.items()])

    @router.post("/qrels", **gives("text/plain"))
    def qrels(body: Qrels) -> Response:
        """Marks as qrels, which `tune` and `eval avs` read."""
        return made_file("qrels.txt", lambda file: write_marks(_by_topic(body.topics), file))

    @router.post("/run", **gives("text/plain"))
    async def run(request: Request, body: ManualRun) -> Response:
        """A run of each topic's own search, with its good shots first and without its bad ones."""

        def write(file: Path) -> None:
            submission = Submission(team=body.team)
            library.manual_run(_by_topic(body.topics), file, submission=submission, weights=weights)

        name = "run.xml" if body.format == "xml" else "run.txt"
        return await lanes.downloads.run(request, lambda: made_file(name, write))

    return router


def _by_topic(listed: Sequence[TopicMarks | TopicSearch]) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for each in listed:
        if each.topic in found:
            raise UsageError(f"Topic {each.topic} is given twice. Give each once.")
        found[each.topic] = each.arguments()
        del found[each.topic]["topic"]
    return found
