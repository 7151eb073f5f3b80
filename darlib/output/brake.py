"""Stops a run that looks like an accident, before it publishes anything."""

import time
from collections.abc import Iterator

import pyarrow as pa

from darlib.errors import DarError
from darlib.exchange import Counts
from darlib.output.run import Run

DELETION_SECONDS = 30 * 86_400
SAMPLE_SIZE = 128


def sample(*hashes: list[int]) -> list[int]:
    """The lowest hashes of several sets of posts together."""
    return sorted(set().union(*hashes))[:SAMPLE_SIZE]


def recent(deletions: list[tuple[float, int]]) -> list[tuple[float, int]]:
    return [(when, count) for when, count in deletions if time.time() - when < DELETION_SECONDS]


def _overlap(a: list[int], b: list[int]) -> float:
    """Estimates the share of the smaller of two sets of posts that is in the other, from their lowest hashes."""
    ceiling = min((one[-1] for one in (a, b) if len(one) == SAMPLE_SIZE), default=1 << 63)
    return len(set(a) & set(b)) / max(min(sum(value <= ceiling for value in one) for one in (a, b)), 1)


def unreadable(counts: Counts) -> dict[str, int]:
    """A post whose parent is missing is readable; published dumps hold many comments on deleted posts."""
    return {reason: count for reason, count in counts["set_aside"].items() if reason != "missing_parent"}


def itemise(reasons: dict[str, int], examples: pa.Table) -> str:
    """`examples` are rows of `set_aside`."""
    places = {
        row["reason"]: ", as at {source}, position {source_position}".format(**row)
        for row in examples.to_pylist()[::-1]
    }
    return "; ".join(f"{count} {reason}{places.get(reason, '')}" for reason, count in sorted(reasons.items()))


def unreadable_rows(run: Run, counts: Counts, examples: pa.Table) -> Iterator[str]:
    reasons, rows = unreadable(counts), counts["rows"]["in"]
    if (count := sum(reasons.values())) > run.settings.brake.set_aside * rows:
        yield f"{count} of {rows} rows are unreadable ({itemise(reasons, examples)})."


def _lost_posts(run: Run, counts: Counts) -> Iterator[str]:
    share, stored = run.settings.brake.deletions, run.catalog.posts()
    for forum, count in counts["absent"].items():
        earlier = sum(deleted for _, deleted in recent(run.catalog.forums[forum].deletions))
        if count + earlier > share * (stored[forum] + earlier):
            yield (
                f"{count} of the {stored[forum]} posts of {forum!r} are absent, "
                f"after {earlier} in the last 30 days. Is the dump whole?"
            )
    for forum, count in counts["overwritten"].items():
        if count > max(share * stored[forum], 1):
            yield f"{count} posts of {forum!r} would be overwritten by other authors' posts. Is it the right forum?"


def _duplicate_forums(run: Run) -> Iterator[str]:
    samples = {name: set(stored.sample) for name, stored in run.catalog.forums.items()}
    for forum in sorted(run.dumps.keys() - samples.keys()):
        new = run.dumps[forum].sample
        for name in (name for name, stored in samples.items() if not stored.isdisjoint(new)):
            if _overlap(new, run.catalog.forums[name].sample) > run.settings.brake.duplicate_forum:
                yield f"the new forum {forum!r} holds the posts of the stored forum {name!r}. Give --forum that name."


def check(run: Run, counts: Counts, examples: pa.Table) -> None:
    found = {
        "set_aside": unreadable_rows(run, counts, examples),
        "deletions": _lost_posts(run, counts),
        "duplicate_forum": _duplicate_forums(run),
    }
    if lines := [f"  {why} To go ahead: --set brake.{name}=1" for name, reasons in found.items() for why in reasons]:
        raise DarError("\n".join(["the brake stopped this run, and nothing was published:", *lines]))
