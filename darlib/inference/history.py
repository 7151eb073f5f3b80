"""The history stages: pool GloVe vectors by part, keep the store and nominate by author, and merge by part."""

from functools import lru_cache

import pyarrow as pa

from darlib.columns import among, filled, pack
from darlib.history import select
from darlib.history.glove import Glove
from darlib.ingest.merge import RETIRED
from darlib.models.settings import read_files, read_info
from darlib.output.run import Job, Tally
from darlib.threads import Threads


@lru_cache(1)
def _glove(uri: str, model_id: str) -> Glove:
    return Glove.from_files(read_files(uri))


def pool(job: Job, part: int) -> Tally:
    """Keeps each post's vector, and sends each thread's to its participants' buckets."""
    tally, threads = Tally(), Threads(job.staging.kept("threads", part))
    pooled = _glove(job.model, job.model_id).pool(threads.model_text)
    tally.count("words", "all", pooled.words)
    tally.count("words", "unknown", pooled.unknown_words)
    if job.history:
        job.staging.keep("vectors", part, pa.table({"vector": pack(pooled.vectors)}))
        queries = select.queries(threads, pooled.vectors, part)
        job.staging.send("queries", part, queries, job.bucket_of(filled(queries["author_key"], 0)))
    return tally


def nominate(job: Job, bucket: int) -> Tally:
    """Brings the bucket's store up to date, and sends each part its threads' nominees with their states."""
    tally, staging = Tally(), job.staging
    retired, entries = staging.receive("retired", bucket, RETIRED), staging.receive("entries", bucket, select.ENTRIES)
    queries = staging.receive("queries", bucket, select.QUERIES)
    rewrites = job.rewrites_bucket(changed=bool(len(retired) or len(entries) or job.settings.rebuild))
    if not rewrites and not len(queries):
        return tally
    store = entries
    if not job.settings.rebuild:
        stored = job.stored_bucket("history", bucket, select.ENTRIES)
        store = pa.concat_tables([stored.filter(~among(stored["thread_key"], retired["thread_key"])), entries])
    if rewrites:
        job.stage_bucket("history", bucket, store)
    nominated = select.nominate(store, queries, read_info(job.model))
    for name, table in zip(("nominees", "states"), nominated, strict=True):
        staging.send(name, bucket, table, filled(table["part"], 0))
        tally.count("history_bytes", name, table.nbytes)
    return tally


def gather(job: Job, part: int) -> Tally:
    """Merges the participants' nominees into each thread's top-K, and keeps only the states that made it."""
    threads, staging = Threads(job.staging.kept("threads", part)), job.staging
    selection = select.merge(threads, staging.receive("nominees", part, select.NOMINEES), read_info(job.model))
    states = staging.receive("states", part, select.STATES)
    staging.keep("selection", part, selection.to_table())
    selected = among(states["post_key"], pa.array(selection.post_key_TSK.ravel()))
    staging.keep("selected_states", part, states.filter(selected))
    return Tally()
