"""A task: some stages on one shard, with the encoding of the rows that it reads and writes."""

import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

import msgspec
import pyarrow as pa

from darlib import storage
from darlib.columns import filled, grouped
from darlib.errors import DarError
from darlib.exchange import DRIVER, EVERY_SHARD, SAME_SHARD, Count, Exchange, OutputFile, Rows
from darlib.output import commit
from darlib.output.run import Run
from darlib.pipeline.stage import SPARK_JOBS, Stage
from darlib.storage import tables

ALL_SHARDS = -1


class Piece(NamedTuple):
    """The rows of one exchange that one task wrote for one shard, as an Arrow IPC stream."""

    exchange: str
    step: int
    shard: int
    rows: int
    uri: str = ""
    """The file that holds it from `start` to `stop`. Empty where the engine holds it."""
    start: int = 0
    stop: int = 0

    def read(self) -> pa.Table:
        try:
            if storage.is_s3(self.uri):
                return tables.from_stream(storage.read(self.uri, range(self.start, self.stop)))
            with pa.memory_map(self.uri) as file:
                return tables.from_stream(file.read_buffer()[self.start : self.stop])
        except (OSError, pa.ArrowInvalid) as error:  # these files are not synced, so a power cut can tear one
            raise DarError(f"the work in {self.uri} is missing or damaged: {error}. Run again") from error


class Shard(NamedTuple):
    number: int
    pieces: Sequence[Piece] = ()
    """What earlier steps wrote for it, in the order in which they did."""


class Report(msgspec.Struct):
    """What a finished task tells the driver. Nothing that it does not name is ever read or published."""

    shard: int
    pieces: list[Piece] = []
    files: list[commit.StagedFile] = []
    collected: list[tuple[str, bytes]] = []
    """The rows for the driver, by exchange."""
    counts: list[tuple[str, str, int]] = []
    seconds: dict[str, float] = {}


class Destination(NamedTuple):
    folder: str | None
    """None gives the rows to the engine."""
    is_compressed: bool = False


class Message(NamedTuple):
    """A piece's content, for an engine that moves rows itself."""

    exchange: str
    shard: int
    content: bytes


def joined(exchange: Exchange, pieces: Iterable[pa.Table]) -> pa.Table:
    return pa.concat_tables(list(pieces) or [exchange.schema.empty_table()]).combine_chunks()


@dataclass(frozen=True)
class Task:
    run: Run
    step: int
    stages: Sequence[Stage]
    destinations: dict[str, Destination]
    """Of the exchanges that later steps read."""
    staging: str | None
    """None drops the files to publish."""

    @property
    def name(self) -> str:
        return " + ".join(stage.name for stage in self.stages)

    @property
    def needs_model(self) -> bool:
        return any(stage.job not in SPARK_JOBS for stage in self.stages)

    def __call__(self, shard: Shard) -> Report:
        """Runs it for an engine that keeps every exchange in files."""
        report, inputs = Report(shard.number), defaultdict(list)
        found = storage.overlapped(shard.pieces[0].uri if shard.pieces else "", Piece.read, shard.pieces)
        for piece in shard.pieces:
            inputs[piece.exchange].append(next(found))
        for message in self.messages(shard, inputs, report):
            raise AssertionError(f"{message.exchange} has no folder")
        return report

    def messages(self, shard: Shard, inputs: defaultdict[str, list[pa.Table]], report: Report) -> Iterator[Message]:
        """Runs the stages on `inputs`, which it uses up, and fills in the report."""
        expected = Counter[str]()
        for piece in shard.pieces:
            expected[piece.exchange] += piece.rows
        if lost := [name for name, rows in expected.items() if sum(map(len, inputs[name])) != rows]:
            raise DarError(f"rows of {lost[0]} went missing on their way to {self.name}. Run again")
        pa.default_memory_pool().release_unused()  # or the memory of one stage would add to that of the next
        with ExitStack() as opened, ThreadPoolExecutor(storage.THREADS) as pool:
            sender, staged = _Sender(self, report, opened), []
            for at, stage in enumerate(self.stages):
                began, later = time.monotonic(), {one.name for other in self.stages[at + 1 :] for one in other.reads}
                # An input is freed as soon as no stage needs it.
                read = (
                    joined(one, (inputs.get if one.name in later else inputs.pop)(one.name, ())) for one in stage.reads
                )
                for output in stage.function(self.run, shard.number, *read, **stage.arguments):
                    match output:
                        case Count(section, amounts):
                            report.counts += [(section, name, int(n)) for name, n in amounts.items() if n]
                        case OutputFile() if self.staging:
                            staged.append(pool.submit(commit.stage, self.staging, output))
                        case Rows(exchange, table) if len(table):
                            assert exchange in stage.writes, f"{stage.name} does not declare {exchange.name}"
                            if exchange.name in later:
                                inputs[exchange.name].append(table)
                            yield from sender.send(exchange, table)
                report.seconds[stage.name] = time.monotonic() - began
        report.files = [file.result() for file in staged]


class _Sender:
    """Cuts a task's rows into a piece for each shard. It writes one file for each exchange, under a new name."""

    def __init__(self, task: Task, report: Report, opened: ExitStack) -> None:
        self.task, self.report, self.opened = task, report, opened
        self.files: dict[str, tuple[str, BinaryIO]] = {}

    def send(self, exchange: Exchange, table: pa.Table) -> Iterator[Message]:
        name, _, by = exchange
        if by == DRIVER:
            self.report.collected.append((name, tables.to_stream(table)))
        if name not in self.task.destinations:
            return
        if by in (SAME_SHARD, EVERY_SHARD):
            groups = {self.report.shard if by == SAME_SHARD else ALL_SHARDS: table}
        else:
            groups = grouped(table, self.task.run.shard_of(by, filled(table[by], 0)))
        folder, is_compressed = self.task.destinations[name]
        if folder and name not in self.files:
            uri = f"{folder}/{name}-{uuid.uuid4().hex}"
            self.files[name] = uri, self.opened.enter_context(storage.create(uri, durable=False))
        for shard, rows in groups.items():
            piece = Piece(name, self.task.step, shard, len(rows))
            if folder:
                uri, file = self.files[name]
                start = file.tell()
                tables.write_stream(file, rows, is_compressed)
                piece = piece._replace(uri=uri, start=start, stop=file.tell())
            else:
                yield Message(name, shard, tables.to_stream(rows, is_compressed))
            self.report.pieces.append(piece)
