"""The stages that `dar erase` and `dar correct` run in place of reading an input."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib import hashing, schema
from darlib.columns import among, filled
from darlib.errors import DarError
from darlib.exchange import Count, Output
from darlib.ingest.exchanges import AUTHORS, EDITS, ERASURES, INDEX_ADDED, INDEX_REMOVED, RENAMED, Edit, edits_of
from darlib.output import index
from darlib.output.erasure import canonical
from darlib.output.run import Run

CORRECTIONS = pa.schema({"forum": pa.string(), "post_id": pa.string(), "correction": schema.ACTS})
FOUND = ("author", "post", "similar_author")
"""The kinds of id that `find_author` gives."""


def find_author(run: Run, part: int, *, author: str) -> Iterator[Output]:
    """Finds the spellings of the author's id, their posts that have only a name, and other ids that may be meant."""
    posts = run.unpacked(part, run.stored_input(part))

    def having(column: str, fold: Callable[[str], str]) -> np.ndarray:
        distinct = posts[column].drop_null().unique().to_pylist()
        return among(posts[column], pa.array([one for one in distinct if fold(one) == fold(author)], pa.string()))

    has_id, has_name = filled(posts["author"].is_valid(), False), having("author_name", canonical)
    similar = has_id & (having("author", str.casefold) | having("author_name", str.casefold))
    found = [
        posts["author"].filter(having("author", canonical)).unique(),
        posts["post_id"].filter(has_name & ~has_id),
        posts["author"].filter(similar).unique(),
    ]
    return (AUTHORS.rows(kind=pa.repeat(kind, len(ids)), id=ids) for kind, ids in zip(FOUND, found, strict=True))


def remove_author(run: Run, bucket: int, *, forum: str, ids: list[str], post_ids: list[str]) -> Iterator[Output]:
    """Takes the posts with these author ids or post ids out of the index, and tells their threads."""
    stored = run.stored_bucket("post_index", bucket, index.POST_INDEX)
    authors = pa.table({"forum": pa.repeat(forum, len(ids)), "author": ids})
    named = pa.table({"forum": pa.repeat(forum, len(post_ids)), "post_id": pa.array(post_ids, pa.string())})
    is_theirs = among(stored["author_key"], pa.array(hashing.key(*authors.columns)))
    is_theirs |= index.mask(stored, index.find(stored, named))
    theirs = stored.filter(is_theirs)
    yield from (EDITS.rows(edits_of(theirs, Edit.ERASED)), INDEX_REMOVED.rows(index_row=np.flatnonzero(is_theirs)))
    yield Count("posts", {"deleted": index.is_live(theirs).sum()})
    yield ERASURES.rows(run.erased.digests("author", authors))
    yield ERASURES.rows(run.erased.digests("post_id", theirs))


def find_erased_ids(run: Run, part: int) -> Iterator[Output]:
    """Finds the threads in which a post names an erased one by its Message-ID, which may hold the address."""
    ids = ["thread_id", "parent_id"]
    posts = run.unpacked(part, run.stored_input(part)).select(["forum", *ids])
    disguised = run.erased.disguised(posts, *ids)
    is_renamed, has_erased_parent = (filled(pc.not_equal(posts[name], disguised[name]), False) for name in ids)
    yield EDITS.rows(edits_of(posts.filter(is_renamed | has_erased_parent), Edit.DISGUISED))
    keys = np.unique(hashing.key(disguised["forum"], disguised["thread_id"])[is_renamed])
    yield RENAMED.rows(thread_key=keys, part=np.full(len(keys), part))


def _spelled(acts: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.binary_join(acts, " ").fill_null("\0")


def correct(run: Run, bucket: int, *, corrections: pa.Table, source: str) -> Iterator[Output]:
    """Puts corrected labels in the index, so that they follow their posts, and tells their threads."""
    keys = hashing.key(corrections["forum"], corrections["post_id"])
    given = corrections.filter(run.shard_of("post_key", keys) == bucket)
    stored = run.stored_bucket("post_index", bucket, index.POST_INDEX)
    old = stored.take(rows := index.find(stored, given))
    for unknown in given["post_id"].filter(~index.is_live(old))[:1].to_pylist():
        raise DarError(f"{source} names posts that {run.out} does not hold, such as {unknown!r}. Nothing was changed")
    changed = filled(pc.not_equal(_spelled(given["correction"]), _spelled(old["correction"])), False)
    new = schema.changed(old, correction=given["correction"]).filter(changed)
    yield from (EDITS.rows(edits_of(new, Edit.CORRECTED)), INDEX_ADDED.rows(new))
    yield INDEX_REMOVED.rows(index_row=rows.filter(changed))
    yield from (Count("rows", {"in": len(given), "tagged": len(given)}), Count("posts", {"changed": len(new)}))
