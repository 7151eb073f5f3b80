"""Every speed benchmark, as one table. It needs a quiet machine, about a quarter of an hour and 15 GB of disk."""

import argparse
import itertools
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from benchmarks import command, engines, nightly, queries, readers, selection, tagger, training
from benchmarks.table import Row, faster, show


def _nightly_and_queries(work: Path, posts: int) -> Iterable[Row]:
    yield from nightly.rows(work, posts)
    command.run("tag", command.SAMPLE, "--out", small := work / "small")
    yield from queries.rows(small, work / f"nightly-{posts}")


BENCHMARKS: dict[str, Callable[[Path, int], Iterable[Row]]] = {
    "tagger": lambda work, posts: tagger.rows(),
    "command": lambda work, posts: command.rows(work, [posts // 10, posts // 4, posts]),
    "training": lambda work, posts: training.rows(work),
    "readers": lambda work, posts: (faster(f"reading {name}", *rest, "rows/s") for name, *rest in readers.measure()),
    "nightly": _nightly_and_queries,
    "selection": lambda work, posts: selection.rows(work, posts // 4),
    "engines": lambda work, posts: engines.rows(work, [posts // 10, posts]),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=BENCHMARKS)
    parser.add_argument("--posts", type=int, default=2_000_000, help="the largest input")
    parser.add_argument("--work", type=Path, help="a folder to keep the dumps in")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = given.work or Path(scratch)
        show(itertools.chain.from_iterable(BENCHMARKS[name](work, given.posts) for name in given.only))
