"""Bring a library up to date with a listing of files."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from shotseek.config import Settings
from shotseek.errors import ShotseekError, UsageError
from shotseek.indexing.passes import Pass
from shotseek.indexing.pipeline import Job, Result
from shotseek.indexing.recipe import prepare, settle
from shotseek.indexing.survey import Found, survey
from shotseek.indexing.text_index import with_text
from shotseek.media.decode import Decoded
from shotseek.media.master import Boundaries, find_master_file, read_master_shots
from shotseek.models.checkpoint import digest
from shotseek.records import FileReport, Output, Progress
from shotseek.store.catalogue import info_json
from shotseek.store.snapshot import Contents
from shotseek.store.writer import Update, Writer

Runner = Callable[[Sequence[Job], Sequence[Pass], Settings, Callable[[float], None]], Iterator[list[Result]]]
"""Runs jobs on this machine or on a cluster."""


@dataclass(frozen=True)
class _Cutting:
    """How a video is divided into shots, and the name under which the catalogue remembers that."""

    shots: Literal["detect", "whole"] | Boundaries
    name: str


def index_files(
    writer: Writer,
    files: Sequence[Path],
    named: Mapping[str, Any],
    *,
    manifest: Mapping[Path, str],
    reindex: bool,
    runner: Runner,
    progress: Progress,
) -> list[FileReport]:
    """Do what is missing for `files`, under the settings that the user `named` and those remembered."""
    contents = writer.contents()
    settings = settle(contents.settings, named)
    found = survey(files, contents.videos, manifest, adopt=settings.shots not in ("detect", "whole"))
    cuttings = _cuttings(found, settings.shots, reindex=reindex, insist="shots" in named)
    recipe = prepare(writer, settings, contents.passes)
    passes = recipe.passes
    writer.commit([update for item in found if (update := _first_update(item, contents))])

    for tier in sorted({step.tier for step in passes}):
        steps = [step for step in passes if step.tier == tier]
        plan = [(item, job) for item in found if (job := _job(item, steps, cuttings, contents))]
        if not plan:
            continue
        items, jobs = zip(*plan, strict=True)
        advance = partial(progress, ", ".join(step.name for step in steps), sum(job.size for job in jobs))
        for results in runner(jobs, steps, settings, advance):
            done = [items[result.job] for result in results]
            updates = [
                _update(
                    item,
                    result.outcome,
                    with_text(result.outputs, recipe.embedders),
                    cuttings.pop(item.video.id, None),
                )
                for item, result in zip(done, results, strict=True)
            ]
            for item, video in zip(done, writer.commit(updates), strict=True):
                item.video = video
        contents = writer.contents()
    return [_report(item, contents, passes[0].name) for item in found]


def _cuttings(found: Sequence[Found], shots: str, *, reindex: bool, insist: bool) -> dict[str, _Cutting]:
    """How to cut each video that needs its shots made. With `insist`, other shots than these are refused."""
    cuttings = {}
    for item in found:
        video = item.video
        needed = (
            reindex or item.changed or video.status in ("pending", "failed") or video.cutting == "imported"
        )
        if item.problem or not (needed or insist):
            continue
        try:
            cutting = _cutting(shots, item)
        except ShotseekError as error:
            item.problem = str(error)
            continue
        if needed:
            cuttings[video.id] = cutting
        elif cutting.name != video.cutting:
            raise UsageError(
                f"{item.path} is already indexed with other shots ({video.cutting}). New boundaries "
                "would make its shot ids mean other pictures: add --reindex if you want that."
            )
    return cuttings


def _cutting(shots: str, item: Found) -> _Cutting:
    if shots == "detect" or shots == "whole":
        return _Cutting("detect" if shots == "detect" else "whole", shots)
    boundaries = read_master_shots(find_master_file(Path(shots), item.video.id, item.path))
    if item.video.cutting == "imported" and len(boundaries.spans) < len(item.video.shots):
        raise UsageError(f"The master shots of {item.path} are fewer than the shots imported under its id.")
    return _Cutting(boundaries, f"master {digest(repr(boundaries))[:12]}")


def _first_update(item: Found, contents: Contents) -> Update | None:
    """Record a new or moved file before any work, which fixes its id and shows what is still to do."""
    if item.problem:
        _fail(item, item.problem)
    return Update(item.video) if item.video != contents.videos.get(item.video.id) else None


def _job(
    item: Found, steps: Sequence[Pass], cuttings: Mapping[str, _Cutting], contents: Contents
) -> Job | None:
    if item.problem:
        return None
    if cutting := cuttings.get(item.video.id):
        return Job(item.path, item.size, cutting.shots, tuple(step.name for step in steps), thumbnails=True)
    done = [contents.finished.get(step.name, {}).get(item.video.id) for step in steps]
    missing = tuple(
        step.name for step, was in zip(steps, done, strict=True) if not was or was.stamp != step.stamp
    )
    if not missing:
        return None
    return Job(item.path, item.size, Boundaries.from_seconds(item.video.shots), missing, thumbnails=False)


def _update(
    item: Found, decoded: Decoded | ShotseekError, outputs: Mapping[str, Output], cutting: _Cutting | None
) -> Update:
    old = item.video
    if not isinstance(decoded, Decoded):
        _fail(item, str(decoded))
        return Update(item.video)
    item.worked = True
    if cutting is None:
        return Update(old, outputs)
    video = replace(
        old,
        stat=item.stat,
        fingerprint=item.fingerprint,
        status="partial" if decoded.problem else "ok",
        problem=decoded.problem,
        cutting=cutting.name,
        info_json=info_json(decoded.info),
        shots=decoded.shots,
    )
    # Rows of other passes, imported ones above all, stay for as long as their shots do.
    same_shots = old.cutting == "imported" or old.shots.tolist() == decoded.shots.tolist()
    return Update(video, outputs, fresh=item.changed or not same_shots, thumbnails=decoded.thumbnails)


def _fail(item: Found, problem: str) -> None:
    """A failure is stored only for a video without rows, so that it never hides an earlier success."""
    item.problem = problem
    if item.video.status in ("pending", "failed"):
        item.video = replace(item.video, status="failed", problem=problem)


def _report(item: Found, contents: Contents, encoder: str) -> FileReport:
    video = item.video
    done = contents.finished.get(encoder, {}).get(video.id)
    return FileReport(
        path=item.path,
        video_id=video.id,
        status="failed" if item.problem else "partial" if video.status == "partial" else "ok",
        duration=video.info.duration,
        shots=len(video.shots),
        frames=done.frames if done else 0,
        problem=item.problem or video.problem,
        changed=item.worked,
    )
