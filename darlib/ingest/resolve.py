"""Finds the thread of a post that knows only its parent.

In each round a post looks up its furthest known ancestor, and learns either the thread or that ancestor's furthest
known ancestor. The distance doubles, so a chain of a thousand replies takes ten rounds.
"""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from darlib import hashing, schema
from darlib.columns import Column, whole
from darlib.exchange import Output, Rows
from darlib.ingest.exchanges import ANCESTORS, LOOKUPS
from darlib.output import index
from darlib.output.run import Run
from darlib.threads import latest_copies, post_names


def lookups(posts: pa.Table) -> Rows:
    """One for each of the posts that has a parent but no thread."""
    lost = posts.filter(pc.and_(posts["thread_id"].is_null(), posts["parent_id"].is_valid()))
    return LOOKUPS.rows(lost, parent_key=hashing.key(lost["forum"], lost["parent_id"]))


def learned(ancestors: pa.Table, sequences: Column) -> pa.Table:
    """What the input rows with these sequence numbers have learned so far; nulls where that is nothing."""
    return ancestors.take(pc.index_in(sequences, whole(ancestors["sequence"])))


def resolve(
    run: Run, bucket: int, keys: pa.Table, asked: pa.Table, ancestors: pa.Table, *, is_first_round: bool
) -> Iterator[Output]:
    """Answers one round's lookups of this bucket's posts."""
    yield ANCESTORS.rows(ancestors.filter(ancestors["thread_id"].is_valid()))  # later rounds still need these
    if not len(asked):
        return
    stored = run.stored_bucket("post_index", bucket, index.POST_INDEX)
    found = keys.take(pa.array(latest_copies(keys)).take(pc.index_in(post_names(asked, "parent_id"), post_names(keys))))
    known = learned(ancestors, found["sequence"])
    ancestor = found["parent_id"] if is_first_round else known["parent_id"]
    stored_thread = stored["thread_id"].take(index.find(stored, asked, "parent_id"))
    thread = pc.coalesce(found["thread_id"], known["thread_id"], pc.if_else(ancestor.is_null(), stored_thread, None))
    answers = pa.table(schema.columns_of(asked) | {"thread_id": thread, "parent_id": ancestor})
    yield from (ANCESTORS.rows(answers), lookups(answers))
