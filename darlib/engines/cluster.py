"""The cluster engine: Ray for the stages that run the network, and Spark for all the others."""

import logging
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import cached_property
from importlib.util import find_spec
from typing import Self

from darlib.config import JobSettings
from darlib.engines.ray.session import Ray
from darlib.engines.spark import shuffle
from darlib.engines.spark.session import Spark
from darlib.errors import DarError
from darlib.pipeline.stage import SPARK_JOBS, Job
from darlib.pipeline.task import Report, Shard, Task
from darlib.training.settings import TrainSettings

log = logging.getLogger(__name__)


class ClusterEngine:
    def __init__(self, settings: JobSettings, only: Job | None = None) -> None:
        """To run `only` one job, it needs to reach only that job's cluster."""
        self.settings, self.only, self.started, self.spark = settings, only, ExitStack(), Spark(settings)

    @cached_property
    def ray(self) -> Ray:
        _require("ray")
        return Ray(self.settings, self.started)

    def __enter__(self) -> Self:
        """Finds an unreachable cluster now, and not after an hour's work on the other."""
        with ExitStack() as on_failure:
            on_failure.push(self)
            if self.only in (None, *SPARK_JOBS):
                _require("pyspark")
                self.spark.check()
            if self.only not in SPARK_JOBS and self.ray.address:
                self.ray.connect()
            on_failure.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.started.close()

    def exchanges(self, scratch: str) -> AbstractContextManager[None]:
        """Spark shuffles the rows within its jobs. Ray's jobs read and write only what is handed over."""
        return self.spark.for_one_run(scratch)

    def map(self, task: Task, shards: Sequence[Shard]) -> Iterator[Report]:
        began = time.monotonic()
        if task.needs_model:
            self.ray.connect()
            from darlib.engines.ray import data

            yield from data.run(self.ray, task, shards)
        else:
            yield from shuffle.run(self.spark, task, shards)
        where = "Ray" if task.needs_model else "Spark"
        log.info("%s: %d shards on %s, %.1f s", task.name, len(shards), where, time.monotonic() - began)

    def release(self, needed: Collection[int]) -> None:
        for step in self.spark.outputs.keys() - needed:
            self.spark.outputs.pop(step).unpersist()

    def train(self, fit: Callable[[str], None], settings: TrainSettings) -> None:
        self.ray.connect()
        from darlib.engines.ray import train

        train.run(self.ray, fit, settings)


def _require(library: str) -> None:
    if not find_spec(library):
        raise DarError(f"the cluster engine needs {library}. Under Python 3.14, run: pip install '.[cluster]'")
