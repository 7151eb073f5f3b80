"""Applies a part's changes to its stored posts, and picks out the threads to tag."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib import exchanges as messages
from darlib import schema
from darlib.columns import among, filled, whole
from darlib.ingest import profiles
from darlib.output import layout
from darlib.output.erasure import Erased
from darlib.output.run import Job, Tally
from darlib.threads import Threads

RETIRED = pa.schema({"author_key": pa.int64(), "thread_key": pa.int64()})


def assemble(job: Job, forums: dict[int, str], part: int) -> Tally:
    """Keeps the changed threads as "threads", their ids and vanished ones' as "stale", and leavers as "moved"."""
    tally, forum = Tally(), forums[part]
    incoming = job.staging.receive("posts", part, schema.STORED)
    edits = job.staging.receive("edits", part, messages.EDITS)

    def edited(*kinds: int) -> pa.Table:
        return edits.filter(np.isin(filled(edits["kind"], 0), kinds))

    is_whole = job.settings.rebuild or forum in job.profiles or not job.is_published(forum, part)
    changed = np.concatenate([Threads(incoming).thread_key, filled(edits["thread_key"], 0)])
    stored, packed = job.stored_input(forum, part, None if is_whole else changed)
    named = [incoming, edits, stored] if is_whole else [incoming, edits]
    stale = pc.unique(pa.concat_arrays([whole(table["thread_id"]) for table in named]))
    touched = among(stored["thread_id"], stale)
    before = stored.filter(touched)
    _retire(job, before, part)

    erased = Erased.load(job)
    if len(theirs := edited(messages.ERASED, messages.KEPT_OUT, messages.STILL_KEPT_OUT)):
        erased.note(tally, "thread_id", _openers(theirs, Threads.ordered(pa.concat_tables([before, incoming]))))
        erased = erased.including(tally)
    leaving = edited(messages.MOVED, messages.DELETED, messages.ABSENT, messages.ERASED)["post_id"]
    staying = before.filter(~among(before["post_id"], leaving, incoming["post_id"]))
    staying = _corrected(staying, edited(messages.CORRECTED))
    threads = Threads.ordered(erased.without_traces(pa.concat_tables([staying, incoming])))

    after = Threads(pa.concat_tables([stored.filter(~touched), threads.posts]))
    weights = filled(pc.binary_length(after.posts["text"]), 0) + messages.POST_WEIGHT
    packed = packed.including(after.posts, after.thread_key, weights)
    if len(changed):
        packed.write(job.staged(layout.input_file(forum, part)))
    job.staging.keep("threads", part, profiles.applied(threads.posts, job.profile(forum)))
    job.staging.keep("stale", part, pa.table({"thread_id": stale}))
    job.staging.keep("moved", part, edited(messages.MOVED).select(["thread_id", "post_id"]))
    tally.note("parts", part, [packed.total("rows"), packed.total("weight")])
    tally.count("retagged_posts", part, len(threads.posts))
    tally.count("retagged_threads", "all", len(threads))
    tally.count("threads_without_opener", "all", len(threads) - threads.is_opener.sum())
    return tally


def _openers(posts: pa.Table, threads: Threads) -> pa.Table:
    """Those of `posts` that opened their thread: they are its first post, or are not stored and came before that."""
    thread = pc.index_in(posts["thread_id"], whole(threads.posts["thread_id"].take(threads.firsts)))
    first_row = pa.array(threads.firsts).take(thread)
    first = threads.posts.take(first_row)
    opens = pc.and_(pc.equal(posts["post_id"], first["post_id"]), pa.array(threads.is_opener).take(first_row))
    precedes = pc.coalesce(*(pc.less(posts[name], first[name]) for name in ("rank", "created_at", "sequence")))
    opened = (
        filled(precedes, False) & filled(posts["may_open"], True) & ~among(posts["post_id"], threads.posts["post_id"])
    )
    return posts.filter(filled(opens, False) | opened & ~filled(first["is_opener"], False))


def _corrected(posts: pa.Table, corrections: pa.Table) -> pa.Table:
    at = pc.index_in(posts["post_id"], whole(corrections["post_id"]))
    correction = pc.if_else(at.is_valid(), corrections["correction"].take(at), posts["correction"])
    return schema.changed(posts, correction=correction)


def _retire(job: Job, posts: pa.Table, part: int) -> None:
    """Has the history store drop what it holds of these posts' threads; the first pass sends it anew."""
    if job.history and not job.settings.rebuild:
        keys = {"author_key": Threads(posts).key("author"), "thread_key": Threads(posts).thread_key}
        job.staging.send("retired", part, schema.conform(keys, RETIRED), job.bucket_of(keys["author_key"]))
