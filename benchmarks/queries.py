"""The commands that read an output, each as a user runs it: a new process, from start to exit.

python -m benchmarks.queries OUT...
"""

import csv
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.table import Row, show
from darlib.analytics import named

DAR = str(Path(sys.executable).with_name("dar"))
REPEATS = 3
Check = Callable[[str], bool]


def best(command: list[str], check: Check, statuses: tuple[int, ...] = (0,), scratch: Path | None = None) -> float:
    times = []
    for _ in range(REPEATS):
        if scratch:
            scratch.unlink(missing_ok=True)
        began = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True)
        times.append(time.perf_counter() - began)
        if done.returncode not in statuses or not check(done.stdout):
            raise AssertionError(f"{command} gave a wrong result: {done.stderr or done.stdout[:500]}")
    return min(times)


def measure(out: str | Path) -> dict[str, float]:
    """Seconds for each command on an output of one forum, whose results must agree with pyarrow's count of it."""
    out = str(out)
    threads = pq.read_table(f"{out}/threads")
    posts, complete = pc.sum(threads["n_posts"]).as_py(), threads.filter(threads["is_complete"])
    status = complete["status"].to_pylist()
    everyone = threads.select(["status", "n_repeat_questions", "asker", "answered_by"]).to_pylist()
    repeats = sum(row["n_repeat_questions"] for row in everyone)
    asked = len(status) - status.count("discussion")

    def total(found: list[dict[str, str]], column: str) -> int:
        return sum(int(row[column]) for row in found)

    checks: dict[str, Callable[[list], bool]] = {
        "at_risk": lambda found: len(found) == asked - status.count("confirmed"),
        "failed_answers": lambda found: len(found) <= status.count("answer_rejected"),
        "helpers": lambda found: (
            total(found, "confirmed_answers") == sum(row["answered_by"] not in (None, row["asker"]) for row in everyone)
        ),
        "repeat_spikes": lambda found: total(found, "repeat_questions") <= repeats,
        "same_here": lambda found: (
            len(found) == sum(row["n_repeat_questions"] > 0 and row["status"] != "confirmed" for row in everyone)
        ),
        "time_to_answer": lambda found: total(found, "questions") == asked,
        "unanswered": lambda found: len(found) == status.count("unanswered"),
        "waiting_on_asker": lambda found: len(found) == status.count("waiting_on_asker"),
    }
    seconds = {}
    for name in named.queries():
        seconds[f"dar query --named {name}"] = best(
            [DAR, "query", out, "--named", name, "--format", "csv"],
            lambda printed, name=name: checks[name](list(csv.DictReader(printed.splitlines(keepends=True)))),
        )
    seconds["dar query --named at_risk, as a table"] = best(
        [DAR, "query", out, "--named", "at_risk"], lambda printed: checks["at_risk"](printed.splitlines()[2:])
    )
    count = "SELECT count(*) FROM posts"
    notebook = f"import darlib, sys; print(darlib.open(sys.argv[1]).sql({count!r}).fetchall())"
    seconds["dar query, a count"] = best([DAR, "query", out, count], lambda printed: str(posts) in printed)
    seconds["darlib.open, a count"] = best([sys.executable, "-c", notebook, out], lambda text: str(posts) in text)
    thread = next(row for row in threads.select(["thread_id", "n_posts"]).to_pylist()[::-1] if row["n_posts"] >= 8)
    showing = [DAR, "show", out, thread["thread_id"]]
    seconds["dar show"] = best(showing, lambda printed: printed.count("\n  next: ") == thread["n_posts"])
    seconds["dar show --why"] = best([*showing, "--why"], lambda printed: "\n  why " in printed)
    seconds["dar status"] = best(
        [DAR, "status", out, "--json"], lambda printed: json.loads(printed)["forums"][0]["posts"] == posts, (0, 3)
    )
    seconds["dar ddl"] = best([DAR, "ddl", out], lambda printed: printed.count("CREATE TABLE") == 5)
    with tempfile.TemporaryDirectory(dir=Path(out).parent) as folder:
        file = Path(folder, "result")

        def chosen() -> int:
            with file.open(encoding="utf-8-sig", newline="") as stream:
                return sum(bool(row["in_doubt"]) for row in csv.DictReader(stream))

        seconds["dar report"] = best(
            [DAR, "report", out, "--html", str(file)], lambda _: f"{posts:,} posts in" in file.read_text("utf-8")
        )
        seconds["dar sample"] = best(
            [DAR, "sample", out, "--csv", str(file)], lambda _: min(posts, 200) >= chosen() > 100, scratch=file
        )
        seconds["dar correct, 20 labels"] = _correct(out, file, Path(folder))
        seconds["dar erase, the busiest author"] = _erase(out, Path(folder))
    return seconds


def _change(out: str, copy: Path, command: str, *arguments: object) -> float:
    """Once, on a copy made of links: a run replaces files, and never writes into one."""
    shutil.copytree(out, copy, copy_function=os.link, ignore=shutil.ignore_patterns("lock"))
    began = time.perf_counter()
    subprocess.run([DAR, command, copy, *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def _count(out: Path | str, condition: pc.Expression) -> int:
    return pq.read_table(f"{out}/posts", columns=[], filters=condition).num_rows


def _correct(out: str, sample: Path, folder: Path) -> float:
    with sample.open(encoding="utf-8-sig", newline="") as stream:
        ids = [row["post_id"] for row in csv.DictReader(stream) if row["in_doubt"]][:20]
    (folder / "labels.json").write_text(json.dumps([{"post_id": id_, "acts": ["other"]} for id_ in ids]))
    seconds = _change(out, folder / "corrected", "correct", folder / "labels.json")
    if _count(folder / "corrected", pc.field("acts_source") == "correction") != len(ids):
        raise AssertionError(f"{len(ids)} corrections did not arrive")
    return seconds


def _erase(out: str, folder: Path) -> float:
    """The author with the most posts."""
    posts = pq.read_table(f"{out}/posts", columns=["forum", "author"]).drop_null()
    counts = posts.group_by(["forum", "author"]).aggregate([([], "count_all")])
    [top] = counts.sort_by("count_all")[-1:].to_pylist()
    seconds = _change(out, folder / "erased", "erase", "--forum", top["forum"], "--author", top["author"])
    if _count(folder / "erased", pc.field("author") == top["author"]):
        raise AssertionError(f"{top['author']} still has posts")
    return seconds


def rows(*outputs: str | Path) -> Iterator[Row]:
    for out in outputs:
        posts = pq.read_table(f"{out}/posts", columns=[]).num_rows
        for what, seconds in measure(out).items():
            command, comma, rest = what.partition(",")
            yield Row(f"`{command}`{comma}{rest}, {posts:,} posts", f"{seconds:.2f} s")


if __name__ == "__main__":
    show(rows(*sys.argv[1:]))
