"""What topic, qrels and run files share: lines, and errors that name one."""

from collections.abc import Iterator

from shotseek.errors import FormatError
from shotseek.files import PathLike


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield each line that is not blank, stripped, with the number that an editor shows for it."""
    for number, line in enumerate(text.split("\n"), start=1):
        if stripped := line.removeprefix("\ufeff").strip():  # joined files keep their byte-order marks
            yield number, stripped


def line_error(path: PathLike, number: int, problem: str) -> FormatError:
    return FormatError(f"{path}, line {number}: {problem}")
