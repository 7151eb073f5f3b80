"""The history stages: pool GloVe vectors, and select each thread's top-K, first by author and then by thread."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import pyarrow as pa

from darlib.columns import among, pack, unpack
from darlib.exchange import Count, Output
from darlib.history import select
from darlib.history.glove import Glove
from darlib.inference.exchanges import CHOSEN, CHOSEN_STATES, MATCHED_STATES, MATCHES, QUERIES, VECTORS
from darlib.models.settings import read_files
from darlib.output.run import Run, bucket_file
from darlib.threads import Threads


@lru_cache(1)
def _glove(uri: str, model_id: str) -> Glove:
    return Glove.from_files(read_files(uri))


def pool(run: Run, shard: int, posts: pa.Table) -> Iterator[Output]:
    """Max-pools each post's GloVe vectors, and sends each thread's vector to its participants."""
    if not len(threads := Threads(posts)):
        return
    pooled = _glove(run.model.uri, run.model.id).pool(threads.model_text)
    yield Count("words", {"all": pooled.words, "unknown": pooled.unknown_words})
    if run.history:
        yield VECTORS.rows(vector=pack(pooled.vectors))
        yield QUERIES.rows(select.queries(threads, pooled.vectors, shard))


def top_k_by_author(
    run: Run, bucket: int, outdated: pa.Table, entries: pa.Table, queries: pa.Table
) -> Iterator[Output]:
    """Updates the history store, and finds each author's K posts of each act that are most like each thread."""
    is_changed = len(outdated) or len(entries) or run.settings.rebuild or run.writes_every_bucket
    if not is_changed and not len(queries):
        return
    if not run.settings.rebuild:
        stored = run.stored_bucket("history", bucket, select.ENTRIES)
        entries = pa.concat_tables([stored.filter(~among(stored["thread_key"], outdated["thread_key"])), entries])
    if is_changed:
        yield bucket_file("history", bucket, entries)
    matches, states = select.top_k_by_author(entries, queries, run.model.info)
    yield from (MATCHES.rows(matches), MATCHED_STATES.rows(states))


def top_k_by_thread(run: Run, shard: int, matches: pa.Table, states: pa.Table) -> Iterator[Output]:
    """Takes each thread's top-K from its participants' matches, with the states of those posts."""
    chosen = select.top_k_by_thread(matches, run.model.info)
    keys = unpack(chosen["post_keys"], np.int64, len(run.model.info.acts) * run.model.info.settings.history.top_k)
    yield CHOSEN.rows(chosen)
    yield CHOSEN_STATES.rows(states.filter(among(states["post_key"], pa.array(keys.ravel()))))
