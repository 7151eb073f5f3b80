"""Compares a bucket's incoming posts with its stored ones, and decides what is new, changed, stale or gone."""

from collections.abc import Generator, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib import hashing, schema
from darlib.columns import among, filled, whole
from darlib.exchange import Count, Output, Rows, count_values
from darlib.ingest import resolve
from darlib.ingest.exchanges import ARRIVALS, EDITS, INDEX_ADDED, INDEX_REMOVED, REFUSED, Edit, edits_of
from darlib.ingest.staleness import Dumps, is_stale, past_versions
from darlib.output import index
from darlib.output.index import is_live
from darlib.output.run import Run, bucket_file
from darlib.threads import NEVER, latest_copies, post_names


def _differs(a: pa.Table, b: pa.Table, column: str) -> np.ndarray:
    return filled(pc.not_equal(a[column], b[column]), False)


def _has_later_edit_time(new: pa.Table, old: pa.Table) -> np.ndarray:
    return filled(new["updated_at"], NEVER) > filled(old["updated_at"], NEVER)


def _are_different_posts(a: pa.Table, b: pa.Table) -> np.ndarray:
    """Two posts under one id, not two versions of a post."""
    only_read_otherwise = filled(pc.equal(a["former_author_key"], b["author_key"]), False)
    has_other_author = _differs(a, b, "author_key") & ~only_read_otherwise
    return has_other_author & (_differs(a, b, "created_at") | _differs(a, b, "thread_id"))


def _trusted_forums(run: Run) -> pa.Array:
    return pa.array([name for name, dump in run.dumps.items() if run.trusts(dump)], pa.string())


def _with_threads(run: Run, keys: pa.Table, ancestors: pa.Table, old: pa.Table) -> pa.Table:
    """A post's thread is the one that it names, else its parent's, else the one that it is stored in."""
    thread = pc.coalesce(keys["thread_id"], resolve.learned(ancestors, keys["sequence"])["thread_id"], old["thread_id"])
    keys = run.erased.disguised(schema.changed(keys, thread_id=thread), "thread_id")
    # The thread is part of the version, so a comment counts as changed when it moves along with its parent.
    return schema.changed(keys, content=hashing.key(keys["content"], keys["thread_id"]))


def _with_deleted_threads(new: pa.Table, stored: pa.Table, threads: pa.Table) -> tuple[pa.Table, np.ndarray]:
    """A thread that is deleted or made private takes all its posts along, also those that the input does not list.

    Returns the input's rows with these threads' posts as deletions, and a mask of their posts in the index.
    """
    if not len(threads):
        return new, np.zeros(len(stored), bool)
    names = post_names(threads, "thread_id")
    at = pc.index_in(post_names(new, "thread_id"), names)
    new = schema.changed(
        new,
        deleted=pc.if_else(at.is_valid(), True, new["deleted"]),
        updated_at=pc.if_else(at.is_valid(), None, new["updated_at"]),
        withdrawn=pc.coalesce(new["withdrawn"], threads["withdrawn"].take(at)),
    )
    return new, among(post_names(stored, "thread_id"), names) & is_live(stored)


def _needs_rereading(new: pa.Table, old: pa.Table) -> np.ndarray:
    """An unchanged post is written again if an older release read it, or if its thread has more views now."""
    is_outdated = filled(old["format"], 1) < schema.OUTPUT_FORMAT
    return is_outdated | (filled(new["views"], -1) > filled(old["views"], -1))


def _choose_rows(keys: pa.Table) -> Generator[Output, None, tuple[np.ndarray, np.ndarray]]:
    """Returns masks of the rows that stand for a usable post, and for an erased one. It counts or refuses the rest."""
    latest = latest_copies(keys)
    is_latest, erased = latest == np.arange(len(keys)), filled(keys["erased"], False)
    copy = ~is_latest & ~erased
    conflict = copy & _are_different_posts(keys, keys.take(latest)) if copy.any() else copy
    orphan = is_latest & ~erased & filled(keys["thread_id"].is_null(), False) & ~filled(keys["deleted"], False)
    yield Count("left_out", {"erased": erased.sum(), "duplicate": (copy & ~conflict).sum()})
    for reason, refused in (("id_conflict", conflict), ("missing_parent", orphan)):
        yield REFUSED.rows(row=keys["sequence"].filter(refused), reason=pa.repeat(reason, refused.sum()))
    return is_latest & ~erased & ~orphan, is_latest & erased


def _arrivals(keys: pa.Table, old: pa.Table, written: np.ndarray, sent: np.ndarray) -> Rows:
    arrivals = ARRIVALS.rows(
        keys,
        row=pc.if_else(written, keys["sequence"], None),
        sequence=pc.coalesce(old["sequence"], keys["sequence"]),
        correction=old["correction"],
        thread_key=hashing.key(keys["forum"], keys["thread_id"]),
    )
    return ARRIVALS.rows(arrivals.table.filter(sent))


def _absences(run: Run, stored: pa.Table, present: np.ndarray, has_unreadable_rows: bool) -> pa.Table:
    """An unreadable row may be any absent post's, so beside one a post must be absent from two different dumps."""
    absent = stored.filter(among(stored["forum"], _trusted_forums(run)) & is_live(stored) & ~present)
    missed_before = filled(pc.not_equal(absent["missed_in"], Dumps.of(run.dumps, absent["forum"]).fingerprint), False)
    return edits_of(absent, np.where(missed_before | (not has_unreadable_rows), Edit.ABSENT, Edit.MISSED))


def _now(run: Run, rows: pa.Table) -> pa.Array:
    return pa.array(Dumps.of(run.dumps, rows["forum"]).high_water, schema.TIME)


def _index_rows(run: Run, new: pa.Table, old: pa.Table, applied: np.ndarray) -> Rows:
    return INDEX_ADDED.rows(
        new,
        sequence=pc.coalesce(old["sequence"], new["sequence"]),
        # `dar erase` must still find the post, and know whether it opened its thread.
        author_key=pc.coalesce(new["author_key"], old["author_key"]),
        created_at=pc.coalesce(new["created_at"], old["created_at"]),
        updated_at=pc.if_else(applied | _has_later_edit_time(new, old), new["updated_at"], old["updated_at"]),
        gone=pc.if_else(new["deleted"], Edit.DELETED, None),
        past=pc.if_else(applied & _differs(new, old, "content"), past_versions(old), old["past"]),
        changed_at=pc.if_else(applied, _now(run, new), old["changed_at"]),
        correction=old["correction"],
        views=pc.if_else(applied, new["views"], pc.max_element_wise(new["views"], old["views"])),
        format=np.full(len(new), schema.OUTPUT_FORMAT),
    )


def compare(
    run: Run, bucket: int, new: pa.Table, ancestors: pa.Table, deleted_threads: pa.Table, *, has_unreadable_rows: bool
) -> Iterator[Output]:
    """Finds the posts that are new, changed or gone, and tells their threads."""
    stored = run.stored_bucket("post_index", bucket, index.POST_INDEX)
    rows = index.find(stored, new)
    old, present = stored.take(rows), index.mask(stored, rows)
    deleted_threads = deleted_threads.filter(among(deleted_threads["forum"], _trusted_forums(run)))
    new, unlisted = _with_deleted_threads(_with_threads(run, new, ancestors, old), stored, deleted_threads)
    unlisted &= ~present
    usable, erased = yield from _choose_rows(new)

    deleted, known, live = filled(new["deleted"], False), filled(rows.is_valid(), False), is_live(old)
    same = usable & np.where(deleted, filled(old["gone"], 0) == Edit.DELETED, live & ~_differs(new, old, "content"))
    stale = usable & known & ~same & (not run.settings.accept_stale)
    stale &= is_stale(new, old, Dumps.of(run.dumps, new["forum"]))
    applied = usable & ~same & ~stale
    written = (applied | same & _needs_rereading(new, old)) & ~deleted

    yield Count("rows", {"tagged": (usable & ~stale & ~deleted).sum()})
    yield Count("left_out", {"stale": stale.sum()})
    yield count_values("left_out", new["withdrawn"].filter(usable & ~stale & deleted).fill_null("deleted"))
    yield Count("posts", {"new": (written & ~live).sum(), "changed": (written & live).sum()})
    yield Count("posts", {"deleted": (live & (erased | applied & deleted)).sum() + unlisted.sum()})
    yield count_values("overwritten", new["forum"].filter(written & live & _are_different_posts(new, old)))

    kept_out, gone_along = new.filter(erased & ~known & ~deleted), stored.filter(unlisted)
    edits = [
        edits_of(old.filter(live & written & _differs(new, old, "thread_id")), Edit.MOVED),
        edits_of(old.filter(live & applied & deleted), Edit.DELETED),
        edits_of(gone_along, Edit.DELETED),
        edits_of(old.filter(erased), Edit.ERASED),
        edits_of(kept_out, np.where(filled(kept_out["newly_erased"], False), Edit.KEPT_OUT, Edit.STILL_KEPT_OUT)),
    ]
    came = written
    if run.settings.mode == "full":  # every post that came counts toward its thread's being complete
        came = (usable | erased) & ~deleted & filled(new["thread_id"].is_valid(), False)
        edits.append(_absences(run, stored, present | unlisted, has_unreadable_rows))
    yield from (_arrivals(new, old, written, came), EDITS.rows(pa.concat_tables(edits)))

    # An edit that changed nothing we store still dates the post, so that older versions stay out.
    indexed = applied | written | same & (_has_later_edit_time(new, old) | filled(old["missed_in"].is_valid(), False))
    yield _index_rows(run, new.filter(indexed), old.filter(indexed), applied[indexed])
    yield INDEX_ADDED.rows(gone_along, gone=np.full(len(gone_along), Edit.DELETED), changed_at=_now(run, gone_along))
    yield INDEX_REMOVED.rows(index_row=np.flatnonzero(index.mask(stored, rows.filter(indexed | erased)) | unlisted))


def update_index(
    run: Run, bucket: int, added: pa.Table, removed: pa.Table, absences: pa.Table, *, disguises: bool
) -> Iterator[Output]:
    """Writes the bucket's post index. With `disguises`, threads named after an erased message take its pseudonym."""
    if not (len(added) or len(removed) or len(absences) or disguises or run.writes_every_bucket):
        return
    stored = run.stored_bucket("post_index", bucket, index.POST_INDEX)
    posts = pa.concat_tables([stored.filter(~index.mask(stored, whole(removed["index_row"]))), added])
    if disguises:
        posts = run.erased.disguised(posts, "thread_id")
    if len(absences):
        names, dump = post_names(posts), Dumps.of(run.dumps, posts["forum"])
        absent, missed = (
            among(names, post_names(absences.filter(pc.equal(absences["kind"], kind))))
            for kind in (Edit.ABSENT, Edit.MISSED)
        )
        posts = schema.changed(
            posts,
            gone=pc.if_else(absent, Edit.ABSENT, posts["gone"]),
            changed_at=pc.if_else(absent, pa.array(dump.high_water, schema.TIME), posts["changed_at"]),
            missed_in=pc.if_else(missed, dump.fingerprint, posts["missed_in"]),
        )
    yield bucket_file("post_index", bucket, posts)
