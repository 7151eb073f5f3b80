"""The two passes on Ray Data. A row stands for a whole shard, so no batch's edge can split a thread."""

import gc
import logging
import math
import os
import pickle
from collections.abc import Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import ray.data
from ray.data.exceptions import ExecutionTimeoutError
from ray.exceptions import RayError

from darlib.config import JobSettings
from darlib.engines import remote
from darlib.engines.ray.session import Ray
from darlib.errors import DarError, UnavailableError
from darlib.pipeline.task import Report, Shard, Task


class Pool(NamedTuple):
    actors: int
    gpus_each: float


def pool(settings: JobSettings, cpus: int, gpus: int, shards: int) -> Pool:
    """An actor also takes a CPU, to read, tokenise and write."""
    sharing = settings.cluster.actors_per_gpu if gpus else 0
    room = min(cpus, gpus * sharing) if sharing else cpus
    actors = max(min(settings.workers or room, shards), 1)
    return Pool(actors, math.floor(1e4 / sharing) / 1e4 if sharing else 0)  # Ray counts in ten-thousandths


class Tagging:
    """An actor. The task keeps the model that its first shard loads."""

    def __init__(self, task: Task, version: str | None, on_gpu: bool) -> None:
        self.task, self.version = task, version
        if not on_gpu:
            os.environ["CUDA_VISIBLE_DEVICES"] = ""

    def __call__(self, batch: pa.Table) -> pa.Table:
        outcomes = [self._outcome(pickle.loads(shard)) for shard in batch["shard"].to_pylist()]
        return pa.table({"outcome": pa.array(map(pickle.dumps, outcomes), pa.binary())})

    def _outcome(self, shard: Shard, attempt: int = 1) -> Report | DarError:
        try:
            remote.prepare_worker(self.version)
            return self.task(shard)
        except DarError as error:
            tries_again = isinstance(error, UnavailableError) and attempt < remote.ATTEMPTS
            return self._outcome(shard, attempt + 1) if tries_again else error


def run(session: Ray, task: Task, shards: Sequence[Shard]) -> list[Report]:
    outcomes = _outcomes(session, task, shards)
    gc.collect()  # an actor keeps its CPU until its dataset is collected, and a training may wait for that CPU
    return remote.reports(outcomes)


def _outcomes(session: Ray, task: Task, shards: Sequence[Shard]) -> list[bytes]:
    size = pool(session.settings, *session.capacity(), len(shards))
    rows = ray.data.from_items([{"shard": pickle.dumps(shard)} for shard in shards], override_num_blocks=len(shards))
    _configure(rows.context)
    tagged = rows.map_batches(
        Tagging,
        batch_size=1,
        batch_format="pyarrow",
        fn_constructor_args=(task, session.code_version, bool(size.gpus_each)),
        compute=ray.data.ActorPoolStrategy(size=size.actors),
        num_cpus=1,
        num_gpus=size.gpus_each,
    )
    try:
        # All of them, so that no actor is still writing when an error has the staging folder deleted.
        return [row["outcome"] for row in tagged.take_all()]
    except (RayError, ExecutionTimeoutError) as error:
        raise remote.failure(f"{task.name} on Ray", error) from error


def _configure(context: Any) -> None:
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    context.enable_progress_bars = False
    context.retried_map_errors, context.max_map_retries = True, remote.ATTEMPTS - 1
    context.max_consecutive_actor_init_deaths = remote.ATTEMPTS
