"""Runs a plan's stages on an engine, and keeps a journal so that a killed run goes on where it was."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from itertools import groupby
from typing import NamedTuple, Protocol

import msgspec
import pyarrow as pa
from tqdm import tqdm

from darlib import storage
from darlib.exchange import Counts, Exchange
from darlib.output import commit
from darlib.output.commit import StagedFile
from darlib.output.run import Run
from darlib.output.staging import JOURNAL, Staging
from darlib.pipeline.stage import Job, Stage
from darlib.pipeline.task import ALL_SHARDS, Destination, Piece, Report, Shard, Task, joined
from darlib.storage import tables


class Engine(Protocol):
    def exchanges(self, scratch: str) -> AbstractContextManager[str | None]:
        """For one run. Gives the folder for the rows between its steps, or None if it moves those rows itself."""

    def map(self, task: Task, shards: Sequence[Shard]) -> Iterator[Report]:
        """Runs the task at least once for each shard, and yields one report for each, in any order."""

    def release(self, needed: Collection[int]) -> None:
        """Frees the rows that it holds, other than those that these steps wrote."""


class OtherJobError(Exception):
    """The next stage is for another job to run."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.job = job


class _Step(NamedTuple):
    seconds: float
    reports: list[Report]


def _read_by(stages: Iterable[Stage]) -> set[str]:
    return {exchange.name for stage in stages for exchange in stage.reads}


class Runner:
    """A step runs one task for each shard. Where it can, it runs several stages in that task, with no file between."""

    def __init__(
        self, engine: Engine, folder: str | None, plan: Sequence[Stage], staging: Staging, only: Job | None = None
    ) -> None:
        """`folder` is what `engine.exchanges` gave. With `only`, the stages of other jobs must have run already."""
        self.engine, self.folder, self.plan, self.staging, self.only = engine, folder, plan, staging, only
        # Separate jobs share only the staging folder. So do a training's workers, whatever the engine.
        self.splits_jobs = folder is None or only is not None or plan[-1].job == "training"
        self.publishes = plan[-1].job == "second_pass"
        self.durable = f"{staging.uri}/handed_over" if self.splits_jobs else staging.scratch
        """The folder from which a run can resume. The journal is written whenever all rows still needed are there."""
        self.steps: list[_Step] = []
        with suppress(FileNotFoundError, msgspec.DecodeError):
            self.steps = msgspec.msgpack.decode(storage.read(f"{self.durable}/{JOURNAL}"), type=list[_Step])
        self.step = 0
        self.pieces: list[Piece] = []
        self.obsolete: set[str] = set()
        """The files that the last step was the last to read."""
        self.counts: Counts = defaultdict(Counter)
        self.seconds: dict[str, float] = {}

    def run(self, run: Run, shards: Iterable[int], *stages: Stage) -> None:
        """Each of the stages reads only what earlier steps wrote, or what the ones before it keep on the same shard."""
        shards = list(shards)
        for _, fused in groupby(stages, lambda stage: self.splits_jobs and stage.job):
            self._step(run, shards, list(fused))

    def _step(self, run: Run, shards: list[int], stages: list[Stage]) -> None:
        """A step that the journal has is not run again, but its results are taken up in the same way."""
        last = stages[-1]
        later = self.plan[[stage.name for stage in self.plan].index(last.name) + 1 :]
        replaced = {exchange.name for exchange in last.writes if exchange in last.reads}
        needed = _read_by([last, *later] if replaced else later)
        if is_new := self.step == len(self.steps):
            destinations = dict.fromkeys(needed, Destination(self.folder, is_compressed=self.folder is None))
            if self.splits_jobs:
                handed_over = _read_by(stage for stage in later if stage.job != last.job)
                destinations |= dict.fromkeys(handed_over, Destination(self.durable, is_compressed=True))
            task = Task(run, self.step, stages, destinations, self.staging.uri if self.publishes else None)
            self.steps.append(self._run(task, shards))
        step, before, kept = self.steps[self.step], self.pieces, needed - replaced
        self.pieces = [piece for piece in before if piece.exchange in kept]
        self.pieces += (piece for report in step.reports for piece in report.pieces)
        self.step += 1
        self._add_up(step)
        if is_new:
            if all(piece.uri.startswith(self.durable) for piece in self.pieces):
                storage.write(f"{self.durable}/{JOURNAL}", msgspec.msgpack.encode(self.steps), durable=False)
            self.engine.release({piece.step for piece in self.pieces if not piece.uri})
            self.obsolete = {piece.uri for piece in before if piece.exchange not in kept}

    def _run(self, task: Task, numbers: list[int]) -> _Step:
        if self.only not in (None, task.stages[0].job):
            raise OtherJobError(task.stages[0].job)
        began, pieces = time.monotonic(), self.pieces_by_shard(*(one for stage in task.stages for one in stage.reads))
        shards = [Shard(number, pieces[ALL_SHARDS] + pieces[number]) for number in numbers]
        done = self.engine.map(task, shards) if shards else iter(())
        with ThreadPoolExecutor(2) as pool:  # the driver waits for the disk, so that no worker has to
            pool.map(storage.delete, [uri for uri in self.obsolete if uri.startswith(self.staging.scratch)])
            shown = tqdm(done, task.name, len(shards), leave=False, disable=None, unit="shard")
            reports = sorted(pool.map(self._synced, shown), key=lambda report: report.shard)
        return _Step(time.monotonic() - began, reports)

    def _synced(self, report: Report) -> Report:
        commit.sync(self.staging.uri, report.files)
        return report

    def _add_up(self, step: _Step) -> None:
        """A step's wall time is divided among its stages by the time that each took in the tasks."""
        total = sum(sum(report.seconds.values()) for report in step.reports)
        for report in step.reports:
            for section, name, amount in report.counts:
                self.counts[section][name] += amount
            for name, seconds in report.seconds.items():
                self.seconds[name] = self.seconds.get(name, 0) + step.seconds * seconds / total

    def pieces_by_shard(self, *exchanges: Exchange) -> defaultdict[int, list[Piece]]:
        names, found = {exchange.name for exchange in exchanges}, defaultdict(list)
        for piece in self.pieces:
            if piece.exchange in names:
                found[piece.shard].append(piece)
        return found

    def sizes(self, *exchanges: Exchange) -> Counter[int]:
        """How many rows of these exchanges wait for each shard."""
        return Counter(
            {shard: sum(piece.rows for piece in found) for shard, found in self.pieces_by_shard(*exchanges).items()}
        )

    def shards(self, *exchanges: Exchange) -> list[int]:
        """Those for which rows wait, the largest first, so that no worker starts a long task last."""
        return [shard for shard, _ in self.sizes(*exchanges).most_common()]

    def collected(self, exchange: Exchange) -> pa.Table:
        """All rows so far of an exchange that is for the driver."""
        reports = (report for step in self.steps[: self.step] for report in step.reports)
        found = (content for report in reports for name, content in report.collected if name == exchange.name)
        return joined(exchange, map(tables.from_stream, found))

    def files(self) -> list[StagedFile]:
        return [file for step in self.steps for report in step.reports for file in report.files]
