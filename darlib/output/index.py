"""The two indexes of an output: each post's thread and version, and each thread's part."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib import hashing
from darlib.columns import among, filled
from darlib.schema import ACTS, TIME
from darlib.threads import post_names

_INT, _TEXT = pa.int64(), pa.string()
POST = {"post_key": _INT, "forum": _TEXT, "post_id": _TEXT, "thread_id": _TEXT}
VERSION = {"author_key": _INT, "created_at": TIME, "updated_at": TIME, "content": _INT, "sequence": _INT}
VERSION |= {"views": _INT, "subject": _INT}  # the subject of a mail, as a hash
_FATE = {
    "gone": _INT,  # null, or why the post is gone: Edit.DELETED or Edit.ABSENT
    "past": pa.binary(),  # the hashes of earlier contents
    "changed_at": TIME,  # the forum's newest time when the post last changed
    "missed_in": _INT,  # the fingerprint of the dump that lacked it, beside unreadable rows
    "correction": ACTS,
    "format": _INT,  # of the output when the post was last read; null is 1
}
POST_INDEX = pa.schema(POST | VERSION | _FATE)
THREAD_INDEX = pa.schema({"thread_key": _INT, "part": _INT})


def is_live(rows: pa.Table) -> np.ndarray:
    """Which rows of the post index are of posts that are not gone. A row of nulls, for an unknown post, is not."""
    return filled(pc.and_(rows["post_id"].is_valid(), rows["gone"].is_null()), False)


def find(index: pa.Table, posts: pa.Table, column: str = "post_id") -> pa.Array:
    """Each post's row in the post index, or null. Hashes narrow the search, and the ids decide."""
    rows = np.flatnonzero(among(index["post_key"], pa.array(hashing.key(posts["forum"], posts[column]))))
    if not len(rows):
        return pa.nulls(len(posts), _INT)
    candidates = index.select(["forum", "post_id"]).take(rows)
    return pa.array(rows).take(pc.index_in(post_names(posts, column), post_names(candidates)))


def mask(index: pa.Table, rows: pa.Array) -> np.ndarray:
    """True on the rows that `find` gave."""
    found = np.zeros(len(index), bool)
    found[rows.drop_null().to_numpy()] = True
    return found
