"""The local engine: a worker process a core."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from typing import Self

import joblib
import pyarrow as pa

from darlib.config import JobSettings
from darlib.errors import UnavailableError
from darlib.pipeline.job import Tally
from darlib.pipeline.runner import Stage, Task
from darlib.pipeline.staging import Staging
from darlib.training.settings import TrainSettings


def cores() -> int:
    """Within the process's affinity and its container's CPU limit."""
    return joblib.cpu_count()


def use_one_thread() -> None:
    """For a process that is one of several. torch reads the variable when it is imported."""
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"
    pa.set_cpu_count(1)


def _start_worker() -> None:
    use_one_thread()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_die_with_parent, daemon=True).start()


def _die_with_parent() -> None:
    """An orphan would write on after the lock is gone."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


class LocalEngine:
    def __init__(self, settings: JobSettings) -> None:
        self.workers = settings.workers or cores()
        self.pool: ProcessPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def _stop(self) -> None:
        if self.pool:
            self.pool.shutdown(cancel_futures=True)
            self.pool = None

    def map(self, stage: Stage, task: Task, shards: Sequence[int]) -> Iterator[Tally]:
        if not self.pool and min(self.workers, len(shards)) == 1:
            yield from map(task, shards)
            return
        self.pool = self.pool or ProcessPoolExecutor(self.workers, multiprocessing.get_context("spawn"), _start_worker)
        try:
            for done in as_completed([self.pool.submit(task, shard) for shard in shards]):
                yield done.result()
        except BaseException as error:
            self._stop()  # no task may still be writing when the caller cleans up
            if isinstance(error, BrokenProcessPool):
                raise UnavailableError(
                    f"a worker died in {stage.name}, perhaps for lack of memory. Run again, with --set workers=1"
                ) from error
            raise

    def regroup(self, staging: Staging, name: str) -> None:
        """Nothing to do: on one machine a task reads its pieces of the senders' files in place."""

    def train(self, fit: Callable[[str], None], settings: TrainSettings) -> None:
        from darlib.models.model import best_device

        self._stop()
        fit("cpu" if settings.gpu is False else best_device())
