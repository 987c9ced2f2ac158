"""Search a library, for one query or for a file of topics."""

import os
from collections.abc import Iterator, Mapping

import numpy as np

from shotseek.api.arguments import (
    Paths,
    Texts,
    WeightsLike,
    absolute,
    as_expand,
    as_folders,
    as_texts,
    as_topics,
    as_weights,
    several,
)
from shotseek.api.outputs import check_run_output, check_text_output
from shotseek.api.runs import save_tuning
from shotseek.api.spans import Spanning
from shotseek.avs.examples import example
from shotseek.avs.query import Example, Query
from shotseek.errors import UsageError
from shotseek.files import PathLike
from shotseek.fusion.tuning import Tuning, tune
from shotseek.query_expansion.shelf import Expansion
from shotseek.records import Hit, Pixels, Unit
from shotseek.runs.qrels import read_qrels
from shotseek.runs.run import DEPTH, Run
from shotseek.runs.sidecar import write_with_sidecar
from shotseek.runs.submission import Submission
from shotseek.runs.writing import RunFormat, run_format
from shotseek.store.inventory import find_videos


class Searching(Spanning):
    def search(
        self,
        text: str = "",
        *,
        image: PathLike | Pixels | None = None,
        like: Texts = (),
        avoid: Texts = (),
        then: str = "",
        good: Texts = (),
        bad: Texts = (),
        fold: bool = False,
        expand: Texts | None = None,
        k: int = 10,
        by: Unit = "shot",
        within: Paths = (),
        weights: WeightsLike | None = None,
    ) -> list[Hit]:
        """The `k` best shots or videos for words, a picture (a file or an RGB array), examples, or all.

        `like`, `good` and `bad` take shot ids, video ids and spans such as "VIDEO@12-15.5". `avoid` says what
        should not be seen, and `then` what must follow in the same video. `fold` gathers near duplicates
        under the best of them. `expand` is any of "text", "image" and "feedback".
        """
        query = self._query(text, image, like, avoid, good, bad)
        second = Query(then, avoid=query.avoid) if then and str(then).strip() else None
        search = self._searcher.prepare(
            "shot" if second and by == "video" else by,
            as_folders(within),
            as_weights(weights),
            partial=True,
            image=query.is_visual,
            expand=as_expand(expand),
        )
        return search.hits(query, k, then=second, by=by, fold=fold)

    def curve(
        self,
        video: PathLike,
        text: str = "",
        *,
        image: PathLike | Pixels | None = None,
        like: Texts = (),
        avoid: Texts = (),
        good: Texts = (),
        bad: Texts = (),
    ) -> list[tuple[float, float]]:
        """The time of each stored frame of a video, and its cosine with a query."""
        query = self._query(text, image, like, avoid, good, bad)
        search = self._searcher.prepare("shot", (), None, partial=True, image=query.is_visual)
        return search.curve(query, find_videos(search.scope.snapshot.videos, video)[0])

    def expand(
        self, topics: Paths | Mapping[str, str], kinds: Texts = "text"
    ) -> Iterator[tuple[str, Expansion]]:
        """Make the "text" or "image" expansions that are missing, and yield each with its topic's id.

        There need be no library.
        """
        wanted = as_expand(kinds)
        if not wanted or "feedback" in wanted:
            raise UsageError("Only text and image expansions are made ahead. Name one, or both.")
        queries = {topic: Query(text).text for topic, text in as_topics(topics).items()}
        expander = self._searcher.expander
        return ((topic, expander.expansion(kind, text)) for topic, text in queries.items() for kind in wanted)

    def run(
        self,
        topics: Paths | Mapping[str, str],
        output: PathLike | None = None,
        *,
        format: RunFormat | None = None,
        submission: Submission | None = None,
        k: int = DEPTH,
        by: Unit = "shot",
        within: Paths = (),
        weights: WeightsLike | None = None,
        expand: Texts | None = None,
        allow_partial: bool = False,
    ) -> Run:
        """Search for every topic. With `output`, write the run there, and how it was made beside it."""
        from shotseek.avs.topics import describe_search, make_run, warn_of_detected_shots

        topics = topics if isinstance(topics, Mapping) else several(topics)
        check_run_output(output, topics, weights)
        texts = as_topics(topics)
        search = self._searcher.prepare(
            by, as_folders(within), as_weights(weights), partial=allow_partial, expand=as_expand(expand)
        )
        run = make_run(search, texts, k)
        if output is not None:
            if run_format(output, format) == "xml" and by == "shot":
                warn_of_detected_shots(search)
            recipe = {"k": k, **describe_search(search, texts, self._searcher.expander)}
            write_with_sidecar(run, output, format, submission, recipe)
        return run

    def tune(
        self,
        topics: Paths | Mapping[str, str],
        qrels: Paths,
        output: PathLike | None = None,
        *,
        step: float = 0.1,
        by: Unit | None = None,
        within: Paths = (),
        expand: Texts | None = None,
        allow_partial: bool = False,
    ) -> Tuning:
        """Choose the sources' weights by forward selection. `by` defaults to what the qrels judge."""
        from shotseek.avs.topics import topic_scores, tuned_weights

        topics, qrels = topics if isinstance(topics, Mapping) else several(topics), several(qrels)
        check_text_output(output, topics, qrels)
        texts, judged = as_topics(topics), read_qrels(*qrels)
        videos = self._searcher.snapshot().videos
        by = by or (
            "video"
            if any(name in videos for pool in judged.pools.values() for name in pool.kinds)
            else "shot"
        )
        search = self._searcher.prepare(
            by, as_folders(within), None, partial=allow_partial, expand=as_expand(expand), tuning=True
        )
        tuning = tune(topic_scores(search, texts, self._searcher.expander), judged, step=step)
        save_tuning(tuning, tuned_weights(search, tuning.weights), output)
        return tuning

    def _query(
        self, text: str, image: PathLike | Pixels | None, like: Texts, avoid: Texts, good: Texts, bad: Texts
    ) -> Query:
        if isinstance(image, str | os.PathLike):
            from shotseek.media.pictures import read_image

            image = read_image(absolute(image))

        def examples(names: Texts) -> tuple[Example, ...]:
            listed = as_texts(names)
            snapshot = self._searcher.snapshot() if listed else None
            return tuple(example(name, snapshot, self._span_vector) for name in listed if snapshot)

        pixels = None if image is None else np.asarray(image)
        return Query(text or "", pixels, examples(like), as_texts(avoid), examples(good), examples(bad))
