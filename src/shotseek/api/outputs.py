"""Refuse, before any work, an output that would destroy something."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from shotseek.api.arguments import absolute, several
from shotseek.errors import UsageError
from shotseek.files import PathLike, is_text
from shotseek.media.listing import MEDIA_SUFFIXES, fingerprint
from shotseek.runs.sidecar import is_sidecar, sidecar_of
from shotseek.store.snapshot import Snapshot


def spare_inputs(output: PathLike, *inputs: object) -> None:
    """`inputs` are arguments as they were given, of which only paths count."""
    target = absolute(output)
    for given in inputs:
        for path in several(given) if isinstance(given, str | os.PathLike | Sequence) else ():
            if absolute(path) == target:
                raise UsageError(
                    f"Writing {output} would overwrite {path}, one of the inputs. Name another output."
                )


def check_text_output(output: PathLike | None, *inputs: object) -> None:
    """Text replaces only text, and so never footage or a part of a library."""
    if output is None:
        return
    spare_inputs(output, *inputs)
    if (target := absolute(output)).is_dir():
        raise UsageError(f"{output} is a folder. Name a file for the output.")
    if target.is_file() and (target.suffix.lower() in MEDIA_SUFFIXES or not is_text(target)):
        raise UsageError(f"Writing {output} would overwrite a file that is not text. Name another output.")


def check_run_output(output: PathLike | None, *inputs: object) -> None:
    """A run has a sidecar too, which the user has not named."""
    if output is None:
        return
    check_text_output(output, *inputs)
    spare_inputs(sidecar := sidecar_of(output), *inputs)
    if sidecar.exists() and not is_sidecar(sidecar):
        raise UsageError(
            f"The sidecar of {output} would overwrite {sidecar}, which is none. Name another output."
        )


def spare_library(snapshot: Snapshot, output: Path, files: Iterable[Path]) -> None:
    """For pictures and clips, which go to `files`. Content tells footage that has another name too."""
    if absolute(output).is_relative_to(snapshot.folder):
        raise UsageError(f"{output} is inside the library. Name another output.")
    by_path = {str(absolute(file)): file for file in files if file.is_file()}
    by_content = {fingerprint(file): file for file in by_path.values()}
    for video in snapshot.videos.values():
        if file := by_path.get(video.path) or (len(video.shots) and by_content.get(video.fingerprint)):
            raise UsageError(f"Writing {file} would overwrite the footage {video.id}. Name another output.")
