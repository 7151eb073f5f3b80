"""What `dar erase` and `dar correct` run in place of `match`."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib import exchanges as messages
from darlib import hashing, schema
from darlib.columns import among, filled
from darlib.exchanges import CORRECTED, DISGUISED, ERASED, POST_INDEX
from darlib.output.erasure import Erased, canonical
from darlib.output.index import PostIndex, edits, is_live
from darlib.output.run import Job, Tally


def find_author(job: Job, forum: str, author: str, part: int) -> Tally:
    """Notes the spellings of the author's id, their posts that have only a name, and other ids that may be meant."""
    tally, posts = Tally(), job.stored_input(forum, part, None)[0]

    def having(column: str, fold: Callable[[str], str]) -> np.ndarray:
        distinct = posts[column].drop_null().unique().to_pylist()
        return among(posts[column], pa.array([one for one in distinct if fold(one) == fold(author)], pa.string()))

    has_id, has_name = filled(posts["author"].is_valid(), False), having("author_name", canonical)
    tally.note("author", "ids", posts["author"].filter(having("author", canonical)).unique().to_pylist())
    tally.note("author", "posts", posts["post_id"].filter(has_name & ~has_id).to_pylist())
    similar = has_id & (having("author", str.casefold) | having("author_name", str.casefold))
    tally.note("author", "similar_ids", posts["author"].filter(similar).unique().to_pylist())
    return tally


def match_author(job: Job, forum: str, ids: list[str], post_ids: list[str], bucket: int) -> Tally:
    """The posts by these author ids, and those with these post ids, leave the index without a trace."""
    tally, index = Tally(), PostIndex(job, bucket)
    authors = pa.table({"forum": pa.repeat(forum, len(ids)), "author": ids})
    named = pa.table({"forum": pa.repeat(forum, len(post_ids)), "post_id": pa.array(post_ids, pa.string())})
    is_theirs = among(index.stored["author_key"], pa.array(hashing.key(*authors.columns))) | index.mask(
        index.find(named)
    )
    theirs = index.stored.filter(is_theirs)
    index.send_edits(edits(theirs, ERASED))
    index.draft(is_theirs, POST_INDEX.empty_table(), tally)
    tally.count("posts", "deleted", is_live(theirs).sum())
    erased = Erased(job.catalog.secret)
    erased.note(tally, "author", authors)
    erased.note(tally, "post_id", theirs)
    return tally


def find_erased_ids(job: Job, forums: dict[int, str], part: int) -> Tally:
    """Has the threads assembled again in which a post names an erased one by its Message-ID."""
    tally, ids = Tally(), ["thread_id", "parent_id"]
    posts = job.stored_input(forums[part], part, None)[0].select(["forum", *ids])
    disguised = Erased.load(job).disguised(posts, *ids)
    is_renamed, has_erased_parent = (filled(pc.not_equal(posts[name], disguised[name]), False) for name in ids)
    found = edits(posts.filter(is_renamed | has_erased_parent), DISGUISED)
    job.staging.send("thread_edits", f"part-{part}", found, job.bucket_of(filled(found["thread_key"], 0)))
    keys = np.unique(hashing.key(disguised["forum"], disguised["thread_id"])[is_renamed])
    tally.note("renamed", "all", ([key, part] for key in keys.tolist()))
    return tally


def _spelled(acts: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.binary_join(acts, " ").fill_null("\0")


def match_corrections(job: Job, bucket: int) -> Tally:
    """The index keeps a correction, so that it follows its post."""
    tally, index = Tally(), PostIndex(job, bucket)
    given = job.staging.receive("corrections", bucket, messages.CORRECTIONS)
    rows = index.find(given)
    old = index.stored.take(rows)
    tally.note("unknown_posts", "all", given["post_id"].filter(~is_live(old))[:5].to_pylist())
    changed = is_live(old) & filled(pc.not_equal(_spelled(given["correction"]), _spelled(old["correction"])), False)
    new = schema.changed(old, correction=given["correction"]).filter(changed)
    index.send_edits(edits(new, CORRECTED))
    index.draft(index.mask(rows.filter(changed)), new, tally)
    tally.count("rows", "in", len(given))
    tally.count("rows", "tagged", len(given))
    tally.count("posts", "changed", len(new))
    return tally
