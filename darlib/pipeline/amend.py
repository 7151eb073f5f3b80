"""What `dar erase` and `dar correct` run in place of `match`."""

import pyarrow as pa
import pyarrow.compute as pc

from darlib import hashing, schema
from darlib.columns import filled
from darlib.pipeline import messages
from darlib.pipeline.erasure import Erased
from darlib.pipeline.index import PostIndex, edits, is_live
from darlib.pipeline.job import Job, Tally
from darlib.pipeline.messages import CORRECTED, ERASED, POST_INDEX


def match_author(job: Job, forum: str, author: str, bucket: int) -> Tally:
    """The author's posts leave the index without a trace."""
    tally, index = Tally(), PostIndex(job, bucket)
    author_key = hashing.key(pa.array([forum]), pa.array([author]))[0]
    is_theirs = filled(pc.equal(index.stored["author_key"], author_key), False)
    theirs = index.stored.filter(is_theirs)
    index.send_edits(edits(theirs, ERASED))
    index.draft(is_theirs, POST_INDEX.empty_table(), tally)
    tally.count("posts", "deleted", is_live(theirs).sum())
    erased = Erased(job.catalog.secret)
    erased.note(tally, "author", pa.table({"forum": [forum], "author": [author]}))
    erased.note(tally, "post_id", theirs)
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
    new = schema.conform(schema.columns_of(old) | {"correction": given["correction"]}, POST_INDEX).filter(changed)
    index.send_edits(edits(new, CORRECTED))
    index.draft(index.mask(rows.filter(changed)), new, tally)
    tally.count("rows", "in", len(given))
    tally.count("rows", "tagged", len(given))
    tally.count("posts", "changed", len(new))
    return tally
