"""A library remembers how it was indexed, and what a user names later adds to that."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from shotseek.caching import digest
from shotseek.config import FURTHER_PASSES, UNREMEMBERED, Settings, validated
from shotseek.errors import LibraryError, UsageError
from shotseek.files import user_path
from shotseek.indexing.cutting import is_master
from shotseek.indexing.passes import EncoderPass, ObjectPass, Pass
from shotseek.indexing.text_index import describe_text
from shotseek.models.checkpoint import Checkpoint, full_spec, resolve, short_name, trained_spec
from shotseek.models.detector import Detector
from shotseek.models.encoder import Encoder
from shotseek.models.text_embedder import TextEmbedder
from shotseek.records import PassInfo, Sampling, text_name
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
    for role in named.keys() & {"detector", "recogniser", "tagger", "language_model", "text_embedder"}:
        values[role] = full_spec(named[role])
    if "captioners" in named:
        values["captioners"] = list(map(full_spec, named["captioners"]))
    if named.get("caption_probe"):
        values["caption_probe"] = trained_spec(named["caption_probe"])
    if "frame_seconds" in named and "frame_every" not in named:
        values["frame_every"] = 0
    if is_master(named.get("shots", "detect")):
        folder = user_path(named["shots"])
        if not folder.is_dir():
            raise UsageError(
                f"shots must be detect, whole or a folder of master shot files, not {named['shots']!r}."
            )
        values["shots"] = str(folder.resolve())
    settings = validated(values)
    _check_consent(settings, named)
    return settings


def _check_consent(settings: Settings, named: Mapping[str, Any]) -> None:
    """A library remembers a model but not its endpoint, so frames could go to another service than before."""
    specs = {"captioners": settings.captioners, "language_model": [settings.language_model]}
    unnamed = [
        spec for role in specs.keys() - named.keys() for spec in specs[role] if spec.startswith("openai:")
    ]
    if unnamed and "captions" in settings.passes and "endpoint" not in named:
        raise UsageError(
            f"This library is captioned by {unnamed[0]}. Say where to send its frames with --endpoint URL."
        )


@dataclass(frozen=True)
class Recipe:
    passes: list[Pass]
    embedders: dict[str, TextEmbedder]  # for each pass that writes text

    def tier(self, number: int) -> list[Pass]:
        return [step for step in self.passes if step.tier == number]


def prepare(writer: Writer, settings: Settings, stored: Mapping[str, PassInfo]) -> Recipe:
    """Make the passes, and remember them once each new model has proved to load."""
    recipe = make_recipe(settings, stored)
    new = [step.describe() for step in recipe.passes if step.name not in stored]
    new += [describe_text(name, model) for name, model in recipe.embedders.items() if name not in stored]
    writer.remember(settings.model_dump(mode="json", exclude=set(UNREMEMBERED)), new)
    return recipe


def make_recipe(settings: Settings, stored: Mapping[str, PassInfo]) -> Recipe:
    passes = make_passes(settings, stored)
    shared = cache(partial(TextEmbedder, settings=settings))
    embedders = {
        step.name: shared(_pinned(settings.text_embedder, stored.get(text_name(step.name))))
        for step in passes
        if step.writes_text
    }
    return Recipe(passes, embedders)


def make_passes(settings: Settings, stored: Mapping[str, PassInfo]) -> list[Pass]:
    """The passes that the settings ask for, with the names and model revisions that the library has."""
    passes: list[Pass] = []
    known = {info.spec: info.name for info in stored.values() if info.kind == "vectors" and not info.imported}
    for spec in settings.encoders:
        name = known.get(spec) or short_name(spec)
        if spec not in known and name in {*FURTHER_PASSES, *stored, *(other.name for other in passes)}:
            name = f"{name}-{digest(spec)[:6]}"
        passes.append(
            EncoderPass(name, Encoder(_pinned(spec, stored.get(name)), settings), settings.sampling)
        )
    if "objects" in settings.passes:
        detector = Detector(_pinned(settings.detector, stored.get("objects")), settings)
        passes.append(ObjectPass("objects", detector, Sampling(settings.object_seconds)))
    # These bring further libraries with them, so they are imported only when asked for.
    if "speech" in settings.passes:
        from shotseek.indexing.sound_passes import SpeechPass

        passes.append(SpeechPass(_pinned(settings.recogniser, stored.get("speech")), settings))
    if "sounds" in settings.passes:
        from shotseek.indexing.sound_passes import SoundPass

        passes.append(SoundPass(_pinned(settings.tagger, stored.get("sounds")), settings))
    if "captions" in settings.passes:
        from shotseek.indexing.captions import CaptionPass

        _pinned(settings.captioners[0], stored.get("captions"))
        revisions = {info.spec: info.revision for info in stored.values()}
        passes.append(CaptionPass(settings, lambda spec: resolve(spec, revisions.get(spec))))
    return passes


def _pinned(spec: str, info: PassInfo | None) -> Checkpoint:
    """One pass's rows all come from one model, or their scores could not be compared."""
    if info and info.spec != spec:
        raise LibraryError(
            f"This library's {info.name} were made by {info.spec}. "
            f"Run `shotseek remove --source {info.name.partition(':')[0]}` before using {spec}."
        )
    return resolve(spec, info.revision if info else None)


def forget(writer: Writer, name: str) -> None:
    """Remove a source's rows, and stop making them."""
    contents = writer.contents()
    names = [info.name for info in contents.passes.values() if info.kind != "text"]
    if name not in names:
        raise LibraryError(f"The library has no source {name!r}. It has: {', '.join(names) or 'none'}.")
    info, settings = contents.passes[name], dict(contents.settings)
    if not info.imported:
        key, value = ("encoders", info.spec) if info.kind == "vectors" else ("passes", name)
        if kept := [other for other in settings.pop(key) if other != value]:
            settings[key] = kept
    writer.remove_pass(name, settings)
