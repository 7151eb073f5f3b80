"""History selection on Spark, beside a plain Spark join with a cosine column and a window.

    python -m benchmarks.selection WORK [POSTS]

Both start from files of the same history entries and thread vectors, and write each thread's top-K for each act.
darlib's time also includes keeping its store and fetching the chosen posts' states. Each has a JVM of its own, the
join's with the default compiler and 8 GB, and is timed after a run that warms it up.
"""

import argparse
import multiprocessing
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import corpus
from benchmarks.table import Row, faster, show
from darlib import config, engines, storage
from darlib.columns import filled, unpack
from darlib.engines import loopback
from darlib.engines.cores import cores
from darlib.exchange import Exchange
from darlib.inference.exchanges import CHOSEN, ENTRIES, QUERIES
from darlib.models.settings import DEFAULT_MODEL, read_info
from darlib.output import staging, start
from darlib.output.run import Run
from darlib.pipeline import plan, steps
from darlib.pipeline.runner import OtherJobError, Runner
from darlib.pipeline.stage import Job
from darlib.pipeline.task import Piece, joined
from darlib.storage import tables

JOIN = """
WITH pool AS (
    SELECT *, row_number() OVER (PARTITION BY author_key, act ORDER BY created_at DESC, post_id) AS age FROM entries
), scored AS (
    SELECT q.thread_key, p.act, p.post_key, vector_cosine_similarity(q.vector, p.vector) AS cosine
    FROM queries q JOIN pool p ON q.author_key = p.author_key AND q.thread_key <> p.thread_key
    WHERE p.age <= {pool}
), ranked AS (
    SELECT *, row_number() OVER (PARTITION BY thread_key, act ORDER BY cosine DESC, post_key) AS rank FROM scored
)
SELECT thread_key, act, rank, post_key, cosine FROM ranked WHERE rank <= {top_k}
"""


@contextmanager
def _runner(dump: Path, out: Path, engine: str, job: Job) -> Iterator[tuple[Runner, Run]]:
    """One of a run's jobs, after its ingest steps."""
    settings = config.load(config.TagSettings, None, [f"engine={engine}"])
    run, staged = start.start(str(out), [str(dump)], settings)
    with engines.start(settings, job) as started, staging.working(staged), started.exchanges(staged.scratch) as folder:
        runner = Runner(started, folder, plan.PLAN, staged, job)
        yield runner, steps.route_changes(runner, steps.read_input(runner, run, staged.splits))


def _rows(runner: Runner, exchange: Exchange) -> list[pa.Table]:
    return [joined(exchange, map(Piece.read, pieces)) for pieces in runner.pieces_by_shard(exchange).values()]


def _export(dump: Path, work: Path) -> None:
    """Runs the first two jobs, and writes the join's input: a row for each act of an entry, with vectors as floats."""
    for job in ("ingest", "first_pass"):
        with _runner(dump, work / "out", "local", job) as (runner, run), suppress(OtherJobError):
            steps.tag(runner, run)
    acts = len(run.model.info.acts)
    for name, exchange in (("entries", ENTRIES), ("queries", QUERIES)):
        for number, table in enumerate(_rows(runner, exchange)):
            width = len(table["vector"][0].as_py())
            vectors = unpack(table["vector"], np.int8, width).astype(np.float32).ravel()
            table = table.drop_columns("vector").append_column(
                "vector", pa.FixedSizeListArray.from_arrays(vectors, width)
            )
            if name == "entries":
                row, act = np.nonzero(np.unpackbits(unpack(table["acts"], np.uint8, -(-acts // 8)), 1, acts, "little"))
                table = table.drop_columns(["acts", "state"]).take(row).append_column("act", pa.array(act))
            storage.write(f"{work}/{name}/{number}.parquet", tables.to_parquet(table.replace_schema_metadata()))


def _ours(dump: Path, work: Path) -> float:
    """Leaves its picks in "ours"."""
    with _runner(dump, work / "out", "cluster", "history") as (first, run):
        journal = storage.read(uri := f"{first.durable}/{staging.JOURNAL}")
        for _ in range(2):
            storage.write(uri, journal)
            runner = Runner(first.engine, None, plan.PLAN, first.staging, "history")
            steps.route_changes(runner, steps.read_input(runner, run, first.staging.splits))
            with suppress(OtherJobError):
                steps.tag(runner, run)
    chosen, info = pa.concat_tables(_rows(runner, CHOSEN)), run.model.info
    keys = unpack(chosen["post_keys"], np.int64, -1).reshape(len(chosen), len(info.acts), -1)
    thread, act, rank = at = np.nonzero(keys)
    picks = {"thread_key": chosen["thread_key"].take(thread), "act": act, "rank": rank + 1, "post_key": keys[at]}
    storage.write(f"{work}/ours", tables.to_parquet(pa.table(picks)))
    return runner.seconds["top_k_by_author"] + runner.seconds["top_k_by_thread"]


def _join(work: Path) -> float:
    from pyspark.sql import SparkSession

    history = read_info(DEFAULT_MODEL).settings.history
    properties = {
        "spark.driver.memory": "8g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": str(4 * cores()),
        "spark.sql.warehouse.dir": str(work / "warehouse"),
    }
    with loopback.environment(loopback.SPARK):
        spark = SparkSession.builder.master(f"local[{cores()}]").config(map=properties).getOrCreate()
    with spark:
        for files in ("0.parquet", ""):
            began = time.perf_counter()
            for name in ("entries", "queries"):
                spark.read.parquet(f"{work}/{name}/{files}").createOrReplaceTempView(name)
            chosen = spark.sql(JOIN.format(pool=history.pool, top_k=history.top_k))
            chosen.write.mode("overwrite").parquet(str(work / "joined"))
    return time.perf_counter() - began


def _compare(work: Path) -> tuple[int, int]:
    """The picks, and those where the two chose different posts, whose cosines must then agree to rounding."""
    database = duckdb.connect()
    for name in ("entries", "queries", "joined", "ours"):
        database.register(name, pq.read_table(work / name))
    different = database.sql("""
        SELECT any_value(abs(j.cosine - list_cosine_similarity(e.vector::DOUBLE[], q.vector::DOUBLE[]))) AS gap
        FROM ours o FULL JOIN joined j USING (thread_key, act, rank)
        LEFT JOIN entries e ON e.post_key = o.post_key LEFT JOIN queries q ON q.thread_key = o.thread_key
        WHERE o.post_key IS DISTINCT FROM j.post_key GROUP BY o.thread_key, o.act, o.rank
    """).to_arrow_table()
    picks = pq.read_metadata(work / "ours").num_rows
    if not picks or (filled(different["gap"], 1) > 1e-6).any():
        raise AssertionError(f"the join chose otherwise in {len(different)} of {picks} places")
    return picks, len(different)


def _in_a_new_process(function: Callable[..., float], *arguments: Any) -> float:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def rows(work: Path, posts: int) -> Iterator[Row]:
    dump, work = corpus.write(work, posts), work.absolute() / "selection"
    storage.delete(str(work))
    _export(dump, work)
    join, seconds = _in_a_new_process(_join, work), _in_a_new_process(_ours, dump, work)
    picks, ties = _compare(work)
    what = f"history selection on Spark, {posts:,} posts ({picks:,} picks, {ties:,} ties broken otherwise)"
    yield faster(f"{what}, {seconds:.1f} s", posts / seconds, "Spark join and window", posts / join)
    storage.delete(str(work))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("posts", type=int, nargs="?", default=500_000)
    given = parser.parse_args()
    show(rows(given.work, given.posts))
