"""`dar tag` as a user runs it: a new process on all cores, from a JSONL dump to published Parquet."""

import contextlib
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import duckdb
import psutil
import pyarrow as pa

from benchmarks import corpus, peers
from benchmarks.table import Row, faster
from benchmarks.tagger import cleaned
from darlib.engines.cores import cores

DAR = str(Path(sys.executable).with_name("dar"))
SAMPLE = Path(__file__).parents[1] / "examples/sample.jsonl"


class Cost(NamedTuple):
    seconds: float
    memory: int
    """The highest sum of the processes' resident bytes. It counts shared libraries once a process."""


def run(*arguments: object, dar: str = DAR) -> Cost:
    began, peak = time.perf_counter(), 0
    process = subprocess.Popen([dar, *map(str, arguments)], stdout=subprocess.DEVNULL)
    while True:
        with contextlib.suppress(subprocess.TimeoutExpired):
            if process.wait(0.2):
                raise AssertionError(f"dar {arguments} failed")
            return Cost(time.perf_counter() - began, peak)
        with contextlib.suppress(psutil.Error):
            parent = psutil.Process(process.pid)
            peak = max(peak, sum(one.memory_info().rss for one in [parent, *parent.children(recursive=True)]))


def _tag(dump: Path, posts: int, work: Path) -> Cost:
    shutil.rmtree(out := work / "out", ignore_errors=True)
    cost = run("tag", dump, "--out", out)
    rows, distinct, tagged, with_history = duckdb.execute(
        "SELECT count(*), count(DISTINCT post_id), count_if(next_act IS NOT NULL AND (len(acts) > 0 OR text = '')),"
        " count_if(history_posts > 0) FROM read_parquet(?)",
        [f"{out}/posts/**/*.parquet"],
    ).fetchall()[0]
    if not posts == rows == distinct == tagged or with_history < posts / 2:
        raise AssertionError(f"{posts} posts gave {rows} rows, {tagged} tagged, {with_history} with history")
    shutil.rmtree(out)
    return cost


def rows(work: Path, sizes: Sequence[int]) -> Iterator[Row]:
    yield Row("`dar --help`", f"{min(run('--help').seconds for _ in range(3)):.2f} s")
    posts = len(SAMPLE.read_text().splitlines())
    yield Row(
        f"`dar tag`, the sample of {posts} posts", f"{min(_tag(SAMPLE, posts, work) for _ in range(3)).seconds:.1f} s"
    )
    peer = peers.minilm_rate(cleaned(pa.Table.from_pylist(list(corpus.posts(78_000))), 1500), cores())
    costs = {}
    for shape, size in [*(("forum", size) for size in sizes), ("skewed", sizes[0])]:
        cost = costs[shape, size] = _tag(corpus.write(work, size, shape), size, work)
        what = f"`dar tag`, {size:,} posts, {shape} ({cost.seconds:.0f} s, {cost.memory / 1e9:.2f} GB)"
        yield faster(what, size / cost.seconds, f"MiniLM on {cores()} cores", peer)
    small, large = costs["forum", sizes[0]], costs["forum", sizes[-1]]
    for name, before, after in zip(("time", "memory"), small, large, strict=True):
        yield Row(f"{name} at {sizes[-1] / sizes[0]:g} times the input", "", "", f"{after / before:.2f}x")
