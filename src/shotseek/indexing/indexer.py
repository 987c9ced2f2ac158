"""Bring a library up to date with a listing of files."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from shotseek.english import name_some
from shotseek.errors import ShotseekError, ShotseekWarning
from shotseek.indexing.cluster import Tier, run_on_ray
from shotseek.indexing.cutting import Cutting, is_master, plan_cuttings
from shotseek.indexing.passes import Pass
from shotseek.indexing.pipeline import Job, run_jobs
from shotseek.indexing.recipe import prepare, settle
from shotseek.indexing.survey import Found, survey
from shotseek.media.decode import Decoded
from shotseek.media.master import Boundaries
from shotseek.records import FileReport, Output, Progress
from shotseek.store.catalogue import IMPORTED, info_json
from shotseek.store.snapshot import Contents
from shotseek.store.writer import Update, Writer

_log = logging.getLogger(__name__)


def index_files(
    writer: Writer,
    files: Sequence[Path],
    named: Mapping[str, Any],
    *,
    manifest: Mapping[Path, str],
    reindex: bool,
    progress: Progress,
    ray: str | None = None,
) -> list[FileReport]:
    """Do what is missing for `files`, under the settings that the user `named` and those remembered."""
    contents = writer.contents()
    settings = settle(contents.settings, named)
    found = survey(files, contents.videos, manifest, exact_ids=is_master(settings.shots))
    cuttings = plan_cuttings(found, settings.shots, named="shots" in named, reindex=reindex)
    recipe = prepare(writer, settings, contents.passes)
    passes = recipe.passes
    away = {item.displaced.id: Update(item.displaced) for item in found if item.displaced}
    writer.commit([*away.values(), *filter(None, (_first_update(item, contents) for item in found))])
    if away:
        _log.info("Kept, and offline while other recordings have their paths: %s.", name_some(away))

    for tier in sorted({step.tier for step in passes}):
        steps = recipe.tier(tier)
        plan = [(item, job) for item in found if (job := _job(item, steps, cuttings, contents))]
        if not plan:
            continue
        items, jobs = zip(*plan, strict=True)
        advance = partial(progress, ", ".join(step.name for step in steps), sum(job.size for job in jobs))
        if ray:
            running = run_on_ray(ray, jobs, Tier(tier, settings, writer.contents().passes), advance)
        else:
            running = run_jobs(jobs, steps, settings, advance, recipe.embedders)
        with closing(running):  # an error that a caller keeps must not keep the processes too
            for results in running:
                done = [items[result.job] for result in results]
                updates = [
                    _update(item, result.outcome, result.outputs, cuttings.pop(item.video.id, None))
                    for item, result in zip(done, results, strict=True)
                ]
                _warn_of_lost_imports(updates, contents)
                for item, video in zip(done, writer.commit(updates), strict=True):
                    if len(item.video.shots) and item.video.fingerprint != video.fingerprint:
                        _log.info("Replaced: %s has changed, so %s has new shots.", item.path, video.id)
                    item.video = video
        contents = writer.contents()
    return [_report(item, contents, passes[0].name) for item in found]


def _first_update(item: Found, contents: Contents) -> Update | None:
    """Record a new or moved file before any work, which fixes its id and shows what is still to do."""
    if item.problem:
        _fail(item, item.problem)
    return Update(item.video) if item.video != contents.videos.get(item.video.id) else None


def _job(
    item: Found, steps: Sequence[Pass], cuttings: Mapping[str, Cutting], contents: Contents
) -> Job | None:
    if item.problem:
        return None
    if cutting := cuttings.get(item.video.id):
        return Job(item.path, item.size, cutting.shots, tuple(step.name for step in steps), thumbnails=True)
    done = [contents.finished.get(step.name, {}).get(item.video.id) for step in steps]
    missing = tuple(
        step.name for step, was in zip(steps, done, strict=True) if not was or was.stamp != step.stamp
    )
    thumbnails = not item.video.thumbnails and not steps[0].tier  # a repair has dropped them
    if not (missing or thumbnails):
        return None
    return Job(item.path, item.size, Boundaries.from_seconds(item.video.shots), missing, thumbnails)


def _update(
    item: Found, decoded: Decoded | ShotseekError, outputs: Mapping[str, Output], cutting: Cutting | None
) -> Update:
    old = item.video
    if (upset := item.upset()) or not isinstance(decoded, Decoded):
        _fail(item, upset or str(decoded))
        return Update(item.video)
    item.worked = True
    if cutting is None:
        return Update(old, outputs, thumbnails=None if old.thumbnails else decoded.thumbnails)
    video = replace(
        old,
        stat=item.stat,
        fingerprint=item.fingerprint,
        status="partial" if decoded.problem else "ok",
        problem=decoded.problem,
        cutting=cutting.setting,
        cut_identity=cutting.identity,
        info_json=info_json(decoded.info),
        shots=decoded.shots,
    )
    # Rows of other passes, imported ones above all, stay for as long as their shots do.
    same_shots = old.cutting == IMPORTED or old.shots.tolist() == decoded.shots.tolist()
    return Update(video, outputs, fresh=item.changed or not same_shots, thumbnails=decoded.thumbnails)


def _warn_of_lost_imports(updates: Sequence[Update], contents: Contents) -> None:
    for name in (name for name, info in contents.passes.items() if info.imported):
        for video in (u.video for u in updates if u.fresh and u.video.id in contents.finished[name]):
            message = (
                f"{video.id} has new shots or new content, so its vectors in {name} must be imported again."
            )
            warnings.warn(message, ShotseekWarning, stacklevel=2)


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
