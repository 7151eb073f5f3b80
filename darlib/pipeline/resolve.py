"""Finds the thread of a post that knows only its parent, one parent further in each round."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib import hashing, schema
from darlib.columns import filled
from darlib.pipeline import messages
from darlib.pipeline.job import Job, Tally
from darlib.threads import latest_copies, post_names


def resolve(job: Job, round_: int, bucket: int) -> Tally:
    """Answers the asks about this bucket's posts, or passes them on to the parent's parent."""
    asks, tally = job.staging.receive(f"asks-{round_}", bucket, messages.ASKS), Tally()
    if not len(asks):
        return tally
    keys = job.staging.receive("keys", bucket, messages.KEYS)
    stored = job.stored_bucket("post_index", bucket, messages.POST_INDEX)
    wanted = post_names(asks, "parent_id")
    row = pa.array(latest_copies(keys)).take(pc.index_in(wanted, post_names(keys)))
    stored_thread = stored["thread_id"].take(pc.index_in(wanted, post_names(stored)))
    grandparent = keys["parent_id"].take(row)
    thread = pc.coalesce(keys["thread_id"].take(row), pc.if_else(grandparent.is_null(), stored_thread, None))

    found = filled(thread.is_valid(), False)
    answers = schema.conform({"sequence": asks["sequence"], "thread_id": thread}, messages.ANSWERS).filter(found)
    job.staging.send("answers", f"{round_}-{bucket}", answers, job.bucket_of(filled(asks["post_key"], 0)[found]))

    rest = asks.append_column("next", grandparent).filter(~found & filled(grandparent.is_valid(), False)).to_pylist()
    onward = pa.Table.from_pylist(
        [
            ask | {"parent_id": ask["next"], "path": [*(ask["path"] or ()), ask["parent_id"]]}
            for ask in rest
            if ask["next"] not in (ask["path"] or ())  # posts that reply to each other in a circle have no thread
        ],
        messages.ASKS,
    )
    if len(onward):
        targets: np.ndarray = hashing.key(onward["forum"], onward["parent_id"])
        job.staging.send(f"asks-{round_ + 1}", bucket, onward, job.bucket_of(targets))
    tally.count("asks", round_ + 1, len(onward))
    return tally
