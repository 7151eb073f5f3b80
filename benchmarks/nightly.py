"""A night's delta beside the first full run, both as `dar tag` in a new process on all cores.

The delta touches 1% of the threads. Four in five of those are among the newest twentieth, and the others are of any
age, so that nearly every file is rewritten. Most get a reply; a tenth each have their last post edited or deleted.
"""

import argparse
import json
import random
import shutil
import tempfile
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from benchmarks import command, corpus
from benchmarks.table import Row, show

TOUCHED, RECENT_AMONG_TOUCHED, RECENT = 0.01, 0.8, 0.05


class Night(NamedTuple):
    full_seconds: float
    delta_seconds: float
    threads: int
    """How many the delta touched."""


def _query(out: Path, sql: str, *parameters: Any) -> list[dict[str, Any]]:
    with duckdb.connect() as connection:
        connection.read_parquet(f"{out}/posts/**/*.parquet", hive_partitioning=True).create_view("posts")
        connection.read_parquet(f"{out}/runs/*.parquet").create_view("runs")
        return connection.sql(sql, params=parameters).to_arrow_table().to_pylist()


def _delta(out: Path) -> list[dict[str, Any]]:
    """One row for each touched thread."""
    by_age = _query(out, "SELECT thread_id FROM posts GROUP BY 1 ORDER BY min(created_at) DESC, 1")
    draw, count, edge = random.Random(0), round(len(by_age) * TOUCHED), round(len(by_age) * RECENT)
    recent = round(count * RECENT_AMONG_TOUCHED)
    chosen = [
        row["thread_id"] for row in draw.sample(by_age[:edge], recent) + draw.sample(by_age[edge:], count - recent)
    ]
    lasts = _query(
        out,
        "SELECT forum, thread_id, post_id, parent_id, author, created_at, text FROM posts WHERE thread_id IN ? "
        "QUALIFY position = max(position) OVER (PARTITION BY thread_id) ORDER BY thread_id",
        chosen,
    )
    now = _query(out, "SELECT max(created_at) AS newest FROM posts")[0]["newest"] + timedelta(hours=1)
    delta = []
    for number, last in enumerate(lasts):
        body = f"Tonight: {last.pop('text')}".strip()
        reply = {"post_id": f"reply-{number}", "parent_id": last["post_id"], "created_at": now}
        change = {0: {"updated_at": now}, 1: {"deleted": True}}.get(number % 10, reply)
        delta.append(last | {"body": body} | change)
    return delta


def _check(out: Path, posts: int, delta: list[dict[str, Any]]) -> None:
    """Each change has arrived, and exactly the touched threads were tagged again."""
    written = {row["post_id"] for row in delta if not row.get("deleted")}
    deleted = {row["post_id"] for row in delta} - written
    expected = posts + sum(name.startswith("reply-") for name in written) - len(deleted)
    [found] = _query(
        out,
        "SELECT count(*) AS rows, count(DISTINCT post_id) AS ids, count(next_act) AS tagged,"
        " count(*) FILTER (post_id IN $1 AND text LIKE 'Tonight:%' AND len(acts) > 0) AS written,"
        " count(*) FILTER (post_id IN $2) AS deleted,"
        " count(*) FILTER ((thread_id IN $3) != (run_id = (SELECT max(run_id) FROM runs))) AS misplaced FROM posts",
        list(written),
        list(deleted),
        [row["thread_id"] for row in delta],
    )
    wanted = dict.fromkeys(("rows", "ids", "tagged"), expected) | {
        "written": len(written),
        "deleted": 0,
        "misplaced": 0,
    }
    if found != wanted:
        raise AssertionError(f"after the delta the output has {found}, not {wanted}")


def measure(folder: Path | str, posts: int) -> Night:
    """Keeps the dump, the delta and the output in `folder`."""
    out, path = Path(folder) / f"nightly-{posts}", Path(folder) / f"delta-{posts}.jsonl"
    shutil.rmtree(out, ignore_errors=True)
    full = command.run("tag", corpus.write(folder, posts), "--out", out)
    delta = _delta(out)
    path.write_text("".join(json.dumps(row, default=str) + "\n" for row in delta))
    night = command.run("tag", path, "--out", out)
    _check(out, posts, delta)
    return Night(full.seconds, night.seconds, len(delta))


def rows(work: Path, posts: int) -> Iterator[Row]:
    full, delta, threads = measure(work, posts)
    what = f"`dar tag`, a delta of {threads:,} threads into {posts:,} posts"
    yield Row(what, f"{delta:.1f} s", f"the full run: {full:.1f} s", f"{delta / full:.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=int, default=2_000_000)
    parser.add_argument("--folder", type=Path, help="where to keep the dump and the output")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        show(rows(arguments.folder or Path(scratch), arguments.posts))
