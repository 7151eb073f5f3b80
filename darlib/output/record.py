"""A run's row of `runs`."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from darlib.exchange import Counts
from darlib.output import layout
from darlib.output.run import Run
from darlib.storage import tables


class Request(NamedTuple):
    command: str
    inputs: Sequence[str]
    forums: Sequence[str] = ()
    """Those that the command names, rather than its input."""
    private: Any = None
    """What else decides the result. It is never stored."""


def row(request: Request, run: Run, started_at: datetime, counts: Counts, seconds: dict[str, float]) -> dict[str, Any]:
    rows, posts, words = (counts[section] for section in ("rows", "posts", "words"))
    newest = max((dump.newest_post for dump in run.dumps.values()), default=0)
    return {
        "run_id": run.id,
        "command": request.command,
        "started_at": started_at,
        "finished_at": datetime.now(UTC),
        "engine": run.settings.engine,
        "mode": run.settings.mode,
        "inputs": list(request.inputs),
        "forums": sorted(request.forums or run.dumps),
        "model_id": run.model.id,
        "rows_in": rows["in"],
        "rows_tagged": rows["tagged"],
        "rows_left_out": counts["left_out"].total(),
        "rows_set_aside": counts["set_aside"].total(),
        "left_out": dict(counts["left_out"]),
        "set_aside": dict(counts["set_aside"]),
        "posts_new": posts["new"],
        "posts_changed": posts["changed"],
        "posts_deleted": posts["deleted"],
        "posts_retagged": counts["retagged"]["posts"],
        "threads_retagged": counts["retagged"]["threads"],
        "newest_post_at": datetime.fromtimestamp(0, UTC) + timedelta(microseconds=newest) if newest else None,
        "act_counts": dict(counts["acts"]),
        "words": words["all"],
        "unknown_words": words["unknown"],
        "stage_seconds": {stage: round(time, 3) for stage, time in seconds.items()},
    }


def read(out: str, run_id: str) -> dict[str, Any]:
    return tables.read_parquet(f"{out}/{layout.run_file(run_id)}").to_pylist(maps_as_pydicts="strict")[0]
