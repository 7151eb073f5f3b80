"""The light rows by which the ingest stages work out what changed, and the two indexes that they keep."""

import pyarrow as pa

from darlib.schema import ACTS, TIME

POST_WEIGHT = 200
"""What a post weighs in a part besides its body's bytes."""

_INT, _TEXT, _FLAG = pa.int64(), pa.string(), pa.bool_()
_POST = {"post_key": _INT, "forum": _TEXT, "post_id": _TEXT, "thread_id": _TEXT}
_VERSION = {"author_key": _INT, "created_at": TIME, "updated_at": TIME, "content": _INT, "sequence": _INT}
_VERSION |= {"views": _INT, "subject": _INT}  # the subject of a mail, as a hash

# To a post's bucket.
KEYS = pa.schema(
    _POST
    | _VERSION
    | {"parent_id": _TEXT, "deleted": _FLAG, "erased": _FLAG, "may_open": _FLAG, "thread_size": _INT, "weight": _INT}
    | {"rank": _INT, "newly_erased": _FLAG, "withdrawn": _TEXT, "former_author_key": _INT}
)
ASKS = pa.schema({"post_key": _INT, "sequence": _INT, "forum": _TEXT, "parent_id": _TEXT})
ANSWERS = pa.schema({"sequence": _INT, "thread_id": _TEXT, "parent_id": _TEXT})
CORRECTIONS = pa.schema({"forum": _TEXT, "post_id": _TEXT, "correction": ACTS})
GONE = pa.schema({"forum": _TEXT, "post_id": _TEXT, "kind": _INT})

# To a thread's bucket. `row` is the input row's own sequence number; an arrival without one is unchanged.
_ROUTE = {"row": _INT, "thread_id": _TEXT, "sequence": _INT, "correction": ACTS}
ARRIVALS = pa.schema(
    _ROUTE
    | {"thread_key": _INT, "forum": _TEXT, "created_at": TIME, "may_open": _FLAG, "thread_size": _INT, "weight": _INT}
)
MOVED, DELETED, ABSENT, ERASED, CORRECTED, MISSED, KEPT_OUT, STILL_KEPT_OUT, DISGUISED = range(1, 10)
"""Kinds of edit.

A MISSED post is absent, but stays for now. A post that is KEPT_OUT is an erased author's and was never stored; its
thread must know whether it was the opener. A DISGUISED thread names an erased post by its Message-ID.
"""
EDITS = pa.schema(
    _POST
    | {"thread_key": _INT, "kind": _INT, "correction": ACTS}
    | {"rank": _INT, "created_at": TIME, "sequence": _INT, "may_open": _FLAG}
)

# To an input chunk.
ROUTES = pa.schema(_ROUTE | {"part": _INT})
REFUSED = pa.schema({"row": _INT, "reason": _TEXT})

# Stored.
_FATE = {
    "gone": _INT,  # null, DELETED or ABSENT
    "past": pa.binary(),  # the hashes of earlier contents
    "changed_at": TIME,  # the forum's newest time when the post last changed
    "missed_in": _INT,  # the fingerprint of the dump that lacked it, beside unreadable rows
    "correction": ACTS,
    "format": _INT,  # of the output when the post was last read; null is 1
}
POST_INDEX = pa.schema(_POST | _VERSION | _FATE)
THREAD_INDEX = pa.schema({"thread_key": _INT, "part": _INT})
