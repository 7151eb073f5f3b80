"""The stages that only training has: survey the labels, hold out dev threads, and attach a teacher's probabilities."""

import logging
import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from darlib import storage
from darlib.acts import DEFINITIONS
from darlib.errors import DarError
from darlib.exchange import Count, Output
from darlib.output.run import Run
from darlib.schema import NO_REPLY
from darlib.threads import Threads
from darlib.training import states, teaching
from darlib.training.exchanges import ACTS, CORPUS, DEV, FACTS, HISTORY_POSTS
from darlib.training.settings import TrainSettings
from darlib.training.targets import ForumFacts, forum_facts

log = logging.getLogger(__name__)
_DEV_SHARE = 0.1
_MOST_DEV_POSTS = 20_000
_MOST_ACTS = 256
_RARE = 10


def survey(run: Run, shard: int, posts: pa.Table) -> Iterator[Output]:
    """Finds which acts the labels have, and what each forum says about threads that got no reply."""
    threads = Threads(posts)
    acts = threads.known_acts.flatten().value_counts()
    yield ACTS.rows(act=acts.field("values"), posts=acts.field("counts"))
    for forum, facts in forum_facts(threads).items():
        yield FACTS.rows(forum=[forum], newest=[facts.newest], has_unanswered=[facts.has_unanswered])


def facts_found(rows: pa.Table, cut_forums: tuple[str, ...]) -> dict[str, ForumFacts]:
    merged = rows.group_by("forum").aggregate([("newest", "max"), ("has_unanswered", "any")]).to_pylist()
    return {
        row["forum"]: ForumFacts(row["newest_max"], row["has_unanswered_any"], row["forum"] in cut_forums)
        for row in merged
    }


def acts_found(counts: dict[str, int], path: str) -> list[str]:
    """The forum acts in their usual order, then any others by name."""
    if not 0 < len(counts) <= _MOST_ACTS:
        raise DarError(
            f"{path} has {len(counts)} different acts; training needs an `acts` column with 1 to {_MOST_ACTS}"
        )
    spellings: dict[str, str] = {}
    for act in sorted(counts, key=lambda act: -counts[act]):
        if act == NO_REPLY or act.startswith("next_") or re.search(r"\s", act):
            raise DarError(f"{path}: the act {act!r} cannot name a column. Avoid spaces, no_reply and a leading next_")
        if (twin := spellings.setdefault(re.sub("[_-]", "", act.lower()), act)) != act:
            raise DarError(f"{path} spells one act in two ways, {twin!r} and {act!r} ({counts[act]} posts). Use one")
        if counts[act] < _RARE:
            log.warning("only %d posts have the act %r. Is it misspelt?", counts[act], act)
    return [act for act in DEFINITIONS if act in counts] + sorted(counts.keys() - DEFINITIONS.keys())


def prepare(
    run: Run,
    shard: int,
    posts: pa.Table,
    *,
    settings: TrainSettings,
    acts: list[str],
    labels: pa.Table,
    dev_keys: np.ndarray | None,
    total: int,
) -> Iterator[Output]:
    """Holds out dev threads unless `dev_keys` are those of given ones, and attaches any soft labels to the others."""
    threads = Threads(posts)
    if dev_keys is None:
        share = min(_DEV_SHARE, _MOST_DEV_POSTS / total)
        held_out = (threads.thread_key.view(np.uint64) >> 40) < share * (1 << 24)
        yield DEV.rows(posts.filter(held_out))
        threads = Threads(posts.filter(~held_out).combine_chunks())
    else:
        for thread in posts["thread_id"].filter(np.isin(threads.thread_key, dev_keys))[:1].to_pylist():
            raise DarError(f"thread {thread!r} is in both the training and the dev data. Keep each thread in one split")
    if not len(threads):
        return
    soft = {}
    if settings.soft_labels:
        soft["soft_labels"] = teaching.soft_labels(storage.absolute(settings.soft_labels), threads, acts)
    yield CORPUS.rows(threads.posts, **soft)
    if settings.epochs and settings.model.uses_history:
        yield HISTORY_POSTS.rows((threads if settings.history_labels == "known" else threads.without_labels()).posts)
    yield Count("labelled", {"states": len(states.matched(labels, threads).row)})
