"""Stops a run that looks like an accident, before it publishes anything."""

import time
from collections.abc import Iterator

from darlib.errors import DarError
from darlib.pipeline.job import Job, Tally
from darlib.pipeline.read import SAMPLE_SIZE

DELETION_SECONDS = 30 * 86_400


def fingerprint(tally: Tally, forum: str) -> int:
    """The same for the same rows, in any order and any files."""
    return sum(tally.noted("fingerprint")[forum]) % (1 << 63)


def sample(tally: Tally, forum: str, stored: list[int]) -> list[int]:
    return sorted({*tally.noted("sample")[forum], *stored})[:SAMPLE_SIZE]


def recent(deletions: list[tuple[float, int]]) -> list[tuple[float, int]]:
    return [(when, count) for when, count in deletions if time.time() - when < DELETION_SECONDS]


def _overlap(a: list[int], b: list[int]) -> float:
    """Estimates the share of the smaller of two sets of posts that is in the other, from their lowest hashes."""
    ceiling = min((one[-1] for one in (a, b) if len(one) == SAMPLE_SIZE), default=1 << 63)
    return len(set(a) & set(b)) / max(min(sum(value <= ceiling for value in one) for one in (a, b)), 1)


def _objections(job: Job, tally: Tally) -> Iterator[tuple[str, str]]:
    """Each with the setting that overrides it."""
    limits, catalog, rows = job.settings.brake, job.catalog, tally.counted("rows").get("in", 0)
    # A post whose parent is missing is readable; published dumps hold many comments on deleted posts.
    unreadable = {reason: count for reason, count in tally.counted("set_aside").items() if reason != "missing_parent"}
    if sum(unreadable.values()) > limits.set_aside * rows:
        examples = tally.noted("examples")
        reasons = "; ".join(
            f"{count} {reason}" + "".join(f", as at {at}" for at in sorted(examples.get(reason, []))[:1])
            for reason, count in unreadable.items()
        )
        yield f"{sum(unreadable.values())} of {rows} rows are unreadable ({reasons}).", "set_aside"
    for forum, count in tally.counted("absent").items():
        earlier = sum(count for _, count in recent(catalog.forums[forum].deletions))
        if count + earlier > limits.deletions * (catalog.posts(forum) + earlier):
            yield (
                f"{count} of the {catalog.posts(forum)} posts of {forum!r} are absent, "
                f"after {earlier} in the last 30 days. Is the dump whole?",
                "deletions",
            )
    for forum, count in tally.counted("overwritten").items():
        if count > max(limits.deletions * catalog.posts(forum), 1):
            yield (
                f"{count} posts of {forum!r} would be overwritten by other authors' posts with their ids. "
                "Is it the right forum?",
                "deletions",
            )
    samples = {name: set(stored.sample) for name, stored in catalog.forums.items()}
    for forum in tally.noted("sample").keys() - catalog.forums.keys():
        new = sample(tally, forum, [])
        for name, stored in catalog.forums.items():
            if not samples[name].isdisjoint(new) and _overlap(new, stored.sample) > limits.duplicate_forum:
                yield (
                    f"the new forum {forum!r} holds the posts of the stored forum {name!r}. "
                    "Use --forum with that name.",
                    "duplicate_forum",
                )


def check(job: Job, tally: Tally) -> None:
    lines = [f"  {why} To go ahead: --set brake.{setting}=1" for why, setting in _objections(job, tally)]
    if lines:
        raise DarError("\n".join(["the brake stopped this run, and nothing was published:", *lines]))
