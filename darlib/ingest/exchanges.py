"""The tables that pass between the ingest stages. Until a row is known to be new or changed, only keys travel."""

import numpy as np
import pyarrow as pa

from darlib import hashing, schema
from darlib.exchange import DRIVER, EVERY_SHARD, SAME_SHARD, Exchange
from darlib.ingest import mail_threads
from darlib.output.erasure import NEW_DIGESTS
from darlib.output.index import POST, POST_INDEX, THREAD_INDEX, VERSION
from darlib.schema import ACTS, TIME

_INT, _TEXT, _FLAG = pa.int64(), pa.string(), pa.bool_()
_SPLIT, _PART = pa.field("split", _INT), pa.field("part", _INT)
POST_WEIGHT = 200
"""What a post weighs in a part besides its body's bytes."""


class Edit:
    """The kinds of EDITS. DELETED and ABSENT have the values that the post index stores.

    A MISSED post is absent, but stays for now. A post that is KEPT_OUT is an erased author's and was never stored; its
    thread must know whether it was the opener. A DISGUISED thread names an erased post by its Message-ID.
    """

    MOVED, DELETED, ABSENT, ERASED, CORRECTED, MISSED, KEPT_OUT, STILL_KEPT_OUT, DISGUISED = range(1, 10)


# From reading.
_UNPACKED = {"name": _TEXT, "content": pa.large_binary(), "start": _INT, "stop": _INT, "position": _INT}
UNPACKED = Exchange("unpacked", pa.schema(_UNPACKED).append(_SPLIT), "split")
"""The pieces of a large compressed file, as readers.Unpacked."""
RAW = Exchange("raw", schema.RAW.append(_SPLIT), "split")
NAMES = Exchange("names", schema.NAMES.append(_SPLIT), EVERY_SHARD)
MAIL = Exchange("mail", mail_threads.MESSAGES.append(_SPLIT), EVERY_SHARD)
MAIL_THREADS = Exchange("mail_threads", mail_threads.PLACED.append(_SPLIT), "split")
SPLITS = Exchange("splits", pa.schema({"split": _INT, "rows": _INT, "forums": pa.list_(_TEXT)}), DRIVER)
"""`forums` are the names that a split's rows give, with null for those that give none."""
EXAMPLES = Exchange("examples", schema.SET_ASIDE, DRIVER)
"""A split's first row that was set aside for each reason."""

# From taking each row's key.
_KEY = {"parent_id": _TEXT, "deleted": _FLAG, "erased": _FLAG, "may_open": _FLAG, "thread_size": _INT, "weight": _INT}
_KEY |= {"rank": _INT, "newly_erased": _FLAG, "withdrawn": _TEXT, "former_author_key": _INT}
KEYS = Exchange("keys", pa.schema(POST | VERSION | _KEY), "post_key")
_FORUM = {"forum": _TEXT, "fingerprint": _INT, "newest": _INT, "newest_post": _INT, "sample": pa.list_(_INT)}
FORUMS = Exchange("forums", pa.schema(_FORUM), DRIVER)
"""What one split says of a forum. Together they make its Dump."""
_DELETED_THREAD = dict.fromkeys(("forum", "thread_id", "withdrawn"), _TEXT)
DELETED_THREADS = Exchange("deleted_threads", pa.schema(_DELETED_THREAD), EVERY_SHARD)
ERASURES = Exchange("erasures", NEW_DIGESTS, DRIVER)

# For finding the thread of a post that names only its parent.
_LOOKUP = {"post_key": _INT, "sequence": _INT, "parent_id": _TEXT}
LOOKUPS = Exchange("lookups", pa.schema(_LOOKUP | {"forum": _TEXT, "parent_key": _INT}), "parent_key")
ANCESTORS = Exchange("ancestors", pa.schema(_LOOKUP | {"thread_id": _TEXT}), "post_key")

# From comparing with what is stored. `row` is the input row's own sequence number.
REFUSED = Exchange("refused", pa.schema({"row": _INT, "reason": _TEXT}), "row")
_ROUTE = {"row": _INT, "thread_id": _TEXT, "sequence": _INT, "correction": ACTS}
_ARRIVAL = {"thread_key": _INT, "forum": _TEXT, "created_at": TIME, "may_open": _FLAG, "thread_size": _INT}
ARRIVALS = Exchange("arrivals", pa.schema(_ROUTE | _ARRIVAL | {"weight": _INT}), "thread_key")
"""The posts that came. One without a `row` is unchanged."""
_EDIT = POST | {"thread_key": _INT, "kind": _INT, "correction": ACTS}
_EDIT |= {"rank": _INT, "created_at": TIME, "sequence": _INT, "may_open": _FLAG}
EDITS = Exchange("edits", pa.schema(_EDIT), "thread_key")
INDEX_ADDED = Exchange("index_added", POST_INDEX, SAME_SHARD)
INDEX_REMOVED = Exchange("index_removed", pa.schema({"index_row": _INT}), SAME_SHARD)

# For `dar erase`.
AUTHORS = Exchange("authors", pa.schema({"kind": _TEXT, "id": _TEXT}), DRIVER)
RENAMED = Exchange("renamed", THREAD_INDEX, "thread_key")
"""The new key and the part of each thread that takes a pseudonym."""

# From giving each thread its part.
_NEW_THREAD = {"forum": _TEXT, "created_at": TIME, "thread_key": _INT, "weight": _INT}
NEW_THREADS = Exchange("new_threads", pa.schema(_NEW_THREAD), SAME_SHARD)
THREAD_SAMPLE = Exchange("thread_sample", pa.schema(_NEW_THREAD), DRIVER)
"""A sample of the new threads, and for each forum that has any, a row with only its name."""
CHECKED_EDITS = Exchange("checked_edits", EDITS.schema, SAME_SHARD)
ABSENCES = Exchange("absences", pa.schema(POST | {"kind": _INT}), "post_key")
ROUTES = Exchange("routes", pa.schema(_ROUTE).append(_PART), "row")
PART_EDITS = Exchange("part_edits", EDITS.schema.append(_PART), "part")
POSTS = Exchange("posts", schema.STORED.append(_PART), "part")

# From merging.
THREADS = Exchange("threads", POSTS.schema, SAME_SHARD)
"""All posts of the threads to tag, by part and then in thread order."""
_CHANGED_PART = {"part": _INT, "thread_ids": pa.list_(_TEXT), "moved_post_ids": pa.list_(_TEXT)}
CHANGED_PARTS = Exchange("changed_parts", pa.schema(_CHANGED_PART), SAME_SHARD)
"""The threads whose published rows are out of date, and the posts that move to other threads."""
PART_SIZES = Exchange("part_sizes", pa.schema({"part": _INT, "posts": _INT, "weight": _INT}), DRIVER)
OUTDATED_HISTORY = Exchange("outdated_history", pa.schema({"author_key": _INT, "thread_key": _INT}), "author_key")


def edits_of(posts: pa.Table, kind: object) -> pa.Table:
    """EDITS for those of the posts that have a thread. `kind` is one for all, or one each."""
    thread_key = hashing.key(posts["forum"], posts["thread_id"])
    edits = EDITS.rows(posts, thread_key=thread_key, kind=np.full(len(posts), kind))
    return edits.table.filter(posts["thread_id"].is_valid())
