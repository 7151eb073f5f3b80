"""Applies a part's changes to its stored posts, and picks out the threads to tag."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib import hashing, layout, schema
from darlib.columns import Column, filled, whole
from darlib.errors import DarError
from darlib.pipeline import messages
from darlib.pipeline.erasure import Erased
from darlib.pipeline.job import Job, Tally
from darlib.storage import tables
from darlib.threads import Threads

INPUT = "_state/input"
RETIRED = pa.schema({"author_key": pa.int64(), "thread_key": pa.int64()})


def among(column: Column, *values: Column) -> np.ndarray:
    return filled(pc.is_in(column, pa.concat_arrays([whole(value) for value in values])), False)


def assemble(job: Job, forums: dict[int, str], part: int) -> Tally:
    """Keeps the changed threads as "threads", their ids and vanished ones' as "stale", and leavers as "moved"."""
    tally, forum = Tally(), forums[part]
    stored = job.stored_part(INPUT, forum, part)
    if stored is None and part in job.catalog.parts:
        raise DarError(
            f"{job.out}/{layout.part_file(INPUT, forum, part)} is missing. Restore it, or tag into a new output"
        )
    stored = schema.STORED.empty_table() if stored is None else stored
    incoming = job.staging.receive("posts", part, schema.STORED)
    edits = job.staging.receive("edits", part, messages.EDITS)

    def edited(*kinds: int) -> pa.Table:
        return edits.filter(np.isin(filled(edits["kind"], 0), kinds))

    stale = pc.unique(pa.chunked_array([*incoming["thread_id"].chunks, *edits["thread_id"].chunks], pa.string()))
    if job.settings.rebuild or not job.is_published(forum, part):
        stale = pc.unique(pa.chunked_array([stale, *stored["thread_id"].chunks]))
    touched = among(stored["thread_id"], stale)
    before = stored.filter(touched)
    _retire(job, before, part)

    erased = Erased.load(job)
    if len(edited(messages.ERASED)):
        old = Threads.ordered(before)
        opened = old.posts.filter(old.is_opener & among(old.posts["post_id"], edited(messages.ERASED)["post_id"]))
        digests = erased.digests("thread", opened["forum"], opened["thread_id"]).to_pylist()
        tally.note("erased", forum, digests)
        erased = erased.including(forum, digests)
    leaving = edited(messages.MOVED, messages.DELETED, messages.ABSENT, messages.ERASED)["post_id"]
    staying = _corrected(
        before.filter(~among(before["post_id"], leaving, incoming["post_id"])), edited(messages.CORRECTED)
    )
    threads = Threads.ordered(erased.behead(pa.concat_tables([staying, incoming])))

    after = pa.concat_tables([stored.filter(~touched), threads.posts])
    if len(incoming) or len(edits):
        tables.write_parquet(job.staged(layout.part_file(INPUT, forum, part)), after)
    job.staging.keep("threads", part, threads.posts)
    job.staging.keep("stale", part, pa.table({"thread_id": stale}))
    job.staging.keep("moved", part, edited(messages.MOVED).select(["thread_id", "post_id"]))
    weight = filled(pc.binary_length(after["text"]), 0).sum() + messages.POST_WEIGHT * len(after)
    tally.note("parts", part, [len(after), int(weight)])
    tally.count("retagged_posts", part, len(threads.posts))
    tally.count("retagged_threads", "all", len(threads))
    return tally


def _corrected(posts: pa.Table, corrections: pa.Table) -> pa.Table:
    at = pc.index_in(posts["post_id"], whole(corrections["post_id"]))
    correction = pc.if_else(at.is_valid(), corrections["correction"].take(at), posts["correction"])
    return schema.conform(schema.columns_of(posts) | {"correction": correction}, schema.STORED)


def _retire(job: Job, posts: pa.Table, part: int) -> None:
    """Has the history store drop what it holds of these posts' threads; the first pass sends it anew."""
    if job.history and not job.settings.rebuild:
        keys = {
            name: hashing.key(posts["forum"], posts[column])
            for name, column in zip(RETIRED.names, ("author", "thread_id"), strict=True)
        }
        job.staging.send("retired", part, schema.conform(keys, RETIRED), job.bucket_of(keys["author_key"]))
