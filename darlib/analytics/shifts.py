"""Sharp changes in the mix of acts or in unknown words, which tell of a dump that has changed its nature."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from darlib.analytics.connection import Output, literal

Run = dict[str, Any]
POSTS = 2200
"""How many of each forum's newest times `warnings` needs."""
_NEWEST_POSTS, _EARLIER_RUNS = 200, 30
_THREADS_FOR_WORDS, _THREADS_FOR_ACTS = 30, 300


class Mix(NamedTuple):
    posts: int
    acts: Counter[str]


def warnings(output: Output, times: dict[str, list[datetime]], runs: list[Run]) -> list[str]:
    """`times` and `runs` are newest first. Forums that are tagged together share their runs, and so a warning."""
    runs = [run for run in runs if run["model_id"] == output.catalog.model_id and run["posts_retagged"]]
    mixes, forums = _mixes(output, times), defaultdict(list)
    for forum in times:
        own = [run for run in runs if forum in run["forums"]]
        found = list(_act_shifts(mixes[forum, True], mixes[forum, False], "the newest posts")) or _run_shifts(own)
        for shift in (*found, *_word_shifts(own)):
            forums[shift].append(forum)
    return [f"{', '.join(names)}: {shift}" for shift, names in forums.items()]


def _mixes(output: Output, times: dict[str, list[datetime]]) -> dict[tuple[str, bool], Mix]:
    """Of each forum's last day (True) and the four weeks before it (False), both lengthened to hold enough posts."""
    bounds = []
    for forum, newest in times.items():
        if len(newest) >= 2 * _NEWEST_POSTS:
            turn = min(newest[_NEWEST_POSTS - 1], newest[0] - timedelta(days=1))
            moments = min(newest[-1], turn - timedelta(weeks=4)), turn, newest[0]
            bounds.append(f"({literal(forum)}, " + ", ".join(f"TIMESTAMPTZ '{moment}'" for moment in moments) + ")")
    mixes: dict[tuple[str, bool], Mix] = defaultdict(lambda: Mix(0, Counter()))
    if bounds:
        for row in output.rows(f"""
            SELECT forum, created_at >= turn AS is_new, acts, count(*) AS posts
            FROM posts JOIN (VALUES {", ".join(bounds)}) AS bounds(forum, oldest, turn, newest) USING (forum)
            WHERE created_at BETWEEN oldest AND newest
            GROUP BY ALL
        """):
            posts, acts = mixes[key := (row["forum"], row["is_new"])]
            mixes[key] = Mix(posts + row["posts"], acts + Counter(dict.fromkeys(row["acts"], row["posts"])))
    return mixes


def _act_shifts(new: Mix, old: Mix, among: str) -> Iterator[str]:
    if min(new.posts, old.posts) < _NEWEST_POSTS:
        return
    moves = []
    for act in sorted(new.acts | old.acts):
        after, before = new.acts[act] / new.posts, old.acts[act] / old.posts
        both = (new.acts[act] + old.acts[act]) / (new.posts + old.posts)
        noise = math.sqrt(both * (1 - both) * (1 / new.posts + 1 / old.posts))
        if abs(after - before) >= max(0.2, 5 * noise) and max(after, before) >= 2 * min(after, before):
            moves.append(f"{act} from {before:.0%} to {after:.0%}")
    if moves:
        yield f"the mix of acts has shifted in {among}: {', '.join(moves)}. Read some with `dar show`"


def _total(runs: list[Run], column: str) -> int:
    return sum(run[column] for run in runs)


def _run_shifts(runs: list[Run]) -> list[str]:
    """For a dump that spoils old posts too. A run tags whole threads, so a few long ones make a small run's mix."""
    sides = runs[:1], runs[1 : 1 + _EARLIER_RUNS]
    if min(_total(side, "threads_retagged") for side in sides) < _THREADS_FOR_ACTS:
        return []
    new, old = (
        Mix(_total(side, "posts_retagged"), sum((Counter(run["act_counts"]) for run in side), Counter()))
        for side in sides
    )
    return list(_act_shifts(new, old, "the last run"))


def _word_shifts(runs: list[Run]) -> Iterator[str]:
    """Compares the fewest newest runs that hold enough threads with the runs before them."""
    count = 0
    while count < len(runs) and _total(runs[:count], "threads_retagged") < _THREADS_FOR_WORDS:
        count += 1
    sides = runs[:count], runs[count : count + _EARLIER_RUNS]
    if _total(sides[1], "threads_retagged") >= _THREADS_FOR_WORDS:
        new, old = (_total(side, "unknown_words") / max(_total(side, "words"), 1) for side in sides)
        if new >= max(1.5 * old, old + 0.05):
            yield f"unknown words went from {old:.1%} to {new:.1%}. Check the dump's markup, encoding and language"
