"""A step as a Spark job: union its inputs, shuffle them by shard, and map each partition with the task.

A DataFrame's row is a whole Arrow batch of one exchange, so the JVM moves bytes and never looks at a post. Spark keeps
each step's output on its executors' disks, and computes it again from the lineage if one of them is lost.
"""

import gc
import pickle
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import TYPE_CHECKING

import pyarrow as pa

from darlib import storage
from darlib.engines import remote
from darlib.engines.spark.session import Spark
from darlib.errors import DarError, UnavailableError
from darlib.pipeline.task import ALL_SHARDS, Message, Piece, Report, Shard, Task
from darlib.storage import tables

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_COLUMNS = "exchange string, shard long, position string, content binary"
"""`position` sorts a shard's batches, so that a task gives the same result whenever it runs."""
_OUTCOME = "outcome"
type _Batches = Iterator[pa.RecordBatch]


def run(spark: Spark, task: Task, shards: Sequence[Shard]) -> list[Report]:
    from py4j.protocol import Py4JError
    from pyspark import StorageLevel
    from pyspark.errors import PySparkException
    from pyspark.sql.functions import col

    spark.session.sparkContext.setJobDescription(task.name)
    work = partial(_run_task, task, shards, None if spark.is_own else remote.code_version())
    output = _shuffled(spark, shards).mapInArrow(work, _COLUMNS).persist(StorageLevel.DISK_ONLY)
    spark.outputs[task.step] = output
    try:
        return remote.reports(row.content for row in output.where(col("exchange") == _OUTCOME).collect())
    except (Py4JError, PySparkException) as error:
        raise remote.failure(f"{task.name} on Spark", error) from error


def _shuffled(spark: Spark, shards: Sequence[Shard]) -> DataFrame:
    """Partition i has the rows for shards[i]."""
    from pyspark.sql import functions as f

    held, files = defaultdict(set), defaultdict(list)
    for piece in dict.fromkeys(piece for shard in shards for piece in shard.pieces):
        if piece.uri:
            files[piece.uri].append(piece)
        else:
            held[piece.step].add(piece.exchange)
    inputs = [spark.outputs[step].where(f.col("exchange").isin(*names)) for step, names in held.items()]
    if files:
        numbers = spark.session.range(len(files), numPartitions=min(len(files), 4 * len(shards)))
        inputs.append(numbers.mapInArrow(partial(_read_files, list(files.values())), _COLUMNS))
    if not inputs:
        return spark.session.range(0, len(shards), numPartitions=len(shards)).where("id < 0")
    order = f.expr(f"array({', '.join(f'{shard.number}L' for shard in shards)})")
    partitions = f.when(f.col("shard") == ALL_SHARDS, f.sequence(f.lit(0), f.lit(len(shards) - 1)))
    partitions = partitions.otherwise(f.array(f.array_position(order, f.col("shard")).cast("int") - 1))
    rows = reduce(lambda a, b: a.union(b), inputs).withColumn("partition", f.explode(partitions))
    return rows.where("partition >= 0").repartitionById(len(shards), "partition")


def _batch(message: Message, position: str) -> pa.RecordBatch:
    exchange, shard, content = message
    return pa.record_batch({"exchange": [exchange], "shard": [shard], "position": [position], "content": [content]})


def _read_files(files: list[list[Piece]], numbers: _Batches) -> _Batches:
    """What an earlier job handed over. Each file is read once, however many shards it has rows for."""
    for number in (number for batch in numbers for number in batch["id"].to_pylist()):
        content = storage.read(files[number][0].uri)
        for piece in files[number]:
            message = Message(piece.exchange, piece.shard, content[piece.start : piece.stop])
            yield _batch(message, f"{number:020}{piece.start:020}")


def _run_task(task: Task, shards: Sequence[Shard], version: str | None, batches: _Batches) -> _Batches:
    from pyspark import TaskContext

    context = TaskContext._getOrCreate()
    shard, inputs = shards[context.partitionId()], defaultdict(list)
    rows = [
        row
        for batch in batches
        for row in zip(batch["position"].to_pylist(), batch["exchange"], batch["content"], strict=True)
    ]
    for _, exchange, content in sorted(rows, key=lambda row: row[0]):
        inputs[exchange.as_py()].append(tables.from_stream(content.as_py()))
    del rows
    outcome: Report | DarError
    try:
        remote.prepare_worker(version)
        for number, message in enumerate(task.messages(shard, inputs, outcome := Report(shard.number))):
            yield _batch(message, f"{task.step:06}{shard.number:020}{number:010}")
    except DarError as error:
        if isinstance(error, UnavailableError) and context.attemptNumber() + 1 < remote.ATTEMPTS:
            raise  # so that Spark tries again
        outcome = error
    yield _batch(Message(_OUTCOME, shard.number, pickle.dumps(outcome)), "")
    # Spark collects garbage after every task, which takes a tenth of a second unless Numba's objects are frozen.
    gc.collect()
    gc.freeze()
