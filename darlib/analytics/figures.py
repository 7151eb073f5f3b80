"""The numbers in the report."""

from collections import Counter, defaultdict
from datetime import date, timedelta
from typing import Any, NamedTuple

from darlib.analytics import named
from darlib.analytics.connection import Output
from darlib.schema import NO_REPLY

Row = dict[str, Any]
WAITS = {"1 hour": 1, "6 hours": 6, "1 day": 24, "1 week": 168, "30 days": 720}
_MOST_ACTS, _MOST_PERIODS = 12, 48
_UNIT_MONTHS = {"month": 1, "quarter": 3, "year": 12}


def overview(output: Output) -> Row:
    return output.rows("""
        SELECT count(*) AS threads, coalesce(sum(n_posts), 0) AS posts, coalesce(list(DISTINCT forum), []) AS forums,
               min(started_at) AS oldest, max(last_post_at) AS newest, count(*) FILTER (NOT is_complete) AS incomplete
        FROM threads WHERE recent(last_post_at)
    """)[0]


def funnel(output: Output) -> Row:
    """Of the complete threads that opened with a question in the period."""
    within = ", ".join(f"count(*) FILTER (hours <= {hours})" for hours in WAITS.values())
    return output.rows(f"""
        SELECT count(*) AS asked,
               count(*) FILTER (status IN ('answered', 'answer_rejected', 'confirmed') OR hours NOTNULL) AS answered,
               count(*) FILTER (status = 'confirmed') AS confirmed,
               count(*) FILTER (status_source = 'accepted') AS accepted,
               histogram(status) AS statuses,
               count(started_at) AS timed, median(hours) AS median_hours, [{within}] AS within
        FROM (SELECT *, (epoch(first_answer_at) - epoch(started_at)) / 3600 AS hours FROM threads)
        WHERE status <> 'discussion' AND is_complete AND recent(started_at)
    """)[0]


class Top(NamedTuple):
    rows: list[Row]
    total: int


def top(output: Output, name: str, count: int) -> Top:
    """A named query's first rows, and how many it has."""
    output.connection.execute(f"CREATE OR REPLACE TEMP TABLE _top AS {named.sql(output, name)}")
    return Top(output.rows(f"FROM _top LIMIT {count}"), output.value("SELECT count(*) FROM _top"))


def _start(day: date, unit: str) -> date:
    if unit in _UNIT_MONTHS:
        return day.replace(month=day.month - (day.month - 1) % _UNIT_MONTHS[unit], day=1)
    return day - timedelta(day.weekday() * (unit == "week"))


def periods_until(last: date, first: date, unit: str) -> list[date]:
    """The starts of the periods from `first` to `last`, gaps included; at most the latest _MOST_PERIODS."""
    starts = [_start(last, unit)]
    while starts[-1] > first and len(starts) < _MOST_PERIODS:
        starts.append(_start(starts[-1] - timedelta(1), unit))
    return starts[::-1]


class Trend(NamedTuple):
    unit: str
    starts: list[date]
    posts: list[int]
    acts: dict[str, list[int]]


def trend(output: Output) -> Trend | None:
    """Posts, and posts with each act, in the shortest periods that fit a chart and hold enough posts for a share."""
    days = output.rows("""
        SELECT DATE '1970-01-01' + day::INTEGER AS day, act, posts
        FROM (
            SELECT day, act, sum(posts) AS posts
            FROM (SELECT epoch_us(created_at) // 86400000000 AS day, acts, count(*) AS posts
                  FROM posts WHERE recent(created_at) AND created_at <= now() GROUP BY ALL),
                 unnest(list_append(acts, '')) AS each(act)
            GROUP BY ALL
        )
    """)
    if not days:
        return None
    first, last = min(row["day"] for row in days), max(row["day"] for row in days)
    total = sum(row["posts"] for row in days if not row["act"])
    for unit in ("day", "week", *_UNIT_MONTHS):
        starts = periods_until(last, first, unit)
        if starts[0] <= first and (total >= 20 * len(starts) or len(starts) <= 8):
            break
    counts: dict[str, Counter[date]] = defaultdict(Counter)
    for row in days:
        counts[row["act"]][_start(row["day"], unit)] += row["posts"]
    acts = {act: [counts[act][start] for start in starts] for act in _commonest(output, counts)}
    return Trend(unit, starts, [counts[""][start] for start in starts], acts)


def _commonest(output: Output, counts: dict[str, Counter]) -> list[str]:
    """In the model's order."""
    kept = sorted(output.catalog.acts, key=lambda act: -counts[act].total())[:_MOST_ACTS]
    return [act for act in output.catalog.acts if act in kept and counts[act].total()]


class Transitions(NamedTuple):
    outcomes: list[str]
    posts: dict[str, int]
    counts: dict[str, list[int]]
    """For each act, how many posts with it were followed by each outcome."""


def transitions(output: Output) -> Transitions:
    """The last post of an incomplete thread is left out, since what follows it is not known."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for row in output.rows(f"""
        WITH steps AS MATERIALIZED (
            SELECT hash(forum, thread_id) AS thread, position, acts FROM posts WHERE recent(created_at)
        ), pairs AS (
            SELECT a.acts, coalesce(b.acts, ['{NO_REPLY}']) AS following, count(*) AS posts
            FROM steps AS a LEFT JOIN steps AS b ON a.thread = b.thread AND a.position + 1 = b.position
            WHERE b.position IS NOT NULL
               OR a.thread NOT IN (SELECT hash(forum, thread_id) FROM threads WHERE NOT is_complete)
            GROUP BY ALL
        )
        SELECT act, outcome, sum(posts) AS posts
        FROM pairs, unnest(acts) AS earlier(act), unnest(list_append(following, '')) AS later(outcome)
        GROUP BY ALL
    """):
        counts[row["act"]][row["outcome"]] = row["posts"]
    acts = _commonest(output, counts)
    outcomes = [*acts, NO_REPLY]
    return Transitions(
        outcomes, {act: counts[act][""] for act in acts}, {act: [counts[act][o] for o in outcomes] for act in acts}
    )
