"""Compares a bucket's incoming posts with its stored ones, and decides what is new, changed, stale or gone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib import hashing, schema
from darlib.columns import Column, filled, pack, to_bytes
from darlib.pipeline import messages
from darlib.pipeline.erasure import Erased
from darlib.pipeline.job import Job, Tally
from darlib.pipeline.messages import ABSENT, CORRECTED, DELETED, ERASED, MOVED, POST_INDEX
from darlib.pipeline.read import ChunkFile
from darlib.threads import NEVER, latest_copies, post_names


class Dump(NamedTuple):
    """What the input as a whole says of one forum. Times are microseconds, or 0 where there are none."""

    newest: int
    high_water: int
    """The newest time in this or any earlier input."""
    is_replay: bool
    """The very same rows came before, and others since."""


def per_forum(dumps: dict[str, Dump], forums: Column) -> Dump:
    """A Dump of arrays, with an entry for each of `forums`."""
    at = filled(pc.index_in(forums, pa.array(dumps, pa.string())), 0)
    newest, high_water, is_replay = np.array(list(dumps.values()), np.int64).reshape(-1, 3)[at].T
    return Dump(newest, high_water, is_replay.astype(bool))


def chunk_of(chunks: Sequence[ChunkFile], rows: Column) -> np.ndarray:
    return np.searchsorted([chunk.first_sequence for chunk in chunks], filled(rows, 0), "right") - 1


def _differs(a: pa.Table, b: pa.Table, column: str) -> np.ndarray:
    return filled(pc.not_equal(a[column], b[column]), False)


def _are_strangers(a: pa.Table, b: pa.Table) -> np.ndarray:
    """Two posts under one id, not two versions of a post."""
    return _differs(a, b, "author_key") & (_differs(a, b, "created_at") | _differs(a, b, "thread_id"))


def _edits(posts: pa.Table, kind: int) -> pa.Table:
    added = {"thread_key": hashing.key(posts["forum"], posts["thread_id"]), "kind": np.full(len(posts), kind)}
    return schema.conform(schema.columns_of(posts) | added, messages.EDITS)


def _send_edits(job: Job, bucket: int, edits: pa.Table) -> None:
    job.staging.send("thread_edits", bucket, edits, job.bucket_of(filled(edits["thread_key"], 0)))


def _incoming(
    job: Job, chunks: Sequence[ChunkFile], bucket: int, stored: pa.Table, tally: Tally
) -> tuple[pa.Table, pa.Table]:
    """One row for each usable post, with its thread; and beside it the stored row, or nulls."""
    keys = job.staging.receive("keys", bucket, messages.KEYS)
    answers = job.staging.receive("answers", bucket, messages.ANSWERS)
    old = stored.take(pc.index_in(post_names(keys), post_names(stored)))
    answered = answers["thread_id"].take(pc.index_in(keys["sequence"], answers["sequence"].combine_chunks()))
    threads = pc.coalesce(keys["thread_id"], answered, old["thread_id"])
    keys = keys.set_column(keys.schema.get_field_index("thread_id"), "thread_id", threads)

    latest, erased = latest_copies(keys), filled(keys["erased"], False)
    copy = (latest != np.arange(len(keys))) & ~erased
    conflict = copy & _are_strangers(keys, keys.take(latest)) if copy.any() else copy
    orphan = ~copy & ~erased & filled(threads.is_null(), False) & ~filled(keys["deleted"], False)
    tally.count("left_out", "erased", erased.sum())
    tally.count("left_out", "duplicate", (copy & ~conflict).sum())
    refused = {"row": keys["sequence"], "reason": pc.if_else(conflict, "id_conflict", "missing_parent")}
    refusals = schema.conform(refused, messages.REFUSED).filter(conflict | orphan)
    job.staging.send("refused", bucket, refusals, chunk_of(chunks, refusals["row"]))
    usable = ~(copy | erased | orphan)
    return keys.filter(usable), old.filter(usable)


def _is_stale(new: pa.Table, old: pa.Table, dump: Dump) -> np.ndarray:
    """Would this row undo something that a later input did? docs/nightly.md gives the rules in words."""
    edited, stored_edit = filled(new["updated_at"], NEVER), filled(old["updated_at"], NEVER)
    changed_at, gone = filled(old["changed_at"], NEVER), filled(old["gone"], 0)
    # A post that was never edited has no such time, so it is older than the stored edit unless the dump is newer.
    older = (edited < stored_edit) & ((edited != NEVER) | (dump.newest < stored_edit)) & ~filled(new["deleted"], False)
    data, offsets = to_bytes(old["past"])
    owner = np.repeat(np.arange(len(old)), np.diff(offsets) // 8)
    seen = np.zeros(len(old), bool)
    seen[owner[data[offsets[0] : offsets[-1]].view("<i8") == filled(new["content"], 0)[owner]]] = True
    reverts = seen & (edited <= stored_edit) & (dump.newest <= changed_at)
    revives = np.where(
        gone == DELETED,
        edited <= np.maximum(stored_edit, changed_at),
        (gone == ABSENT) & (dump.is_replay | (dump.newest < changed_at)),
    )
    outdated_deletion = (edited != NEVER) & (edited < stored_edit)
    return np.where(filled(new["deleted"], False), outdated_deletion | seen, older | reverts | revives)


def match(job: Job, chunks: Sequence[ChunkFile], dumps: dict[str, Dump], bucket: int) -> Tally:
    tally, full = Tally(), job.settings.mode == "full"
    stored = job.stored_bucket("post_index", bucket, POST_INDEX)
    new, old = _incoming(job, chunks, bucket, stored, tally)
    dump, deleted = per_forum(dumps, new["forum"]), filled(new["deleted"], False)
    known = filled(old["post_id"].is_valid(), False)
    live = known & filled(old["gone"].is_null(), False)
    moves = _differs(new, old, "thread_id")
    same = np.where(deleted, filled(old["gone"], 0) == DELETED, live & ~moves & ~_differs(new, old, "content"))
    stale = known & ~same & _is_stale(new, old, dump) & (not job.settings.accept_stale)
    applied = ~same & ~stale
    written = applied & ~deleted

    tally.count("rows", "tagged", (~deleted & ~stale).sum())
    tally.count("left_out", "stale", stale.sum())
    tally.count("left_out", "deleted", (deleted & ~stale).sum())
    tally.count("posts", "new", (written & ~live).sum())
    tally.count("posts", "changed", (written & live).sum())
    tally.count("posts", "deleted", (applied & deleted & live).sum())
    tally.count_values("overwritten", new["forum"].filter(written & live & _are_strangers(new, old)))

    sequence = pc.coalesce(old["sequence"], new["sequence"])
    arrivals = schema.columns_of(new) | {
        "row": pc.if_else(written, new["sequence"], None),
        "sequence": sequence,
        "correction": old["correction"],
        "thread_key": hashing.key(new["forum"], new["thread_id"]),
    }
    sent = ~deleted if full else written
    job.staging.send(
        "arrivals",
        bucket,
        schema.conform(arrivals, messages.ARRIVALS).filter(sent),
        job.bucket_of(arrivals["thread_key"][sent]),
    )

    edits = [_edits(old.filter(written & live & moves), MOVED), _edits(old.filter(applied & deleted & live), DELETED)]
    if full:
        whole_dumps = [forum for forum, one in dumps.items() if not one.is_replay or job.settings.accept_stale]
        present = filled(pc.is_in(post_names(stored), post_names(new)), False)
        covered = filled(
            pc.and_(pc.is_in(stored["forum"], pa.array(whole_dumps, pa.string())), stored["gone"].is_null()), False
        )
        edits.append(_edits(stored.filter(covered & ~present), ABSENT))
    _send_edits(job, bucket, pa.concat_tables(edits))

    # An edit that changed nothing we store still dates the post, so that older versions stay out.
    redated = same & (filled(new["updated_at"], NEVER) > filled(old["updated_at"], NEVER))
    past = pc.binary_join_element_wise(old["past"].fill_null(b""), pack(filled(old["content"], 0)[:, None]), b"")
    rows = schema.columns_of(new) | {
        "sequence": sequence,
        "author_key": pc.coalesce(new["author_key"], old["author_key"]),
        "gone": pc.if_else(deleted, DELETED, None),
        "past": pc.if_else(known & applied & _differs(new, old, "content"), past, old["past"]),
        "changed_at": pa.array(dump.high_water, schema.TIME),
        "correction": old["correction"],
    }
    _draft_index(job, bucket, stored, schema.conform(rows, POST_INDEX).filter(applied | redated), tally)
    return tally


def _draft_index(
    job: Job, bucket: int, stored: pa.Table, rows: pa.Table, tally: Tally, removed: pa.Table | None = None
) -> None:
    """Keeps the index with `rows` in it, and without `removed`, for place.assign to finish."""
    replaced = post_names(rows if removed is None else removed)
    if len(replaced):
        kept = stored.filter(pc.invert(pc.is_in(post_names(stored), replaced)))
        job.staging.keep("post_index", bucket, pa.concat_tables([kept, rows]))
        tally.count("drafted", bucket)


def match_author(job: Job, forum: str, author: str, bucket: int) -> Tally:
    """In place of `match` for `dar erase`: the author's posts leave the index without a trace."""
    tally, stored = Tally(), job.stored_bucket("post_index", bucket, POST_INDEX)
    author_key = hashing.key(pa.array([forum]), pa.array([author]))[0]
    theirs = stored.filter(pc.and_(pc.equal(stored["author_key"], author_key), pc.equal(stored["forum"], forum)))
    live = theirs.filter(theirs["gone"].is_null())
    _send_edits(job, bucket, _edits(live, ERASED))
    _draft_index(job, bucket, stored, POST_INDEX.empty_table(), tally, theirs)
    tally.count("posts", "deleted", len(live))
    tally.note(
        "erased", forum, Erased(job.catalog.secret).digests("post", theirs["forum"], theirs["post_id"]).to_pylist()
    )
    return tally


def match_corrections(job: Job, bucket: int) -> Tally:
    """In place of `match` for `dar correct`. The index keeps a correction, so that it follows its post."""
    tally, stored = Tally(), job.stored_bucket("post_index", bucket, POST_INDEX)
    given = job.staging.receive("corrections", bucket, messages.CORRECTIONS)
    old = stored.take(pc.index_in(post_names(given), post_names(stored)))
    live = filled(pc.and_(old["post_id"].is_valid(), old["gone"].is_null()), False)
    tally.note("unknown_posts", "all", given["post_id"].filter(~live)[:5].to_pylist())
    rows = schema.conform(schema.columns_of(old) | {"correction": given["correction"]}, POST_INDEX).filter(live)
    _send_edits(job, bucket, _edits(rows, CORRECTED))
    _draft_index(job, bucket, stored, rows, tally)
    for section, name in (("posts", "changed"), ("rows", "in"), ("rows", "tagged")):
        tally.count(section, name, len(rows))
    return tally
