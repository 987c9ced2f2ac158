"""A Ray worker: one tier's pipeline, which keeps running while the driver commits."""

import os
import queue
import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property

from shotseek.indexing.cluster import Tier
from shotseek.indexing.pipeline import Job, Pipeline, Result, Step
from shotseek.indexing.recipe import make_recipe

_REPLY_SECONDS = 0.5  # the longest that progress goes unreported, and an idle worker without new jobs


class Worker:
    def __init__(self, tier: Tier, environment: Mapping[str, str]) -> None:
        os.environ.update(environment)
        self._tier = tier
        self._ended: queue.SimpleQueue[list[Result] | Exception] = queue.SimpleQueue()
        self._shares: dict[int, float] = {}

    def exchange(self, jobs: Mapping[int, Job]) -> tuple[Step, int]:
        """Take new jobs. Give what has happened since the last time, and how many files are read at once."""
        is_first = "_pipeline" not in vars(self)
        self._pipeline.add(jobs)
        if is_first:
            threading.Thread(target=self._work, daemon=True).start()
        results: list[Result] = []
        with suppress(queue.Empty):
            while True:
                ended = self._ended.get(block=not (results or is_first), timeout=_REPLY_SECONDS)
                if isinstance(ended, Exception):
                    raise ended
                results += ended
        shares = {number: self._shares.pop(number) for number in list(self._shares)}
        return (shares, results), self._pipeline.width

    @cached_property
    def _pipeline(self) -> Pipeline:
        """Made in a call, since Ray would hide an error in the constructor behind the worker's death."""
        settings = self._tier.settings
        if settings.device.startswith("cuda"):  # Ray shows each worker its own GPU alone
            settings = settings.model_copy(update={"device": "cuda"})
        recipe = make_recipe(settings, self._tier.stored)
        return Pipeline(recipe.tier(self._tier.number), settings, recipe.embedders)

    def _work(self) -> None:
        try:
            while True:
                shares, results = self._pipeline.step()
                self._shares.update(shares)
                if results:
                    self._ended.put(results)
        except Exception as error:
            self._ended.put(error)
