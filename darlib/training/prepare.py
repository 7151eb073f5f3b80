"""The stages that only training has: survey the labels, hold out dev threads, and attach a teacher's probabilities."""

import logging
import re
from functools import reduce
from operator import or_

import msgspec
import numpy as np
import pyarrow as pa

from darlib import storage
from darlib.acts import DEFINITIONS
from darlib.errors import DarError
from darlib.output.run import Job, Tally
from darlib.schema import NO_REPLY
from darlib.threads import Threads
from darlib.training import states, teaching
from darlib.training.settings import TrainSettings
from darlib.training.targets import ForumFacts, forum_facts

log = logging.getLogger(__name__)
_DEV_SHARE = 0.1
_MOST_DEV_POSTS = 20_000
_MOST_ACTS = 256
_RARE = 10


def survey(job: Job, part: int) -> Tally:
    tally, threads = Tally(), Threads(job.staging.kept("threads", part))
    job.staging.keep("assembled", part, threads.posts)
    tally.count_values("acts", threads.known_acts.flatten())
    for forum, facts in forum_facts(threads).items():
        tally.note("facts", forum, [msgspec.structs.astuple(facts)])
    return tally


def facts_found(surveyed: Tally, cut_forums: tuple[str, ...]) -> dict[str, ForumFacts]:
    facts = {forum: reduce(or_, (ForumFacts(*row) for row in rows)) for forum, rows in surveyed.noted("facts").items()}
    return {forum: msgspec.structs.replace(found, is_cut=forum in cut_forums) for forum, found in facts.items()}


def acts_found(surveyed: Tally, path: str) -> list[str]:
    """The forum acts in their usual order, then any others by name."""
    counts = surveyed.counted("acts")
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
    job: Job,
    settings: TrainSettings,
    acts: list[str],
    dev_keys: np.ndarray | None,
    total: int,
    part: int,
) -> Tally:
    """Keeps "train", and as "threads" the same posts as history selection is to see them."""
    tally, threads = Tally(), Threads(job.staging.kept("assembled", part))
    if dev_keys is None:
        share = min(_DEV_SHARE, _MOST_DEV_POSTS / total)
        held_out = (threads.thread_key.view(np.uint64) >> 40) < share * (1 << 24)
        job.staging.keep("dev", part, threads.posts.filter(held_out))
        threads = Threads(threads.posts.filter(~held_out).combine_chunks())
    else:
        tally.note(
            "overlap", "all", threads.posts["thread_id"].filter(np.isin(threads.thread_key, dev_keys))[:1].to_pylist()
        )
    if not len(threads):
        return tally
    job.staging.keep("train", part, threads.posts)
    job.staging.keep(
        "threads", part, (threads if settings.history_labels == "known" else threads.without_labels()).posts
    )
    if settings.soft_labels:
        job.staging.keep("soft", part, teaching.soft_labels(storage.absolute(settings.soft_labels), threads, acts))
    tally.count("labelled_states", "all", len(states.matched(job.staging.kept("thread_states", "all"), threads).row))
    tally.count("train_posts", part, len(threads.posts))
    return tally


def keep_dev(job: Job, parts: list[int], given: Threads | None, prepared: Tally) -> Threads:
    for thread in prepared.noted("overlap").get("all", []):
        raise DarError(f"thread {thread!r} is in both the training and the dev data. Keep each thread in one split")
    dev = (
        given
        if given is not None
        else Threads(pa.concat_tables(job.staging.kept("dev", part) for part in sorted(parts)).combine_chunks())
    )
    if not len(dev.known_acts.flatten()) or not prepared.counted("train_posts"):
        raise DarError("too few labelled threads to hold some out. Give more, or a folder with train and dev files")
    job.staging.keep("dev", "all", dev.posts)
    return dev
