"""Compares a bucket's incoming posts with its stored ones, and decides what is new, changed, stale or gone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib import exchanges as messages
from darlib import hashing, schema
from darlib.columns import among, filled
from darlib.exchanges import ABSENT, DELETED, ERASED, KEPT_OUT, MISSED, MOVED, STILL_KEPT_OUT
from darlib.ingest import resolve
from darlib.ingest.read import ChunkFile, chunk_of
from darlib.ingest.staleness import Dump, Dumps, is_stale, with_present
from darlib.output.erasure import Erased
from darlib.output.index import PostIndex, edits, is_live
from darlib.output.run import Job, Tally
from darlib.threads import NEVER, latest_copies, post_names

DELETED_THREADS = pa.schema(dict.fromkeys(("forum", "thread_id", "withdrawn"), pa.string()))


class Input(NamedTuple):
    """What is known of the input once it has been read."""

    chunks: Sequence[ChunkFile]
    dumps: dict[str, Dump]
    rounds: int = 0
    """How many it took to find each post's thread."""
    has_unreadable_rows: bool = False
    deleted_threads: pa.Table = DELETED_THREADS.empty_table()


def _differs(a: pa.Table, b: pa.Table, column: str) -> np.ndarray:
    return filled(pc.not_equal(a[column], b[column]), False)


def _is_redated(new: pa.Table, old: pa.Table) -> np.ndarray:
    return filled(new["updated_at"], NEVER) > filled(old["updated_at"], NEVER)


def _are_strangers(a: pa.Table, b: pa.Table) -> np.ndarray:
    """Two posts under one id, not two versions of a post."""
    only_read_otherwise = filled(pc.equal(a["former_author_key"], b["author_key"]), False)
    has_other_author = _differs(a, b, "author_key") & ~only_read_otherwise
    return has_other_author & (_differs(a, b, "created_at") | _differs(a, b, "thread_id"))


def _with_threads(job: Job, given: Input, keys: pa.Table, index: PostIndex, rows: pa.Array) -> pa.Table:
    """A post's thread is the one that it names, else its parent's, else the one that it is stored in."""
    inherited = resolve.answers(job, given.rounds, index.bucket, keys["sequence"])["thread_id"]
    thread = pc.coalesce(keys["thread_id"], inherited, index.stored["thread_id"].take(rows))
    keys = Erased.load(job).disguised(schema.changed(keys, thread_id=thread), "thread_id")
    # With the thread in it, a version also tells a comment that moved along with its parent.
    return schema.changed(keys, content=hashing.key(keys["content"], keys["thread_id"]))


def _with_deleted_threads(
    given: Input, new: pa.Table, index: PostIndex, present: np.ndarray
) -> tuple[pa.Table, np.ndarray]:
    """A thread that is deleted or made private takes all its posts along, also those that the input does not list.

    Returns the rows with its posts as deletions, and a mask of its other posts in the index.
    """
    if not len(threads := given.deleted_threads):
        return new, np.zeros(len(present), bool)
    names = post_names(threads, "thread_id")
    at = pc.index_in(post_names(new, "thread_id"), names)
    new = schema.changed(
        new,
        deleted=pc.if_else(at.is_valid(), True, new["deleted"]),
        updated_at=pc.if_else(at.is_valid(), None, new["updated_at"]),
        withdrawn=pc.coalesce(new["withdrawn"], threads["withdrawn"].take(at)),
    )
    return new, among(post_names(index.stored, "thread_id"), names) & is_live(index.stored) & ~present


def _needs_rereading(new: pa.Table, old: pa.Table) -> np.ndarray:
    """Though its version is the same. Views only grow, so an old dump does not set them back."""
    is_outdated = filled(old["format"], 1) < schema.OUTPUT_FORMAT
    return is_outdated | (filled(new["views"], -1) > filled(old["views"], -1))


def _sift(job: Job, given: Input, bucket: int, keys: pa.Table, tally: Tally) -> tuple[np.ndarray, np.ndarray]:
    """Which rows stand for a usable post, and which for an erased one. The others are counted or refused."""
    latest = latest_copies(keys)
    is_latest, erased = latest == np.arange(len(keys)), filled(keys["erased"], False)
    copy = ~is_latest & ~erased
    conflict = copy & _are_strangers(keys, keys.take(latest)) if copy.any() else copy
    orphan = is_latest & ~erased & filled(keys["thread_id"].is_null(), False) & ~filled(keys["deleted"], False)
    tally.count("left_out", "erased", erased.sum())
    tally.count("left_out", "duplicate", (copy & ~conflict).sum())
    for reason, refused in (("id_conflict", conflict), ("missing_parent", orphan)):
        rows = keys["sequence"].filter(refused)
        refusals = schema.conform({"row": rows, "reason": pa.repeat(reason, len(rows))}, messages.REFUSED)
        job.staging.send("refused", f"{reason}-{bucket}", refusals, chunk_of(given.chunks, rows))
    return is_latest & ~erased & ~orphan, is_latest & erased


def _send_arrivals(job: Job, bucket: int, keys: pa.Table, old: pa.Table, written: np.ndarray, sent: np.ndarray) -> None:
    thread_key = hashing.key(keys["forum"], keys["thread_id"])
    columns = schema.columns_of(keys) | {
        "row": pc.if_else(written, keys["sequence"], None),
        "sequence": pc.coalesce(old["sequence"], keys["sequence"]),
        "correction": old["correction"],
        "thread_key": thread_key,
    }
    arrivals = schema.conform(columns, messages.ARRIVALS)
    job.staging.send("arrivals", bucket, arrivals.filter(sent), job.bucket_of(thread_key[sent]))


def _absences(job: Job, given: Input, index: PostIndex, present: np.ndarray) -> pa.Table:
    """An unreadable row may be any absent post's, so beside one a post must be absent from two different dumps."""
    whole_dumps = [name for name, dump in given.dumps.items() if job.settings.accept_stale or not dump.is_replay]
    covered = among(index.stored["forum"], pa.array(whole_dumps, pa.string()))
    absent = index.stored.filter(covered & is_live(index.stored) & ~present)
    missed_before = filled(pc.not_equal(absent["missed_in"], Dumps.of(given.dumps, absent["forum"]).fingerprint), False)
    return edits(absent, np.where(missed_before | (not given.has_unreadable_rows), ABSENT, MISSED))


def _now(given: Input, rows: pa.Table) -> pa.Array:
    return pa.array(Dumps.of(given.dumps, rows["forum"]).high_water, schema.TIME)


def _index_rows(given: Input, new: pa.Table, old: pa.Table, applied: np.ndarray) -> pa.Table:
    replaces = applied & _differs(new, old, "content")
    columns = schema.columns_of(new) | {
        "sequence": pc.coalesce(old["sequence"], new["sequence"]),
        # `dar erase` must still find the post, and know whether it opened its thread.
        "author_key": pc.coalesce(new["author_key"], old["author_key"]),
        "created_at": pc.coalesce(new["created_at"], old["created_at"]),
        "updated_at": pc.if_else(applied | _is_redated(new, old), new["updated_at"], old["updated_at"]),
        "gone": pc.if_else(new["deleted"], DELETED, None),
        "past": pc.if_else(replaces, with_present(old), old["past"]),
        "changed_at": pc.if_else(applied, _now(given, new), old["changed_at"]),
        "correction": old["correction"],
        "views": pc.if_else(applied, new["views"], pc.max_element_wise(new["views"], old["views"])),
        "format": np.full(len(new), schema.OUTPUT_FORMAT),
    }
    return schema.conform(columns, messages.POST_INDEX)


def match(job: Job, given: Input, bucket: int) -> Tally:
    tally, index = Tally(), PostIndex(job, bucket)
    new = job.staging.receive("keys", bucket, messages.KEYS)
    rows = index.find(new)
    new, old = _with_threads(job, given, new, index, rows), index.stored.take(rows)
    present = index.mask(rows)
    new, unlisted = _with_deleted_threads(given, new, index, present)
    usable, erased = _sift(job, given, bucket, new, tally)

    deleted, known, live = filled(new["deleted"], False), filled(rows.is_valid(), False), is_live(old)
    same = usable & np.where(deleted, filled(old["gone"], 0) == DELETED, live & ~_differs(new, old, "content"))
    stale = usable & known & ~same & (not job.settings.accept_stale)
    stale &= is_stale(new, old, Dumps.of(given.dumps, new["forum"]))
    applied = usable & ~same & ~stale
    written = (applied | same & _needs_rereading(new, old)) & ~deleted

    tally.count("rows", "tagged", (usable & ~stale & ~deleted).sum())
    tally.count("left_out", "stale", stale.sum())
    tally.count_values("left_out", new["withdrawn"].filter(usable & ~stale & deleted).fill_null("deleted"))
    tally.count("posts", "new", (written & ~live).sum())
    tally.count("posts", "changed", (written & live).sum())
    tally.count("posts", "deleted", (live & (erased | applied & deleted)).sum() + unlisted.sum())
    tally.count_values("overwritten", new["forum"].filter(written & live & _are_strangers(new, old)))

    kept_out, gone_along = new.filter(erased & ~known & ~deleted), index.stored.filter(unlisted)
    changes = [
        edits(old.filter(live & written & _differs(new, old, "thread_id")), MOVED),
        edits(old.filter(live & applied & deleted), DELETED),
        edits(gone_along, DELETED),
        edits(old.filter(erased), ERASED),
        edits(kept_out, np.where(filled(kept_out["newly_erased"], False), KEPT_OUT, STILL_KEPT_OUT)),
    ]
    if job.settings.mode == "full":  # every post that came counts toward its thread's being complete
        came = (usable | erased) & ~deleted & filled(new["thread_id"].is_valid(), False)
        _send_arrivals(job, bucket, new, old, written, came)
        changes.append(_absences(job, given, index, present | unlisted))
    else:
        _send_arrivals(job, bucket, new, old, written, written)
    index.send_edits(*changes)

    # An edit that changed nothing we store still dates the post, so that older versions stay out.
    indexed = applied | written | same & (_is_redated(new, old) | filled(old["missed_in"].is_valid(), False))
    added = _index_rows(given, new.filter(indexed), old.filter(indexed), applied[indexed])
    gone_along = schema.changed(gone_along, gone=np.full(len(gone_along), DELETED), changed_at=_now(given, gone_along))
    index.draft(index.mask(rows.filter(indexed | erased)) | unlisted, pa.concat_tables([added, gone_along]), tally)
    return tally
