"""A run's row of `runs`."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from darlib.output import layout
from darlib.output.run import Job
from darlib.pipeline.runner import Runner
from darlib.storage import tables


class Request(NamedTuple):
    command: str
    inputs: Sequence[str]
    forums: Sequence[str] = ()
    """Those that the command names, rather than its input."""
    private: Any = None
    """What else decides the result. It is never stored."""


def row(request: Request, job: Job, started_at: datetime, runner: Runner) -> dict[str, Any]:
    tally = runner.tally
    rows, posts, words = (tally.counted(section) for section in ("rows", "posts", "words"))
    newest = max(tally.noted("newest_post").get("all", [0]))
    return {
        "run_id": job.run_id,
        "command": request.command,
        "started_at": started_at,
        "finished_at": datetime.now(UTC),
        "engine": job.settings.engine,
        "mode": job.settings.mode,
        "inputs": list(request.inputs),
        "forums": sorted(request.forums or tally.counted("forum_rows")),
        "model_id": job.model_id,
        "rows_in": rows.get("in", 0),
        "rows_tagged": rows.get("tagged", 0),
        "rows_left_out": tally.total("left_out"),
        "rows_set_aside": tally.total("set_aside"),
        "left_out": tally.counted("left_out"),
        "set_aside": tally.counted("set_aside"),
        "posts_new": posts.get("new", 0),
        "posts_changed": posts.get("changed", 0),
        "posts_deleted": posts.get("deleted", 0),
        "posts_retagged": tally.total("retagged_posts"),
        "threads_retagged": tally.total("retagged_threads"),
        "newest_post_at": datetime.fromtimestamp(0, UTC) + timedelta(microseconds=newest) if newest else None,
        "act_counts": tally.counted("acts"),
        "words": words.get("all", 0),
        "unknown_words": words.get("unknown", 0),
        "stage_seconds": runner.seconds,
    }


def read(out: str, run_id: str) -> dict[str, Any]:
    return tables.read_parquet(f"{out}/{layout.run_file(run_id)}").to_pylist(maps_as_pydicts="strict")[0]
