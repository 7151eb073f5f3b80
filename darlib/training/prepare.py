"""The stages that only training has: survey the labels, hold out dev threads, and attach a teacher's probabilities."""

import logging
import re
from functools import reduce
from operator import or_

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib import layout, storage
from darlib.acts import DEFINITIONS
from darlib.columns import filled, pack, whole
from darlib.errors import DarError
from darlib.pipeline.job import Job, Tally
from darlib.schema import NO_REPLY
from darlib.storage import tables
from darlib.threads import Threads
from darlib.training import metrics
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


def facts_found(surveyed: Tally) -> dict[str, ForumFacts]:
    return {forum: reduce(or_, (ForumFacts(*row) for row in rows)) for forum, rows in surveyed.noted("facts").items()}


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
    facts: dict[str, ForumFacts],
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
        taught = _soft_labels(storage.absolute(settings.soft_labels), threads, acts)
        job.staging.keep("soft", part, taught)
        tally.count("soft_posts", "all", whole(taught["found"]).true_count)
    counts: dict[str, np.ndarray] = {}
    metrics.count_transitions(metrics.labelled(threads, acts, settings.quiet_days, facts), acts, counts)
    for state, row in counts.items():
        tally.note("transitions", state, [row.tolist()])
    tally.count("train_posts", part, len(threads.posts))
    return tally


def _soft_labels(out: str, threads: Threads, acts: list[str]) -> pa.Table:
    catalog, forum, columns = layout.read_catalog(out), threads.posts["forum"][0].as_py(), [f"p_{act}" for act in acts]
    if missing := set(acts) - set(catalog.acts):
        raise DarError(f"soft_labels: the model of {out} lacks the acts {', '.join(sorted(missing))}")
    found, probabilities = np.zeros(len(threads.posts), bool), np.zeros((len(threads.posts), len(acts)), np.float32)
    for number in (number for number, part in catalog.parts.items() if part.forum == forum):
        tagged = tables.read_parquet(f"{out}/{layout.part_file('posts', forum, number)}", ["post_id", *columns])
        at = filled(pc.index_in(threads.posts["post_id"], whole(tagged["post_id"])), -1)
        probabilities[at >= 0] = np.column_stack(tagged.select(columns).columns)[at[at >= 0]]
        found |= at >= 0
    return pa.table({"found": found, "probabilities": pack(probabilities)})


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
