"""A worker process for each core, with the rows between stages in memory-mapped files."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager, nullcontext
from multiprocessing import forkserver
from typing import TYPE_CHECKING, Self

from darlib.config import JobSettings
from darlib.engines import loopback
from darlib.engines.cores import cores, use_one_thread
from darlib.errors import UnavailableError

if TYPE_CHECKING:
    from darlib.pipeline.task import Report, Shard, Task
    from darlib.training.settings import TrainSettings


def _start_fork_server() -> None:
    """With this process's import path. Its own would begin with the working directory, where a random.py may lie."""
    forkserver.set_forkserver_preload(["darlib.engines.local.preload"])
    with loopback.environment({"PYTHONSAFEPATH": "1", "PYTHONPATH": os.pathsep.join(sys.path)}):
        forkserver.ensure_running()


def _start_worker(environment: dict[str, str]) -> None:
    os.environ.update(environment)  # the fork server's may be that of an earlier run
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
    """With one worker, it runs the tasks in this process, on one core."""

    def __init__(self, settings: JobSettings) -> None:
        self.workers = settings.workers
        self.pool: ProcessPoolExecutor | None = None

    def __enter__(self) -> Self:
        if self.workers == 1:
            use_one_thread()
        else:
            _start_fork_server()  # now, so that it imports torch while this process plans the run
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def _stop(self) -> None:
        if self.pool:
            self.pool.shutdown(cancel_futures=True)
            self.pool = None

    def exchanges(self, scratch: str) -> AbstractContextManager[str]:
        """A task maps its pieces of the files that other tasks wrote, which groups rows without holding them all."""
        return nullcontext(scratch)

    def map(self, task: Task, shards: Sequence[Shard]) -> Iterator[Report]:
        if self.workers == 1 or (len(shards) == 1 and not self.pool and not task.needs_model):
            yield from map(task, shards)
            return
        self.pool = self.pool or ProcessPoolExecutor(
            self.workers or cores(), multiprocessing.get_context("forkserver"), _start_worker, (dict(os.environ),)
        )
        try:
            for done in as_completed([self.pool.submit(task, shard) for shard in shards]):
                yield done.result()
        except BaseException as error:
            self._stop()  # no task may still be writing when the caller cleans up
            if isinstance(error, BrokenProcessPool):
                raise UnavailableError(
                    f"a worker died in {task.name}, perhaps for lack of memory. Run again, with --set workers=1"
                ) from error
            raise

    def release(self, needed: Collection[int]) -> None:
        """It holds no rows itself."""

    def train(self, fit: Callable[[str], None], settings: TrainSettings) -> None:
        from darlib.models.model import best_device

        self._stop()
        fit("cpu" if settings.gpu is False else best_device())
