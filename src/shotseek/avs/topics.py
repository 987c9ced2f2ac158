"""Search for a file of topics: as a run, or as the scores on which weights are tuned."""

import re
import time
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from shotseek.avs.encoder_source import EncoderSource
from shotseek.avs.query import Query
from shotseek.avs.search import Search
from shotseek.caching import cache_folder, digest, trim
from shotseek.english import name_some
from shotseek.errors import ShotseekWarning
from shotseek.files import replacing
from shotseek.fusion.topic_scores import TopicScores
from shotseek.fusion.weights import Weights
from shotseek.models.checkpoint import full_spec, resolve, trained_spec
from shotseek.query_expansion.expander import Expander, content_key
from shotseek.records import Floats
from shotseek.runs.run import Ranking, Run

_CACHE_BYTES = 16 << 30
_CREDENTIALS = re.compile(r"(?<=//)[^/?]*@|\?.*")  # where a URL may hold a key
_SCORES_VERSION = 2  # raise it when a source's scores change


def make_run(search: Search, topics: Mapping[str, str], k: int) -> Run:
    """Rank every topic. They share their scans, so each is charged an equal part of the time."""
    if failed := search.scope.failed:
        message = f"The run leaves out {len(failed):,} videos that failed to index, such as {failed[0]}."
        warnings.warn(message, ShotseekWarning, stacklevel=3)
    started = time.perf_counter()
    found = [
        (search.scope.ids_of(rows), scores.tolist())
        for rows, scores in search.rank([Query(text) for text in topics.values()], k)
    ]
    seconds = (time.perf_counter() - started) / max(len(topics), 1)
    if silent := [topic for topic, (ids, _) in zip(topics, found, strict=True) if not ids]:
        message = f"No source in use has anything to say on topics {name_some(silent)}, so they have no hits."
        warnings.warn(message, ShotseekWarning, stacklevel=3)
    return Run({topic: Ranking(*hits, seconds) for topic, hits in zip(topics, found, strict=True)})


def warn_of_detected_shots(search: Search) -> None:
    """Their ids look like NIST's, so no check of the run file could tell."""
    if detected := [video.id for video in search.scope.videos if video.cutting == "detect"]:
        message = (
            f"The shots of {name_some(detected, 3)} were detected here, so their ids mean other pictures "
            "than NIST's. For TRECVID, index with --shots DIR --reindex."
        )
        warnings.warn(message, ShotseekWarning, stacklevel=3)


def describe_search(search: Search, topics: Mapping[str, str], expander: Expander) -> dict[str, Any]:
    """Everything that decides a search's results."""
    scope, snapshot = search.scope, search.scope.snapshot
    sources: dict[str, dict[str, Any]] = {}
    for name, source in search.sources.items():
        info = search.offers[name].info
        finished = snapshot.finished[info.name]
        sources[name] = {
            "spec": info.spec,
            "revision": info.revision,
            "imported": info.imported,
            "frames": sorted({finished[video.id].stamp for video in scope.videos if video.id in finished}),
            "unfinished_videos": len(scope.unfinished(info.name)),
        }
        if isinstance(source, EncoderSource) and source.scanner.shortlist:
            sources[name]["shortlist_recall"] = source.scanner.shortlist.record.recall
    return {
        "library": str(snapshot.folder),
        "by": scope.by,
        "in": list(map(str, scope.folders)),
        "videos": len(scope.videos),
        "ranked": scope.size,
        "sources": sources,
        "weights": asdict(search.weights) if search.weights else None,
        "expansions": [
            {"topic": topic, "recipe": expander.recipe(kind), **vars(expansion), "path": str(expansion.path)}
            for kind in sorted(
                {offer.expand for offer in search.offers.values() if offer.expand and offer.recipe}
            )
            for topic, text in topics.items()
            for expansion in [expander.expansion(kind, text)]
        ],
        "trained": _trained(search),
        "settings": search.settings.model_dump(mode="json")
        | {"endpoint": _CREDENTIALS.sub("", search.settings.endpoint)},
        "topics": topics,
    }


def tuned_weights(search: Search, weights: Mapping[str, float]) -> Weights:
    revisions = {name: search.offers[name].revision for name in weights}
    return Weights(weights, "minmax", search.scope.describe(), search.scope.by, revisions)


def topic_scores(search: Search, topics: Mapping[str, str], expander: Expander) -> Iterator[TopicScores]:
    """Each source's exact score for every row. They are cached, since people tune again and again."""
    folder = cache_folder() / "scores"
    keys = {name: _source_key(search, name) for name in search.sources}

    def file_of(name: str, text: str) -> Path:
        offer = search.offers[name]
        expanded = (
            content_key(expander.expansion(offer.expand, text)) if offer.expand and offer.recipe else ""
        )
        return folder / f"{digest(keys[name] + text + expanded)}.npy"

    for batch in search.batches(list(topics)):
        scores: dict[str, dict[str, Floats]] = {topic: {} for topic in batch}
        for name, source in search.sources.items():
            files = {topic: file_of(name, topics[topic]) for topic in batch}
            missing = [topic for topic in batch if not files[topic].exists()]
            answers = source.scan([Query(topics[topic]) for topic in missing], exactly=True)
            for topic, answer in zip(missing, answers, strict=True):
                with replacing(files[topic]) as file:
                    np.save(file, answer.for_tuning() if answer else np.empty(0, np.float32))
            for topic, cached in files.items():
                cached.touch()
                if len(values := np.load(cached)):
                    scores[topic][name] = values
        yield from (TopicScores(topic, sources, search.scope) for topic, sources in scores.items())
    trim(folder.glob("*.npy"), _CACHE_BYTES)


def _source_key(search: Search, name: str) -> str:
    """A segment never changes, so the places of a source's rows identify their content."""
    scope, finished = search.scope, search.scope.snapshot.finished[search.offers[name].info.name]
    places = [(video.id, len(video.shots), finished.get(video.id)) for video in scope.videos]
    settings = search.settings
    chosen = settings.pooling, settings.precision, _trained(search)
    return digest(f"{_SCORES_VERSION} {name} {scope.by} {chosen} {places}")


def _trained(search: Search) -> dict[str, str]:
    """The revisions of the trained models that this search was given."""
    probe = search.settings.probe and trained_spec(search.settings.probe)
    specs = {"probe": probe, "query_encoder": search.settings.query_encoder}
    return {name: resolve(full_spec(spec)).revision for name, spec in specs.items() if spec}
