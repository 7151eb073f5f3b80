"""Applies the changes to the stored posts of a shard's parts, and picks out the threads to tag."""

from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib import schema, storage
from darlib.columns import among, filled, grouped
from darlib.exchange import Count, Output, OutputFile
from darlib.ingest import profiles
from darlib.ingest.exchanges import (
    CHANGED_PARTS,
    ERASURES,
    OUTDATED_HISTORY,
    PART_SIZES,
    POST_WEIGHT,
    POSTS,
    THREADS,
    Edit,
)
from darlib.output import layout
from darlib.output.run import Run
from darlib.storage import tables
from darlib.storage.blocks import Blocks
from darlib.threads import Threads, post_names, thread_order


def by_part(rows: pa.Table, *columns: str) -> dict[int, pa.Table]:
    """With only these columns, if any are named."""
    return grouped(rows.select(columns or rows.column_names), filled(rows["part"], 0))


def merge(
    run: Run, shard: int, incoming: pa.Table, edits: pa.Table, *, rewritten: set[int], retagged: set[int]
) -> Iterator[Output]:
    """Stores the changes, and passes on each changed thread whole.

    The `rewritten` parts get new files even if nothing changes. In the `retagged` ones, every thread is tagged again.
    """

    def edited(*kinds: int) -> pa.Table:
        return edits.filter(np.isin(filled(edits["kind"], 0), kinds))

    changed_parts = {*incoming["part"].unique().to_pylist(), *edits["part"].unique().to_pylist()}
    parts = sorted({*changed_parts, *(part for part in rewritten if run.part_shards[part] == shard)})
    changed = np.concatenate([Threads(incoming).thread_key, filled(edits["thread_key"], 0)])
    stored, packed = _stored(run, parts, retagged, changed)
    named = [incoming, edits, stored.filter(np.isin(filled(stored["part"], 0), list(retagged)))]
    outdated = pa.concat_tables(table.select(["part", "forum", "thread_id"]) for table in named)
    outdated = outdated.group_by(outdated.column_names, use_threads=False).aggregate([])
    touched = among(post_names(stored, "thread_id"), post_names(outdated, "thread_id"))
    before, erased = stored.filter(touched), run.erased
    if run.history and not run.settings.rebuild:
        yield OUTDATED_HISTORY.rows(author_key=Threads(before).key("author"), thread_key=Threads(before).thread_key)

    if len(theirs := edited(Edit.ERASED, Edit.KEPT_OUT, Edit.STILL_KEPT_OUT)):
        digests = erased.digests("thread_id", _openers(theirs, Threads.ordered(pa.concat_tables([before, incoming]))))
        yield ERASURES.rows(digests)
        erased = erased.including(digests)
    if len(before):
        leaving = edited(Edit.MOVED, Edit.DELETED, Edit.ABSENT, Edit.ERASED)
        before = before.filter(~among(post_names(before), post_names(leaving), post_names(incoming)))
        incoming = pa.concat_tables([_corrected(before, edited(Edit.CORRECTED)), incoming])
    posts = erased.without_traces(incoming)
    order = thread_order(posts)
    threads = Threads(posts.take(order[filled(posts["part"], 0)[order].argsort(stable=True)]))

    yield from _store(run, pa.concat_tables([stored.filter(~touched), threads.posts]), packed, changed_parts)
    yield THREADS.rows(profiles.applied(run, threads.posts))
    thread_ids, moved = by_part(outdated, "thread_id"), by_part(edited(Edit.MOVED), "post_id")
    yield CHANGED_PARTS.rows(
        part=list(packed),
        thread_ids=[thread_ids[part][0].to_pylist() if part in thread_ids else [] for part in packed],
        moved_post_ids=[moved[part][0].to_pylist() if part in moved else [] for part in packed],
    )
    yield Count("retagged", {"posts": len(threads.posts), "threads": len(threads), "openers": threads.is_opener.sum()})


def _stored(run: Run, parts: list[int], whole_parts: set[int], keys: np.ndarray) -> tuple[pa.Table, dict[int, Blocks]]:
    """The stored posts of at least the threads with these keys, and each part's other posts, still packed."""
    unpacked, packed = [POSTS.schema.empty_table()], dict.fromkeys(parts, Blocks.empty())
    parts = [part for part in parts if part in run.catalog.parts]
    for part, blocks in zip(parts, storage.overlapped(run.out, run.stored_input, parts), strict=True):
        wanted, packed[part] = (blocks, Blocks.empty()) if part in whole_parts else blocks.split(keys)
        posts = run.unpacked(part, wanted)
        unpacked.append(posts.append_column("part", pa.repeat(part, len(posts))))
    return pa.concat_tables(unpacked), packed


def _store(run: Run, posts: pa.Table, packed: dict[int, Blocks], changed: Collection[int]) -> Iterator[Output]:
    weights = filled(pc.binary_length(posts["text"]), 0) + POST_WEIGHT
    rows = by_part(posts.append_column("key", [Threads(posts).thread_key]).append_column("weight", [weights]))
    sizes = []
    for part, blocks in packed.items():
        if (own := rows.get(part)) is not None:
            blocks = blocks.including(own.select(schema.STORED.names), *(own[n].to_numpy() for n in ("key", "weight")))
        if part in changed:
            yield OutputFile(layout.input_file(run.part_forums[part], part), tables.to_arrow(blocks.table))
        sizes.append({"part": part, "posts": blocks.total("rows"), "weight": blocks.total("weight")})
    yield PART_SIZES.rows(pa.Table.from_pylist(sizes, PART_SIZES.schema))


def _openers(posts: pa.Table, threads: Threads) -> pa.Table:
    """The posts that opened their thread. Such a post is the thread's first, or is not stored and came before that."""
    names = post_names(threads.posts, "thread_id").take(threads.firsts)
    first_row = pa.array(threads.firsts).take(pc.index_in(post_names(posts, "thread_id"), names))
    first = threads.posts.take(first_row)
    opens = pc.and_(pc.equal(posts["post_id"], first["post_id"]), pa.array(threads.is_opener).take(first_row))
    precedes = pc.coalesce(*(pc.less(posts[name], first[name]) for name in ("rank", "created_at", "sequence")))
    is_stored = among(post_names(posts), post_names(threads.posts))
    opened = filled(precedes, False) & filled(posts["may_open"], True) & ~is_stored
    return posts.filter(filled(opens, False) | opened & ~filled(first["is_opener"], False))


def _corrected(posts: pa.Table, corrections: pa.Table) -> pa.Table:
    at = pc.index_in(post_names(posts), post_names(corrections))
    correction = pc.if_else(at.is_valid(), corrections["correction"].take(at), posts["correction"])
    return schema.changed(posts, correction=correction)
