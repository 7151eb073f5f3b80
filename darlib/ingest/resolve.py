"""Finds the thread of a post that knows only its parent.

In each round a post asks its furthest known ancestor, and learns either the thread or that ancestor's furthest known
ancestor. The distance doubles, so a chain of a thousand replies takes ten rounds.
"""

import pyarrow as pa
import pyarrow.compute as pc

from darlib import exchanges as messages
from darlib import hashing, schema
from darlib.columns import Column, filled, whole
from darlib.output.index import PostIndex
from darlib.output.run import Job, Tally
from darlib.threads import latest_copies, post_names


def ask(job: Job, round_: int, sender: int, posts: pa.Table, tally: Tally) -> None:
    """Sends those of `posts` that have a parent but no thread to the parent's bucket."""
    lost = posts.filter(pc.and_(posts["thread_id"].is_null(), posts["parent_id"].is_valid()))
    asks = schema.conform(schema.columns_of(lost), messages.ASKS)
    job.staging.send(f"asks-{round_}", sender, asks, job.bucket_of(hashing.key(asks["forum"], asks["parent_id"])))
    tally.count("asks", round_, len(asks))


def answers(job: Job, rounds: int, bucket: int, sequences: Column) -> pa.Table:
    """What each of these rows of the bucket learned last, within so many rounds; nulls if it never asked."""
    newest_first = [job.staging.receive(f"answers-{past}", bucket, messages.ANSWERS) for past in range(rounds)][::-1]
    found = pa.concat_tables([*newest_first, messages.ANSWERS.empty_table()])
    return found.take(pc.index_in(sequences, whole(found["sequence"])))


def resolve(job: Job, round_: int, bucket: int) -> Tally:
    """Answers the asks about this bucket's posts."""
    asks, tally = job.staging.receive(f"asks-{round_}", bucket, messages.ASKS), Tally()
    if not len(asks):
        return tally
    keys, index = job.staging.receive("keys", bucket, messages.KEYS), PostIndex(job, bucket)
    asked = keys.take(pa.array(latest_copies(keys)).take(pc.index_in(post_names(asks, "parent_id"), post_names(keys))))
    learned = answers(job, round_, bucket, asked["sequence"])
    ancestor = learned["parent_id"] if round_ else asked["parent_id"]
    stored_thread = index.stored["thread_id"].take(index.find(asks, "parent_id"))
    thread = pc.coalesce(asked["thread_id"], learned["thread_id"], pc.if_else(ancestor.is_null(), stored_thread, None))

    columns = schema.columns_of(asks) | {"thread_id": thread, "parent_id": ancestor}
    askers = job.bucket_of(filled(asks["post_key"], 0))
    job.staging.send(f"answers-{round_}", bucket, schema.conform(columns, messages.ANSWERS), askers)
    ask(job, round_ + 1, bucket, pa.table(columns), tally)
    return tally
