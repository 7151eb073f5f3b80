"""Stops a run that looks like an accident, before it publishes anything."""

import time
from collections.abc import Iterator

from darlib.errors import DarError
from darlib.ingest.read import SAMPLE_SIZE
from darlib.output.run import Job, Tally

DELETION_SECONDS = 30 * 86_400


def sample(tally: Tally, forum: str, stored: list[int]) -> list[int]:
    return sorted({*tally.noted("sample")[forum], *stored})[:SAMPLE_SIZE]


def recent(deletions: list[tuple[float, int]]) -> list[tuple[float, int]]:
    return [(when, count) for when, count in deletions if time.time() - when < DELETION_SECONDS]


def _overlap(a: list[int], b: list[int]) -> float:
    """Estimates the share of the smaller of two sets of posts that is in the other, from their lowest hashes."""
    ceiling = min((one[-1] for one in (a, b) if len(one) == SAMPLE_SIZE), default=1 << 63)
    return len(set(a) & set(b)) / max(min(sum(value <= ceiling for value in one) for one in (a, b)), 1)


def unreadable(tally: Tally) -> dict[str, int]:
    """A post whose parent is missing is readable; published dumps hold many comments on deleted posts."""
    return {reason: count for reason, count in tally.counted("set_aside").items() if reason != "missing_parent"}


def itemise(reasons: dict[str, int], tally: Tally) -> str:
    examples = {reason: f", as at {min(places)}" for reason, places in tally.noted("examples").items()}
    return "; ".join(f"{count} {reason}{examples.get(reason, '')}" for reason, count in sorted(reasons.items()))


def _unreadable_rows(job: Job, tally: Tally) -> Iterator[str]:
    reasons, rows = unreadable(tally), tally.counted("rows").get("in", 0)
    if (count := sum(reasons.values())) > job.settings.brake.set_aside * rows:
        yield f"{count} of {rows} rows are unreadable ({itemise(reasons, tally)})."


def _lost_posts(job: Job, tally: Tally) -> Iterator[str]:
    share = job.settings.brake.deletions
    for forum, count in tally.counted("absent").items():
        posts = job.catalog.posts(forum)
        earlier = sum(deleted for _, deleted in recent(job.catalog.forums[forum].deletions))
        if count + earlier > share * (posts + earlier):
            yield (
                f"{count} of the {posts} posts of {forum!r} are absent, "
                f"after {earlier} in the last 30 days. Is the dump whole?"
            )
    for forum, count in tally.counted("overwritten").items():
        if count > max(share * job.catalog.posts(forum), 1):
            yield f"{count} posts of {forum!r} would be overwritten by other authors' posts. Is it the right forum?"


def _duplicate_forums(job: Job, tally: Tally) -> Iterator[str]:
    samples = {name: set(stored.sample) for name, stored in job.catalog.forums.items()}
    for forum in sorted(tally.noted("sample").keys() - samples.keys()):
        new = sample(tally, forum, [])
        for name in (name for name, stored in samples.items() if not stored.isdisjoint(new)):
            if _overlap(new, job.catalog.forums[name].sample) > job.settings.brake.duplicate_forum:
                yield f"the new forum {forum!r} holds the posts of the stored forum {name!r}. Give --forum that name."


def check(job: Job, tally: Tally) -> None:
    checks = {"set_aside": _unreadable_rows, "deletions": _lost_posts, "duplicate_forum": _duplicate_forums}
    lines = [f"  {why} To go ahead: --set brake.{name}=1" for name, find in checks.items() for why in find(job, tally)]
    if lines:
        raise DarError("\n".join(["the brake stopped this run, and nothing was published:", *lines]))
