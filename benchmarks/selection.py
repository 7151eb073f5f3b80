"""History selection on Spark, beside a plain Spark join with a cosine column and a window.

    python -m benchmarks.selection WORK [POSTS]

Both start from files of the same history entries and thread vectors, and write each thread's top-K for each act.
darlib's time also includes keeping its store and fetching the chosen posts' states. Each has a JVM of its own, the
join's with the default compiler and 8 GB, and is timed after a run that warms it up.
"""

import argparse
import multiprocessing
import shutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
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
from darlib.history.select import Selection
from darlib.models.settings import read_info
from darlib.output.run import Job
from darlib.pipeline import plan as stages
from darlib.pipeline import session
from darlib.pipeline.runner import OtherPhaseError, Runner
from darlib.storage import tables
from darlib.threads import Threads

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


def _through_first_pass(dump: Path, out: Path) -> tuple[Job, list[int]]:
    settings = config.TagSettings()
    with engines.start(settings) as engine:
        job, plan = session.start(str(out), [str(dump)], settings)
        runner = Runner(engine, job.staging)
        job, given = stages.ingest(runner, job, plan.splits)
        parts = stages.assemble_parts(runner, job, stages.place_rows(runner, job, given))
        for runner.phase in ("ingest", "first_pass"):
            try:
                stages.select_history(runner, job, parts)
            except OtherPhaseError:
                continue
    return job, parts


def _export(job: Job, work: Path) -> None:
    """The join's input: a row for each act of an entry, and vectors as arrays of floats."""
    acts = len(read_info(job.model).acts)
    for name in ("entries", "queries"):
        for number, uri in enumerate(job.staging.sent(name)):
            table = tables.read_arrow(uri).combine_chunks()
            width = len(table["vector"][0].as_py())
            vectors = unpack(table["vector"], np.int8, width).astype(np.float32).ravel()
            table = table.drop_columns("vector").append_column(
                "vector", pa.FixedSizeListArray.from_arrays(vectors, width)
            )
            if name == "entries":
                row, act = np.nonzero(np.unpackbits(unpack(table["acts"], np.uint8, -(-acts // 8)), 1, acts, "little"))
                table = table.drop_columns(["acts", "state"]).take(row).append_column("act", pa.array(act))
            tables.write_parquet(f"{work}/{name}/{number}.parquet", table.replace_schema_metadata())


def _ours(job: Job, parts: list[int], pairs: list[str]) -> float:
    settings = config.load(config.TagSettings, None, ["engine=cluster", *pairs])
    with engines.start(settings, "history") as engine:
        for _ in range(2):
            storage.delete(job.staging.uri)
            shutil.copytree(f"{job.out}/saved", job.staging.uri)
            began = time.perf_counter()
            stages.select_history(Runner(engine, job.staging, "history"), job, parts)
            seconds = time.perf_counter() - began
    return seconds


def _join(job: Job, work: Path) -> float:
    from pyspark.sql import SparkSession

    history = read_info(job.model).settings.history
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


def _compare(job: Job, parts: list[int], work: Path) -> tuple[int, int]:
    """The picks, and those where the two chose different posts, whose cosines must then agree to rounding."""
    info, pieces = read_info(job.model), []
    for part in parts:
        threads = Threads(job.staging.kept("threads", part))
        keys = Selection.from_table(job.staging.kept("selection", part), info).post_key_TSK
        thread, act, rank = at = np.nonzero(keys)
        columns = {"thread_key": threads.thread_key[threads.firsts][thread], "act": act, "rank": rank + 1}
        pieces.append(pa.table(columns | {"post_key": keys[at]}))
    database = duckdb.connect()
    database.register("ours", pa.concat_tables(pieces))
    for name in ("entries", "queries", "joined"):
        database.register(name, pq.read_table(work / name))
    different = database.sql("""
        SELECT any_value(abs(j.cosine - list_cosine_similarity(e.vector::DOUBLE[], q.vector::DOUBLE[]))) AS gap
        FROM ours o FULL JOIN joined j USING (thread_key, act, rank)
        LEFT JOIN entries e ON e.post_key = o.post_key LEFT JOIN queries q ON q.thread_key = o.thread_key
        WHERE o.post_key IS DISTINCT FROM j.post_key GROUP BY o.thread_key, o.act, o.rank
    """).to_arrow_table()
    picks = sum(map(len, pieces))
    if not picks or (filled(different["gap"], 1) > 1e-6).any():
        raise AssertionError(f"the join chose otherwise in {len(different)} of {picks} places")
    return picks, len(different)


def _in_a_new_process(function: Callable[..., float], *arguments: Any) -> float:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def rows(work: Path, posts: int) -> Iterator[Row]:
    dump, work = corpus.write(work, posts), work.absolute() / "selection"
    storage.delete(str(work))
    job, parts = _through_first_pass(dump, work / "out")
    _export(job, work)
    shutil.copytree(job.staging.uri, f"{job.out}/saved")
    join = _in_a_new_process(_join, job, work)
    for way, pairs in {"default settings": [], "every exchange shuffled": ["cluster.shuffle_above=0"]}.items():
        seconds = _in_a_new_process(_ours, job, parts, pairs)
        picks, ties = _compare(job, parts, work)
        what = f"history selection on Spark, {posts:,} posts, {way} ({picks:,} picks, {ties:,} ties broken otherwise)"
        yield faster(what, posts / seconds, "Spark join and window", posts / join)
    storage.delete(str(work))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("posts", type=int, nargs="?", default=500_000)
    given = parser.parse_args()
    show(rows(given.work, given.posts))
