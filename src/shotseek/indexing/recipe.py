"""A library remembers how it was indexed, and what a user names later adds to that."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from shotseek.config import MACHINE_SETTINGS, Settings, validated
from shotseek.errors import LibraryError, UsageError
from shotseek.indexing.passes import EncoderPass, ObjectPass, Pass
from shotseek.models.checkpoint import Checkpoint, digest, full_spec, resolve, short_name
from shotseek.models.detector import Detector
from shotseek.models.encoder import Encoder
from shotseek.records import PassInfo, Sampling
from shotseek.store.writer import Writer


def settle(remembered: Mapping[str, Any], named: Mapping[str, Any]) -> Settings:
    """Named settings replace remembered ones, except that encoders and passes join those already there."""
    values = {**remembered, **named}
    if "encoders" in named:
        values["encoders"] = list(
            dict.fromkeys([*remembered.get("encoders", ()), *map(full_spec, named["encoders"])])
        )
    if "passes" in named:
        values["passes"] = list(dict.fromkeys([*remembered.get("passes", ()), *named["passes"]]))
    if "detector" in named:
        values["detector"] = full_spec(named["detector"])
    if "frame_seconds" in named and "frame_every" not in named:
        values["frame_every"] = 0
    if named.get("shots", "detect") not in ("detect", "whole"):
        folder = Path(named["shots"]).expanduser()
        if not folder.is_dir():
            raise UsageError(
                f"shots must be detect, whole or a folder of master shot files, not {named['shots']!r}."
            )
        values["shots"] = str(folder.resolve())
    return validated(values)


def prepare(writer: Writer, settings: Settings, stored: Mapping[str, PassInfo]) -> list[Pass]:
    """Make the passes, and remember them once each new model has proved to load."""
    passes = make_passes(settings, stored)
    new = [step.describe() for step in passes if step.name not in stored]
    writer.remember(settings.model_dump(mode="json", exclude=set(MACHINE_SETTINGS)), new)
    return passes


def make_passes(settings: Settings, stored: Mapping[str, PassInfo]) -> list[Pass]:
    """The passes that the settings ask for, with the names and model revisions that the library has."""
    passes: list[Pass] = []
    known = {info.spec: info.name for info in stored.values() if info.kind == "vectors" and not info.imported}
    for spec in settings.encoders:
        name = known.get(spec) or short_name(spec)
        if spec not in known and name in {"objects", *stored, *(other.name for other in passes)}:
            name = f"{name}-{digest(spec)[:6]}"
        passes.append(
            EncoderPass(name, Encoder(_pinned(spec, stored.get(name)), settings), settings.sampling)
        )
    if "objects" in settings.passes:
        detector = Detector(_pinned(settings.detector, stored.get("objects")), settings)
        passes.append(ObjectPass("objects", detector, Sampling(settings.object_seconds)))
    return passes


def _pinned(spec: str, info: PassInfo | None) -> Checkpoint:
    """One pass's rows all come from one model, or their scores could not be compared."""
    if info and info.spec != spec:
        raise LibraryError(
            f"This library's {info.name} were made by {info.spec}. "
            f"Run `shotseek remove --source {info.name}` before using {spec}."
        )
    return resolve(spec, info.revision if info else None)


def forget(writer: Writer, name: str) -> None:
    """Remove a source's rows, and stop making them."""
    contents = writer.contents()
    if name not in contents.passes:
        raise LibraryError(
            f"The library has no source {name!r}. It has: {', '.join(contents.passes) or 'none'}."
        )
    info, settings = contents.passes[name], dict(contents.settings)
    if not info.imported:
        key, value = ("encoders", info.spec) if info.kind == "vectors" else ("passes", name)
        if kept := [other for other in settings.pop(key) if other != value]:
            settings[key] = kept
    writer.remove_pass(name, settings)
