"""A task: some stages on one shard, with the encoding of the rows that it reads and writes."""

import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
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
    uri: str
    """The file that holds it from `start` to `stop`. Empty where the engine holds it."""
    start: int
    stop: int

    def read(self) -> pa.Table:
        try:
            if storage.is_s3(self.uri):
                table = tables.from_stream(storage.read(self.uri, range(self.start, self.stop)))
            else:
                with pa.memory_map(self.uri) as file:
                    table = tables.from_stream(file.read_buffer()[self.start : self.stop])
        except (OSError, pa.ArrowInvalid) as error:  # these files are not synced, so a power cut can tear one
            raise DarError(f"the work in {self.uri} is missing or damaged: {error}. Run again") from error
        return table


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
        """For an engine that keeps every exchange in files."""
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
        staged: list[Future[commit.StagedFile]] = []
        with ExitStack() as opened, ThreadPoolExecutor(storage.THREADS) as pool:
            send = partial(self._send, report, opened, {})
            for at, stage in enumerate(self.stages):
                began, later = time.monotonic(), {one.name for other in self.stages[at + 1 :] for one in other.reads}
                # Each input is freed as soon as no stage needs it.
                read = (
                    joined(one, inputs[one.name] if one.name in later else inputs.pop(one.name, ()))
                    for one in stage.reads
                )
                for output in stage.function(self.run, shard.number, *read, **stage.arguments):
                    match output:
                        case Count(section, amounts):
                            report.counts += [
                                (section, name, int(amount)) for name, amount in amounts.items() if amount
                            ]
                        case OutputFile() if self.staging:
                            staged.append(pool.submit(commit.stage, self.staging, output))
                        case Rows(exchange, table) if len(table):
                            assert exchange in stage.writes, f"{stage.name} does not declare {exchange.name}"
                            if exchange.name in later:
                                inputs[exchange.name].append(table)
                            yield from send(exchange, table)
                report.seconds[stage.name] = time.monotonic() - began
        report.files = [file.result() for file in staged]

    def _send(
        self,
        report: Report,
        opened: ExitStack,
        files: dict[str, tuple[str, BinaryIO]],
        exchange: Exchange,
        table: pa.Table,
    ) -> Iterator[Message]:
        if exchange.by == DRIVER:
            report.collected.append((exchange.name, tables.to_stream(table)))
        if exchange.name not in self.destinations:
            return
        if exchange.by in (SAME_SHARD, EVERY_SHARD):
            groups = {report.shard if exchange.by == SAME_SHARD else ALL_SHARDS: table}
        else:
            groups = grouped(table, self.run.shard_of(exchange.by, filled(table[exchange.by], 0)))
        folder, is_compressed = self.destinations[exchange.name]
        if folder and exchange.name not in files:
            uri = f"{folder}/{exchange.name}-{uuid.uuid4().hex}"
            files[exchange.name] = uri, opened.enter_context(storage.create(uri, durable=False))
        for shard, rows in groups.items():
            if folder:
                uri, file = files[exchange.name]
                start = file.tell()
                tables.write_stream(file, rows, is_compressed)
                report.pieces.append(Piece(exchange.name, self.step, shard, len(rows), uri, start, file.tell()))
            else:
                report.pieces.append(Piece(exchange.name, self.step, shard, len(rows), "", 0, 0))
                yield Message(exchange.name, shard, tables.to_stream(rows))
