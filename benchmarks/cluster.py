"""`dar tag --engine cluster` beside the local engine on the same cores, start-up included.

    python -m benchmarks.cluster WORK [POSTS...] [--s3 s3://BUCKET/PREFIX]

With --s3, the cluster engine also runs from S3 to S3 with every exchange shuffled, as it does for a large archive.
"""

import argparse
import re
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import corpus
from benchmarks.command import DAR
from benchmarks.table import Row, faster, show
from darlib import storage
from darlib.columns import filled
from darlib.storage import s3, tables


class Run(NamedTuple):
    seconds: float
    exchanged: int
    """Bytes that stages sent to each other's shards."""


def tag(dump: str, out: str, *options: str) -> Run:
    storage.delete(out)
    began = time.perf_counter()
    done = subprocess.run([DAR, "tag", dump, "--out", out, *options], capture_output=True, text=True)
    seconds = time.perf_counter() - began
    if done.returncode:
        raise AssertionError(done.stderr)
    return Run(seconds, sum(map(int, dict(re.findall(r"^(\S+): (\d+) bytes from", done.stderr, re.M)).values())))


def agreement(out: str, expected: str) -> tuple[int, int, float]:
    """The posts, those with the same acts and history and probabilities within 0.001, and the widest gap."""
    posts, same, widest = 0, 0, 0.0
    for files in zip(storage.walk(f"{out}/posts"), storage.walk(f"{expected}/posts"), strict=True):
        a, b = (tables.read_parquet(file.uri).sort_by("post_id") for file in files)
        if a["post_id"] != b["post_id"]:
            raise AssertionError(f"{files[0].uri} and {files[1].uri} hold different posts")
        gap = np.max([abs(filled(a[name], 0) - filled(b[name], 0)) for name in a.column_names if name[:2] == "p_"], 0)
        rows = (table.select(["acts", "next_act", "history_posts"]).to_pylist() for table in (a, b))
        equal = np.array([x == y for x, y in zip(*rows, strict=True)])
        posts, same, widest = posts + len(a), same + int((equal & (gap <= 1e-3)).sum()), max(widest, float(gap.max()))
    return posts, same, widest


def rows(work: Path, sizes: Sequence[int], bucket: str | None = None) -> Iterator[Row]:
    local, runs = str(work / "local"), {}
    for size in sizes:
        dump = str(corpus.write(work, size))
        baseline, ways = tag(dump, local), {"on disk": (dump, str(work / "cluster"))}
        if bucket:
            name, _, key = f"{bucket}/dump.jsonl".removeprefix("s3://").partition("/")
            s3.client().upload_file(dump, name, key)
            ways["S3 to S3, shuffled"] = f"{bucket}/dump.jsonl", f"{bucket}/cluster", "--set=cluster.shuffle_above=0"
        for way, arguments in ways.items():
            run = runs[way, size] = tag(*arguments, "--engine=cluster")
            posts, same, _ = agreement(arguments[1], local)
            if posts != size or same < 0.999 * size:
                raise AssertionError(f"of {size} posts the cluster engine wrote {posts}, {same} as the local one does")
            storage.delete(arguments[1])
            what = (
                f"cluster engine, {size:,} posts, {way} ({run.seconds:.0f} s, {run.exchanged / 1e6:,.0f} MB exchanged)"
            )
            yield faster(what, size / run.seconds, "local engine on disk", size / baseline.seconds)
        storage.delete(local)
    if bucket:
        storage.delete(f"{bucket}/dump.jsonl")
    for way in ways if len(sizes) > 1 else ():
        for name, before, after in zip(("time", "bytes"), runs[way, sizes[0]], runs[way, sizes[-1]], strict=True):
            what = f"cluster engine, {way}: {name} at {sizes[-1] / sizes[0]:g} times the input"
            yield Row(what, "", "", f"{after / before:.2f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("sizes", type=int, nargs="*", default=[200_000, 2_000_000])
    parser.add_argument("--s3")
    given = parser.parse_args()
    show(rows(given.work, given.sizes, given.s3))
