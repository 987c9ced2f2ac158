"""Make a query's expansions once, and give each encoder their mean (Ueki and others, TREC 2024)."""

import logging
import textwrap
import threading
import warnings
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import platformdirs

from shotseek.caching import cache_folder, digest
from shotseek.config import Settings
from shotseek.errors import ShotseekWarning
from shotseek.files import user_path
from shotseek.models.checkpoint import full_spec, resolve, short_name
from shotseek.models.encoder import Encoder
from shotseek.query_expansion import shelf
from shotseek.query_expansion.closeness import LEAST, Closeness, embed_pictures
from shotseek.query_expansion.shelf import Expansion
from shotseek.records import Expand, Floats, Pixels, unit
from shotseek.store.cache import Cache

if TYPE_CHECKING:
    from shotseek.models.image_generator import ImageGenerator
    from shotseek.models.language import LanguageModel

_A_ROUND = 10
_MEANS_BYTES = 256 << 20
_NOTHING: Floats = np.empty(0, np.float32)
_log = logging.getLogger(__name__)


class Expander:
    """`judge` gives the encoder by which new expansions are kept or dropped."""

    def __init__(self, settings: Settings, judge: Callable[[], Encoder]) -> None:
        self._settings = settings
        self._folder = Path(settings.expansions or platformdirs.user_data_path("shotseek") / "expansions")
        self._folder = user_path(self._folder).resolve()
        self._judge, self._closeness = judge, cache(Closeness)
        self._making = threading.RLock()
        self._generator = cache(self._open_generator)

    def recipe(self, kind: Expand) -> str:
        """The models and settings that shape an expansion, in words that are the same on every machine."""
        chosen = self._settings
        writer = short_name(chosen.paraphraser)
        texts = f"{writer}, {chosen.paraphrase_rounds} rounds of {_A_ROUND}, seed {chosen.seed}"
        if kind == "text":
            return texts
        models = " and ".join(map(short_name, chosen.image_generators))
        return f"{models}, {chosen.images} images, {chosen.image_steps or 'default'} steps; {texts}"

    def expansion(self, kind: Expand, query: str) -> Expansion:
        """What the files say, once they have been made."""
        query = " ".join(query.split())
        path = shelf.place(self._folder, query, kind, self.recipe(kind))
        if not path.exists():
            with self._making:
                if not path.exists():
                    (self._paraphrase if kind == "text" else self._draw)(query, path)
        return shelf.read(path, query, kind)

    def vector(self, kind: Expand, query: str, encoder: Encoder) -> Floats | None:
        """The direction of the mean, since mean similarity to many vectors is similarity to their mean."""
        expansion = self.expansion(kind, query)
        if not expansion.kept:
            message = f'Nothing is kept in {expansion.path}, so "{_short(query)}" is searched as it is.'
            warnings.warn(message, ShotseekWarning, stacklevel=2)
            return None
        return unit(self._mean(encoder, content_key(expansion), lambda: _embed(encoder, expansion)))

    def _mean(self, encoder: Encoder, key: str, vectors: Callable[[], Floats]) -> Floats:
        means = Cache(cache_folder() / "expansions.sqlite", _MEANS_BYTES)
        model = f"{encoder.checkpoint} {self._settings.precision}"
        return means.fetch(model, [key], lambda _: [vectors().mean(axis=0)], 1)[0]

    def _paraphrase(self, query: str, path: Path) -> None:
        from shotseek.query_expansion.paraphrases import read_replies, request

        chosen, closeness = self._settings, self._closeness(self._judge())
        _log.info('Paraphrasing "%s" with %s.', _short(query), chosen.paraphraser)
        closeness.encoder.start_ahead("text")
        # A local model writes many short replies at once much faster, and better, than one long list.
        at_once = _A_ROUND if self._writer.checkpoint.backend == "openai" else 1
        replies = self._writer.sample(
            request(query, at_once),
            chosen.paraphrase_rounds * _A_ROUND // at_once,
            seed=chosen.seed,
            max_tokens=min(12 + 2 * len(query.split()), 96),
        )
        texts = read_replies(replies, query)[: chosen.paraphrase_rounds * _A_ROUND]
        vectors = closeness.encoder.embed_texts(texts) if texts else _NOTHING
        near = closeness.of_texts(query, vectors) if texts else _NOTHING
        order = np.argsort(-near, kind="stable")
        heading = self._heading(query, "text", closeness)
        shelf.write_paraphrases(path, heading, [(texts[each], near[each] >= LEAST["text"]) for each in order])
        if kept := [each for each in order if near[each] >= LEAST["text"]]:  # spare a search their embedding
            self._mean(closeness.encoder, _texts_key(texts[each] for each in kept), lambda: vectors[kept])

    def _draw(self, query: str, path: Path) -> None:
        chosen, closeness = self._settings, self._closeness(self._judge())
        generators = list(map(self._generator, chosen.image_generators))
        prompts = cycle((query, *self.expansion("text", query).kept))
        _log.info('Drawing %d images for "%s".', chosen.images, _short(query))
        pictures: list[Pixels] = []
        origins = []
        for number, generator, prompt in zip(range(chosen.images), cycle(generators), prompts):
            if (picture := generator.draw(prompt, seed := chosen.seed + number)) is not None:
                pictures.append(picture)
                origins.append(f"{short_name(generator.checkpoint.spec)}, seed {seed}: {prompt}")
        vectors = embed_pictures(closeness.encoder, pictures) if pictures else _NOTHING
        near = closeness.of_pictures(query, vectors) if pictures else _NOTHING
        judged = zip(pictures, origins, near >= LEAST["image"], strict=True)
        shelf.write_pictures(path, self._heading(query, "image", closeness), list(judged))

    def _heading(self, query: str, kind: Expand, closeness: Closeness) -> list[str]:
        judge = short_name(closeness.encoder.checkpoint.spec)
        return [f"Query: {query}", f"Made by {self.recipe(kind)}. Kept or dropped by {judge}."]

    @cached_property
    def _writer(self) -> "LanguageModel":
        from shotseek.models.language import open_language_model

        return open_language_model(resolve(full_spec(self._settings.paraphraser)), self._settings)

    def _open_generator(self, spec: str) -> "ImageGenerator":
        from shotseek.models.image_generator import ImageGenerator

        return ImageGenerator(full_spec(spec), self._settings)


def content_key(expansion: Expansion) -> str:
    """It changes whenever somebody edits what is kept."""
    if expansion.kind == "text":
        return _texts_key(expansion.kept)
    stats = (Path(file).stat() for file in expansion.kept)
    return digest(repr((expansion.kept, [(stat.st_size, stat.st_mtime_ns) for stat in stats])))


def _texts_key(texts: Iterable[str]) -> str:
    return digest(repr(tuple(texts)))


def _short(query: str) -> str:
    return textwrap.shorten(query, 60)


def _embed(encoder: Encoder, expansion: Expansion) -> Floats:
    if expansion.kind == "text":
        return encoder.embed_texts(expansion.kept)
    from shotseek.media.pictures import read_image

    return embed_pictures(encoder, (read_image(Path(file)) for file in expansion.kept))
