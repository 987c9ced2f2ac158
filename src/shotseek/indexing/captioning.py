"""Caption files with no library."""

from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from shotseek.caching import digest
from shotseek.config import Settings
from shotseek.english import counted
from shotseek.errors import MediaError, ShotseekError, UsageError
from shotseek.indexing.captions import CaptionPass
from shotseek.indexing.cutting import cutting_of
from shotseek.indexing.passes import Pass
from shotseek.indexing.pipeline import Job, run_jobs
from shotseek.media.decode import Decoded
from shotseek.media.master import Boundaries
from shotseek.models.checkpoint import full_spec, resolve, short_name
from shotseek.records import Evidence, Progress, Unit, known
from shotseek.runs.captions import Caption
from shotseek.store.catalogue import Video
from shotseek.vtt.sounds import add_sounds, tags_of


@dataclass
class _File:
    path: Path
    video_id: str
    outcome: Decoded | ShotseekError | None = None  # None until it has been read
    captions: Sequence[Evidence] = ()
    sounds: Sequence[Evidence] = ()


def caption_stamp(settings: Settings, by: Unit) -> str:
    """Stands for all that shapes the captions, so that a rerun knows which it may keep."""
    passes = [(step.checkpoint, step.stamp) for step in _passes(settings)]
    return digest(repr([passes, settings.endpoint, _cutting(settings, by)]))


def caption_files(
    videos: Mapping[Path, str],
    settings: Settings,
    *,
    by: Unit = "video",
    skip: Collection[Path] = (),
    progress: Progress = lambda stage, total, done: None,
) -> Iterator[Caption | None]:
    """Yield each file's rows and then a None, in the order of `videos`. A bad file gives one failed row."""
    cutting, passes = _cutting(settings, by), _passes(settings)
    model = "+".join(short_name(full_spec(spec)) for spec in dict.fromkeys(settings.captioners))
    waiting = deque(_File(path, video_id) for path, video_id in videos.items() if path not in skip)
    for _ in _read(list(waiting), cutting, passes, settings, progress):
        while waiting and waiting[0].outcome:
            yield from _rows(waiting.popleft(), by, model)
            yield None


def _cutting(settings: Settings, by: Unit) -> str:
    if by not in ("video", "shot"):
        raise UsageError(f"by must be video or shot, not {by!r}.")
    return settings.shots if by == "shot" else "whole"


def _passes(settings: Settings) -> list[Pass]:
    """The pass that captions, and then the one that listens if it is wanted."""
    passes: list[Pass] = [CaptionPass(settings, resolve)]
    if "sounds" in settings.passes:
        from shotseek.indexing.sound_passes import SoundPass

        passes.append(SoundPass(resolve(full_spec(settings.tagger)), settings))
    return passes


def _read(
    files: Sequence[_File], cutting: str, passes: Sequence[Pass], settings: Settings, progress: Progress
) -> Iterator[None]:
    """Fill in the files, and pause whenever some have got their outcome."""
    captions, *listening = passes
    plan = []
    for file in files:
        try:
            size = file.path.stat().st_size
            shots = cutting_of(cutting, file.video_id, file.path).shots
            plan.append((file, Job(file.path, size, shots, (captions.name,), thumbnails=False)))
        except OSError as error:
            file.outcome = MediaError(f"Cannot read {file.path}: {error.strerror}")
        except ShotseekError as error:
            file.outcome = error
    yield
    if not plan:
        return
    for step in reversed(passes):  # the tagger loads sooner, so it fails sooner
        step.describe()
    readable, jobs = zip(*plan, strict=True)
    advance = partial(progress, captions.name, sum(job.size for job in jobs))
    for results in run_jobs(jobs, [captions], settings, advance):
        for result in results:
            file, output = readable[result.job], result.outputs.get(captions.name)
            file.outcome, file.captions = result.outcome, output.evidence if output else ()
        for step in listening:
            _listen([readable[result.job] for result in results], step, settings)
        yield


def _listen(files: Sequence[_File], step: Pass, settings: Settings) -> None:
    """Sound is read apart from the picture, once the shots are known."""
    audible = [
        (file, file.outcome)
        for file in files
        if isinstance(file.outcome, Decoded) and file.outcome.info.audio
    ]
    jobs = [
        Job(file.path, 0, Boundaries.from_seconds(decoded.shots), (step.name,), thumbnails=False)
        for file, decoded in audible
    ]
    for results in run_jobs(jobs, [step], settings, lambda done: None):
        for result in results:
            file, decoded = audible[result.job]
            if isinstance(result.outcome, Decoded):
                file.sounds = result.outputs[step.name].evidence
            else:
                file.outcome = replace(decoded, problem=decoded.problem or str(result.outcome))


def _rows(file: _File, by: Unit, model: str) -> Iterator[Caption]:
    decoded = file.outcome
    failed = Caption(file.path, file.video_id, None, None, None, "", 0.0, model, "failed")
    if not isinstance(decoded, Decoded):
        yield replace(failed, problem=str(decoded))
        return
    if not file.captions:
        cause = f"{model} gave no description of" if decoded.info.width else "There is no picture in"
        yield replace(failed, problem=f"{cause} {file.path}.")
        return
    lacking = len(decoded.shots) - len(file.captions)
    problem = decoded.problem or (
        f"{model} gave no description of {counted('shot', lacking)}." if lacking else None
    )
    for item in file.captions:
        yield Caption(
            path=file.path,
            video_id=file.video_id,
            shot_id=Video(file.video_id, str(file.path)).shot_id(item.shot) if by == "shot" else None,
            start=known(item.start),
            end=known(item.end),
            caption=add_sounds(item.text, tags_of(sound for sound in file.sounds if sound.shot == item.shot)),
            confidence=item.confidence,
            model=model,
            status="partial" if problem else "ok",
            problem=problem,
        )
