"""The sources that a library's passes give, by name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from shotseek.avs.encoder_source import EncoderSource, Scanner
from shotseek.avs.faiss_process import Faiss
from shotseek.avs.object_source import ObjectSource
from shotseek.avs.scope import Scope
from shotseek.avs.source import Source
from shotseek.avs.text_sources import UNTUNED_WEIGHTS, MeaningSource, QuoteSource, WordsSource
from shotseek.avs.vector_index import Pick, VectorIndex
from shotseek.config import Settings
from shotseek.errors import ModelError
from shotseek.models.checkpoint import Checkpoint, full_spec, resolve
from shotseek.models.encoder import Encoder
from shotseek.models.lineage import pictures_revision
from shotseek.models.parts import Card
from shotseek.models.text_embedder import TextEmbedder
from shotseek.query_expansion.expander import Expander
from shotseek.records import Expand, PassInfo
from shotseek.store.catalogue import Video

QUOTE = "speech:quote"
"""Part of the query language, so it is in every search, whatever the weights."""

EXPANSIONS: dict[Expand, str] = {"text": "paraphrases", "image": "images", "feedback": "feedback"}
"""What follows an encoder's name in the name of each expansion's source."""


@dataclass(frozen=True)
class Offer:
    """A source that is made when it is first used."""

    info: PassInfo
    make: Callable[[], Source]
    unfinished: list[Video]
    by_default: bool
    reads_text: bool
    expand: Expand | None = None
    recipe: str = ""  # of the expansions that it reads

    @property
    def revision(self) -> str:
        return f"{self.info.revision} {self.recipe}".strip()


class Models:
    """The models that embed queries, which stay loaded from one commit to the next."""

    def __init__(self, settings: Settings) -> None:
        self.encoder = cache(lambda spec, revision: Encoder(resolve(spec, revision), settings))
        self.text_embedder = cache(lambda spec, revision: TextEmbedder(resolve(spec, revision), settings))
        self._faiss: dict[Path, Faiss] = {}

    def faiss(self, file: Path) -> Faiss:
        """Each change to a library makes a new file, and the index in the old one must leave memory."""
        kept = {known: each for known, each in self._faiss.items() if known.exists()}
        self._faiss = kept = {file: Faiss(file)} | kept
        return kept[file]


def offers(scope: Scope, settings: Settings, models: Models, expander: Expander) -> dict[str, Offer]:
    """Encoders come first, oldest first, then expansions, since the first source leads an untuned fusion."""
    passes = scope.snapshot.passes.values()
    indexed = {info.name: Checkpoint(info.spec, info.revision) for info in passes if info.kind == "vectors"}
    picks = _picks(settings.probe, indexed) if settings.probe and indexed else {}
    readers = _readers(settings.query_encoder, indexed) if settings.query_encoder else {}

    @cache
    def scanner(info: PassInfo) -> Scanner:
        index = VectorIndex(scope, info.name, settings.pooling, picks.get(info.name))
        # A shortlist goes by the best frames, which says little of these poolings.
        faiss = None if settings.exact or settings.pooling == "mean" or info.name in picks else models.faiss
        reader = readers.get(info.name, indexed[info.name])
        return Scanner(
            index, models.encoder(reader.spec, reader.revision), Card.from_json(info.card), expander, faiss
        )

    def encoder(info: PassInfo, kind: Expand | None = None) -> Source:
        return EncoderSource(scanner(info), kind)

    def meaning(kind: str, info: PassInfo) -> Source:
        return MeaningSource(scope, kind, models.text_embedder(info.spec, info.revision))

    found: dict[str, Offer] = {}
    for info in passes:
        makers: dict[str, Callable[[], Source]] = {}
        if info.kind == "vectors":
            makers[info.name] = partial(encoder, info)
        elif info.kind == "objects":
            makers[info.name] = partial(ObjectSource, scope, info.name, Card.from_json(info.card).labels)
        elif info.kind == "text":
            kind = info.name.partition(":")[0]
            makers[f"{kind}:words"] = partial(WordsSource, scope, kind)
            makers[f"{kind}:meaning"] = partial(meaning, kind, info)
            if kind == "speech":
                makers[QUOTE] = partial(QuoteSource, scope, kind)
        reads_text = info.kind != "vectors" or Card.from_json(info.card).reads_text
        unfinished = scope.unfinished(info.name)
        found |= {
            name: Offer(info, cache(make), unfinished, UNTUNED_WEIGHTS.get(name) != 0, reads_text)
            for name, make in makers.items()
        }
        for expand, suffix in EXPANSIONS.items() if info.kind == "vectors" else ():
            if reads_text or expand != "text":
                found[f"{info.name}:{suffix}"] = Offer(
                    info,
                    partial(encoder, info, expand),
                    unfinished,
                    by_default=False,
                    reads_text=reads_text or expand == "image",
                    expand=expand,
                    recipe="" if expand == "feedback" else expander.recipe(expand),
                )
    return dict(
        sorted(found.items(), key=lambda item: (item[1].info.kind != "vectors", bool(item[1].expand)))
    )


def _picks(folder: str, indexed: Mapping[str, Checkpoint]) -> dict[str, Pick]:
    """A trained probe pools for the encoders that it was trained on."""
    from shotseek.models.probe import Probe

    probe = Probe.load(folder)
    if not any(map(probe.fits, indexed.values())):
        probe.require(next(iter(indexed.values())))
    return {name: probe.pick for name, checkpoint in indexed.items() if probe.fits(checkpoint)}


def _readers(spec: str, indexed: Mapping[str, Checkpoint]) -> dict[str, Checkpoint]:
    """A tuned text tower reads the queries for the encoders whose image tower it has kept."""
    tuned = resolve(full_spec(spec))
    names = [name for name, each in indexed.items() if pictures_revision(each) == pictures_revision(tuned)]
    if not names:
        raise ModelError(
            f"{spec} sees pictures as none of this library's encoders does. "
            "Train it with `--set towers=text` from one of them, or index with it."
        )
    return dict.fromkeys(names, tuned)
