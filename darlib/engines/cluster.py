"""The cluster engine: Ray for the stages that run the network, and Spark for all the others."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from importlib.util import find_spec
from typing import Self

from darlib.config import JobSettings
from darlib.engines.ray.session import Ray
from darlib.engines.spark.session import Spark
from darlib.errors import DarError
from darlib.output.run import Tally
from darlib.pipeline.runner import Phase, Stage, Task
from darlib.pipeline.staging import Staging
from darlib.training.settings import TrainSettings

log = logging.getLogger(__name__)


class ClusterEngine:
    def __init__(self, settings: JobSettings, phase: Phase | None = None) -> None:
        """A job of one `phase` needs to reach only the cluster that the phase runs on."""
        self.settings, self.phase, self.started = settings, phase, ExitStack()

    @cached_property
    def spark(self) -> Spark:
        _require("pyspark")
        return Spark(self.settings, self.started)

    @cached_property
    def ray(self) -> Ray:
        _require("ray")
        return Ray(self.settings, self.started)

    def __enter__(self) -> Self:
        """Finds an unreachable cluster now, and not after an hour's work on the other."""
        with ExitStack() as on_failure:
            on_failure.push(self)
            if self.phase not in ("first_pass", "second_pass"):
                self.spark.check()
            if self.phase not in ("ingest", "history") and self.ray.address:
                self.ray.connect()
            on_failure.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.started.close()

    def map(self, stage: Stage, task: Task, shards: Sequence[int]) -> Iterator[Tally]:
        began = time.monotonic()
        if stage.needs_model:
            self.ray.connect()
            from darlib.engines.ray import data as ray_data

            yield from ray_data.run(self.ray, stage.name, task, shards)
        else:
            yield self.spark.run(stage.name, task, shards)
        where = "Ray" if stage.needs_model else "Spark"
        log.info("%s: %d shards on %s, %.1f s", stage.name, len(shards), where, time.monotonic() - began)

    def regroup(self, staging: Staging, name: str) -> None:
        self.spark.regroup(staging, name)

    def train(self, fit: Callable[[str], None], settings: TrainSettings) -> None:
        self.ray.connect()
        from darlib.engines.ray import train as ray_train

        ray_train.run(self.ray, fit, settings)


def _require(library: str) -> None:
    if not find_spec(library):
        raise DarError(f"the cluster engine needs {library}. Under Python 3.14, run: pip install '.[cluster]'")
