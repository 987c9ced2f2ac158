"""Bring in vectors made elsewhere, or supplied keyframes, under the shot ids that they came with."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from shotseek.config import FURTHER_PASSES
from shotseek.errors import FormatError, MediaError, UsageError
from shotseek.indexing.cutting import is_master
from shotseek.indexing.features import Features
from shotseek.indexing.passes import EncoderPass, FramePass
from shotseek.indexing.recipe import prepare, settle
from shotseek.indexing.text_index import with_text
from shotseek.machine import in_parallel
from shotseek.media.listing import list_media
from shotseek.media.pictures import THUMBNAIL, fit, is_still, read_image, to_jpeg
from shotseek.models.checkpoint import full_spec, resolve
from shotseek.models.encoder import Encoder
from shotseek.records import Floats, ImportReport, Indices, Output, Pixels, Progress, Rows
from shotseek.store.catalogue import IMPORTED, SURROGATE, Video, split_shot_id
from shotseek.store.snapshot import Snapshot
from shotseek.store.vectors import vector_columns
from shotseek.store.writer import Update, Writer

_NIST_FRAME = re.compile(r"shot([^_]+)_([1-9][0-9]*)(?:_.*)?")  # shot00001_1_RKF, shot35903_7_75
_PICTURE_NAME = re.compile(r".*/(?=shot)|\.(?:jpe?g|png|npy)$")  # what an id gains as a file's name
_MAX_SHOTS = 1_000_000
_COMMIT_BYTES = 280 << 20  # enough for a segment that is never merged
_KEYFRAME_BATCH = 64


@dataclass
class _Group:
    """The imported rows of one video, in the order of their shots."""

    video: Video
    rows: Indices
    shots: Indices
    skipped: list[str] = field(default_factory=list)

    def samples(self, shots: Indices) -> Rows:
        start, end = self.video.shots[shots].T
        return {
            "shot": shots.astype(np.int32),
            "time": np.full(len(shots), np.nan),
            "start": start,
            "end": end,
        }


def import_vectors(
    writer: Writer, snapshot: Snapshot, origin: Path, features: Features, name: str, named: Mapping[str, Any],
    progress: Progress,
) -> ImportReport:  # fmt: skip
    """Store `features` as the source `name`. They replace what that source had for the same shots."""
    if len(named.get("encoders", ())) != 1:
        raise UsageError(
            "Name the one model that made these vectors with --encoder: it must embed the queries."
        )
    spec, stored = full_spec(named["encoders"][0]), snapshot.passes.get(name)
    if SURROGATE.search(name):
        raise UsageError(f"The name {name!a} is not UTF-8. Choose one with --name.")
    if name in FURTHER_PASSES or ":" in name or (stored and not (stored.imported and stored.spec == spec)):
        raise UsageError(f"The name {name!r} belongs to another source. Choose one with --name.")
    settings = settle({}, named)
    encoder = Encoder(resolve(spec, stored.revision if stored else None), settings)
    if encoder.card.dimensions != features.dimensions:
        raise UsageError(
            f"The vectors in {origin} have {features.dimensions} dimensions, "
            f"and those of {spec} have {encoder.card.dimensions}. Name the model that made them."
        )
    groups = _group((features.owners.get(row_id, row_id) for row_id in features.ids), origin, snapshot.videos)
    info = replace(EncoderPass(name, encoder, settings.sampling).describe(), imported=True)
    writer.remember(snapshot.settings, [info])
    writer.commit([Update(group.video) for group in groups])

    updates: list[Update] = []
    size = 0
    for group in groups:
        vectors, shots = _usable(features, group)
        # A collection may come in parts that split a video.
        if stored and (earlier := snapshot.rows(name, group.video.id)):
            kept = ~np.isin(earlier["shot"], shots)
            vectors = np.concatenate([earlier["vector"][kept], vectors])
            shots = np.concatenate([earlier["shot"][kept], shots])
            order = np.argsort(shots, kind="stable")
            vectors, shots = vectors[order], shots[order]
        rows = {**group.samples(shots), **vector_columns(vectors, shots)} if len(shots) else {}
        updates.append(Update(group.video, {name: Output("imported", len(shots), rows)}))
        size += sum(column.nbytes for column in rows.values())
        if size > _COMMIT_BYTES or group is groups[-1]:
            writer.commit(updates)
            updates, size = [], 0
        progress(name, len(features.ids), len(group.rows))
    return _report([name], groups)


def _usable(features: Features, group: _Group) -> tuple[Floats, Indices]:
    """Unit vectors, without those that an extractor left zero or NaN for a frame that it could not read."""
    vectors = features.read(group.rows)
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    usable = np.isfinite(lengths) & (lengths > 0)
    group.skipped += (
        f"The vector of {features.ids[row]} is zero or not finite." for row in group.rows[~usable]
    )
    return vectors[usable] / lengths[usable, None], group.shots[usable]


def import_keyframes(
    writer: Writer, snapshot: Snapshot, folder: Path, named: Mapping[str, Any], progress: Progress
) -> ImportReport:
    """Run the library's passes over pictures that are named after their shots, where not done before."""
    files = [file for file in list_media([folder]).files if is_still(file)]
    if not files:
        raise UsageError(f"{folder} holds no BigFile, no .npy files and no pictures.")
    if odd := next(
        (file for file in files if not split_shot_id(file.stem) and not _NIST_FRAME.fullmatch(file.stem)),
        None,
    ):
        raise FormatError(f"{odd} is not named after a shot, as in shot00001_1_RKF.png. Use `index` for it.")
    groups = _group((file.stem for file in files), folder, snapshot.videos)
    recipe = prepare(writer, settle(snapshot.settings, named), snapshot.passes)
    passes = [step for step in recipe.passes if isinstance(step, FramePass)]
    plan = [(group, _missing_passes(snapshot, passes, group)) for group in groups]
    writer.commit([Update(group.video) for group in groups])
    for group, missing in plan:
        if missing:
            update = _encode(group, [files[row] for row in group.rows], missing)
            writer.commit([replace(update, outputs=with_text(update.outputs, recipe.embedders))])
        progress("keyframes", len(files), len(group.rows))
    return _report([step.name for step in passes], groups)


def _missing_passes(snapshot: Snapshot, passes: Sequence[FramePass], group: _Group) -> list[FramePass]:
    """A pass makes all of a video's rows anew, so it is refused keyframes that would leave shots out."""
    video_id, given = group.video.id, set(group.shots.tolist())
    done = {step.name: snapshot.finished.get(step.name, {}).get(video_id) for step in passes}
    # Only an encoder has a row for every picture that it has seen.
    stored = (snapshot.rows(step.name, video_id) for step in passes if done[step.name] and not step.tier)
    had = {shot for rows in stored if rows for shot in rows["shot"].tolist()}
    is_more = given - had or not (group.video.thumbnails or group.video.has_file)  # as after a repair
    outdated = {name for name, was in done.items() if was and (is_more or was.frames < len(group.rows))}
    if outdated and (lost := had - given):
        raise UsageError(
            f"The library has {group.video.shot_id(min(lost))}, which these keyframes lack. "
            "Import all the keyframes of a video from one folder."
        )
    return [step for step in passes if step.name in outdated or not done[step.name]]


def _encode(group: _Group, files: Sequence[Path], passes: Sequence[FramePass]) -> Update:
    views = [THUMBNAIL, *(step.model.card.view for step in passes)]

    def look(file: Path) -> list[Pixels] | None:
        try:
            picture = read_image(file)
        except MediaError as error:
            group.skipped.append(str(error))
            return None
        return [fit(picture, view) for view in views]

    shots: list[int] = []
    results: list[list[Any]] = [[] for _ in passes]
    thumbnails = [b""] * len(group.video.shots)
    for start in range(0, len(files), _KEYFRAME_BATCH):
        looked = in_parallel(look, files[start : start + _KEYFRAME_BATCH])
        batch = [
            (shot, seen) for shot, seen in zip(group.shots[start:].tolist(), looked, strict=False) if seen
        ]
        for shot, seen in batch:
            shots.append(shot)
            thumbnails[shot] = thumbnails[shot] or to_jpeg(seen[0])
        for number, step in enumerate(passes if batch else ()):
            results[number] += step.process([seen[number + 1] for _, seen in batch])
    samples = group.samples(np.array(shots, np.intp))
    outputs = {
        step.name: replace(step.output(samples, found), stamp="keyframes")
        if shots
        else Output("keyframes", 0)
        for step, found in zip(passes, results, strict=True)
    }
    return Update(group.video, outputs, thumbnails=None if group.video.has_file else thumbnails)


def _group(ids: Iterable[str], origin: Path, videos: Mapping[str, Video]) -> list[_Group]:
    members: dict[str, list[int]] = defaultdict(list)
    for row, (video_id, shot) in enumerate(_owners(ids, videos)):
        if shot >= _MAX_SHOTS:
            raise FormatError(f"{origin} names shot {shot + 1:,} of {video_id}; {_MAX_SHOTS:,} is the limit.")
        members[video_id] += row, shot
    groups = []
    for video_id in sorted(members):
        if SURROGATE.search(video_id):
            raise FormatError(f"{origin} holds {video_id!a}, whose name is not UTF-8. Rename that file.")
        rows, shots = np.array(members.pop(video_id)).reshape(-1, 2).T
        order = np.argsort(shots, kind="stable")
        video = videos.get(video_id) or Video(video_id, str(origin / video_id), has_file=False)
        groups.append(_Group(_with_room(video, int(shots.max()) + 1), rows[order], shots[order]))
    return groups


def _owners(ids: Iterable[str], videos: Mapping[str, Video]) -> Iterator[tuple[str, int]]:
    """The video and the shot, from 0, of each id. What is not a shot id is a video of one shot."""
    for given in ids:
        name = _PICTURE_NAME.sub("", given) if "/" in given or "." in given else given
        plain = split_shot_id(name)
        if not (plain and plain[0] in videos) and (frame := _NIST_FRAME.fullmatch(name)):
            yield frame[1], int(frame[2]) - 1
        elif plain:
            yield plain
        elif re.search(r"shot.*_[0-9]", name):
            raise FormatError(f"{given!r} is not a shot id. Shots count from 1, as in shot00001_1.")
        elif name in videos and len(videos[name].shots) > 1:
            raise FormatError(f"{given!r} names a video of several shots. Give each vector its shot's id.")
        else:
            yield name, 0


def _with_room(video: Video, count: int) -> Video:
    if video.cutting == IMPORTED or not len(video.shots):  # also a file that is pending or has failed
        shots = np.full((max(count, len(video.shots)), 2), np.nan)
        return replace(video, status="ok", problem=None, cutting=IMPORTED, shots=shots)
    if count > len(video.shots) or (count < len(video.shots) and not is_master(video.cutting)):
        raise UsageError(
            f"The import has {count} shots for {video.id}, and the library {len(video.shots)}, so their ids "
            "would mean other pictures. Index that video with the same master shots, or use another library."
        )
    return video


def _report(sources: Sequence[str], groups: Sequence[_Group]) -> ImportReport:
    skipped = [problem for group in groups for problem in group.skipped]
    shots = sum(len(np.unique(group.shots)) for group in groups)
    frames = sum(len(group.rows) for group in groups) - len(skipped)
    return ImportReport(tuple(sources), len(groups), shots, frames, tuple(skipped))
