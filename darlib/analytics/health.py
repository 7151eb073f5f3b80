"""Whether the nightly job is well: its last runs, how fresh each forum is, and shifts in what the model sees."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any, NamedTuple

from darlib import storage
from darlib.analytics import periods, shifts, terminal
from darlib.analytics.connection import Output
from darlib.analytics.shifts import Run
from darlib.output import layout

_HOUR = timedelta(hours=1)
_SILENCE_POSTS, _LEAST_SILENCE, _MOST_SILENCE = 100, timedelta(days=2), timedelta(days=30)


class Freshness(NamedTuple):
    forum: str
    posts: int
    newest_post_at: datetime | None
    """Where posts have no times, when a run last added one."""
    age_hours: float | None
    limit_hours: float


class Status(NamedTuple):
    problems: list[str]
    forums: list[Freshness]
    runs: list[Run]
    """Newest first."""
    unfinished_run: bool

    def as_json(self) -> dict[str, Any]:
        return {"healthy": not self.problems} | self._asdict() | {"forums": [one._asdict() for one in self.forums]}


def check(output: Output, shown: int, max_post_age: timedelta | None, max_run_age: timedelta) -> Status:
    now = datetime.now(UTC)
    runs = output.rows("FROM runs ORDER BY finished_at DESC")
    runs = [run for run in runs if output.forum in (None, *run["forums"])]
    nightly = [run for run in runs if run["command"] == "tag" and run["inputs"]]
    # A post that is dated in the future says nothing of the exporter. An hour allows for clocks that differ.
    found = output.rows(f"""
        SELECT forum, count(*) AS posts,
               max(created_at, {shifts.POSTS}) FILTER (created_at <= TIMESTAMPTZ '{now + _HOUR}') AS times
        FROM posts GROUP BY forum ORDER BY forum
    """)
    forums = [_freshness(forum, nightly, now, max_post_age) for forum in found]
    problems = []
    if not nightly:
        problems.append("no run of `dar tag` has finished. Run it again")
    elif (age := now - nightly[0]["finished_at"]) > max_run_age:
        problems.append(f"the last run of `dar tag` finished {periods.spoken(age / _HOUR)} ago. Read the job's log")
    for one in forums:
        if one.age_hours is not None and one.age_hours > one.limit_hours:
            problems.append(
                f"{one.forum}: the newest post is {periods.spoken(one.age_hours)} old, over the limit of "
                f"{periods.spoken(one.limit_hours)}. Check the exporter, or set --max-post-age"
            )
    problems += shifts.warnings(output, {forum["forum"]: forum["times"] or [] for forum in found}, nightly)
    marks = f"{output.uri}/{layout.STAGING}/{layout.MANIFEST}", f"{output.uri}/{layout.COMMIT}"
    return Status(problems, forums, runs[:shown], any(map(storage.exists, marks)))


def _freshness(forum: dict[str, Any], runs: list[Run], now: datetime, limit: timedelta | None) -> Freshness:
    added = [run["finished_at"] for run in runs if run["posts_new"] and forum["forum"] in run["forums"]]
    times = (forum["times"] or added)[:_SILENCE_POSTS]
    silence = max((later - earlier for later, earlier in pairwise(times)), default=timedelta())
    limit = min(max(2 * silence, _LEAST_SILENCE), _MOST_SILENCE) if limit is None else limit
    newest, age = (times[0], round(max((now - times[0]) / _HOUR, 0), 2)) if times else (None, None)
    return Freshness(forum["forum"], forum["posts"], newest, age, round(limit / _HOUR, 2))


def warnings(status: Status) -> list[str]:
    return [f"warning: {terminal.one_line(problem)}" for problem in status.problems]


def describe(status: Status) -> list[str]:
    runs = [
        [
            f"{run['finished_at']:%Y-%m-%d %H:%M}",
            run["command"],
            *(
                f"{run[name]:,}"
                for name in ("rows_in", "rows_set_aside", "posts_new", "posts_changed", "posts_deleted")
            ),
            f"{run['unknown_words'] / run['words']:.1%}" if run["words"] else "",
            f"{(run['finished_at'] - run['started_at']).total_seconds():,.0f}",
        ]
        for run in status.runs
    ]
    forums = [
        [
            one.forum,
            f"{one.posts:,}",
            f"{one.newest_post_at:%Y-%m-%d %H:%M}" if one.newest_post_at else "",
            "" if one.age_hours is None else periods.spoken(one.age_hours),
            periods.spoken(one.limit_hours),
        ]
        for one in status.forums
    ]
    names = ["finished (UTC)", "command", "rows in", "set aside", "new", "changed", "deleted", "unknown", "seconds"]
    return [
        *terminal.table(names, runs, range(2, len(names))),
        "",
        *terminal.table(["forum", "posts", "newest post", "age", "limit"], forums, (1, 3, 4)),
        "",
        *["A run is under way, or was interrupted."] * status.unfinished_run,
        *(warnings(status) or ["Healthy."]),
    ]
