"""Records as JSON, and files in and out. No name that a user chose is ever part of a header or a path."""

import shutil
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from starlette.responses import FileResponse, Response
from starlette.types import Receive, Scope, Send

from shotseek.errors import ShotseekError, UsageError
from shotseek.files import to_json

Content = TypeVar("Content")


def as_json(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """In ASCII, as the command line prints it, since a file's name need not be UTF-8."""
    text = to_json(value)
    return Response(text, status, headers, "application/json")


def refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return as_json({"detail": message}, status, headers)


def gives(media_type: str) -> dict[str, Any]:
    """The arguments of a route that answers with a file."""
    return {"response_class": Response, "responses": {200: {"content": {media_type: {}}}}}


def read_upload(data: bytes, name: str, read: Callable[[Path], Content]) -> Content:
    """Read an upload as the command line would read its file. An error calls it by `name`."""
    with tempfile.TemporaryDirectory(prefix="shotseek-") as folder:
        path = Path(folder, "upload")
        path.write_bytes(data)
        try:
            return read(path)
        except ShotseekError as error:
            raise UsageError(str(error).replace(str(path), name)) from error


def made_file(name: str, write: Callable[[Path], Path | None]) -> Response:
    """Send the file that `write` is given, or another that it returns, and then delete their folder."""
    folder = Path(tempfile.mkdtemp(prefix="shotseek-"))
    try:
        return _Download(write(folder / name) or folder / name, folder)
    except BaseException:
        shutil.rmtree(folder)
        raise


class _Download(FileResponse):
    def __init__(self, file: Path, folder: Path) -> None:
        super().__init__(file, filename=file.name)
        self._folder = folder

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            shutil.rmtree(self._folder)
