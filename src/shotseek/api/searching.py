"""Search a library, for one query or for a file of topics."""

import os
from collections.abc import Mapping

import numpy as np

from shotseek.api.arguments import (
    Paths,
    WeightsLike,
    absolute,
    as_folders,
    as_topics,
    as_weights,
    several,
    spare,
)
from shotseek.api.base import Opened
from shotseek.api.runs import save_tuning
from shotseek.avs.source import Query
from shotseek.files import PathLike
from shotseek.fusion.tuning import Tuning, tune
from shotseek.records import (
    Hit,
    Pixels,
    Unit,
)
from shotseek.runs.qrels import read_qrels
from shotseek.runs.run import DEPTH, Run
from shotseek.runs.submission import Submission
from shotseek.runs.writing import RunFormat


class Searching(Opened):
    def search(
        self,
        text: str = "",
        *,
        image: PathLike | Pixels | None = None,
        k: int = 10,
        by: Unit = "shot",
        within: Paths = (),
        weights: WeightsLike | None = None,
    ) -> list[Hit]:
        """The `k` best shots or videos for words, a picture (a file or an RGB array), or both."""
        if isinstance(image, str | os.PathLike):
            from shotseek.media.pictures import read_image

            image = read_image(absolute(image))
        query = Query(text or "", None if image is None else np.asarray(image))
        search = self._searcher.prepare(
            by, as_folders(within), as_weights(weights), partial=True, image=image is not None
        )
        return search.hits(query, k)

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
        allow_partial: bool = False,
    ) -> Run:
        """Search for every topic. With `output`, write the run there, and how it was made beside it."""
        from shotseek.avs.topics import describe_search, make_run
        from shotseek.runs.sidecar import write_with_sidecar

        topics = topics if isinstance(topics, Mapping) else several(topics)
        spare(output, topics, weights)
        texts = as_topics(topics)
        search = self._searcher.prepare(by, as_folders(within), as_weights(weights), partial=allow_partial)
        run = make_run(search, texts, k)
        if output is not None:
            write_with_sidecar(
                run, output, format, submission, {"k": k, **describe_search(search), "topics": texts}
            )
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
        allow_partial: bool = False,
    ) -> Tuning:
        """Choose the sources' weights by forward selection. `by` defaults to what the qrels judge."""
        from shotseek.avs.topics import topic_scores, tuned_weights

        topics, qrels = topics if isinstance(topics, Mapping) else several(topics), several(qrels)
        spare(output, topics, qrels)
        texts, judged = as_topics(topics), read_qrels(*qrels)
        videos = self._searcher.snapshot().videos
        by = by or (
            "video"
            if any(name in videos for pool in judged.pools.values() for name in pool.kinds)
            else "shot"
        )
        search = self._searcher.prepare(by, as_folders(within), None, partial=allow_partial, tuning=True)
        tuning = tune(topic_scores(search, texts), judged, step=step)
        save_tuning(tuning, tuned_weights(search, tuning.weights), output)
        return tuning
