from fractions import Fraction

import numpy as np
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from darlib.history import select
from tests import tiny
from tests.support import forum


def brute_force(threads, vectors, acts, top_k, cap):
    """The signed squares of the best cosines, but for the thread's own norm, as exact fractions."""
    posts, vectors = threads.posts.to_pylist(), vectors.astype(int)
    newest_first = sorted(
        range(len(posts)), key=lambda row: (-posts[row]["created_at"].timestamp(), posts[row]["post_id"])
    )
    for thread in range(len(threads)):
        own = np.flatnonzero(threads.thread == thread)
        query, authors = vectors[own].max(0), {posts[row]["author"] for row in own} - {None}
        for act in range(acts.shape[1]):
            pools = [
                [r for r in newest_first if posts[r]["author"] == author and acts[r, act]][:cap] for author in authors
            ]
            dots = {row: int(vectors[row] @ query) for pool in pools for row in pool if row not in own}
            scores = {row: Fraction(dot * abs(dot), int(vectors[row] @ vectors[row])) for row, dot in dots.items()}
            yield thread, act, sorted(scores, key=lambda row: (-scores[row], threads.post_key[row]))[:top_k]


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(1, 5), st.integers(1, 12), st.integers(1, 3))
def test_top_k_is_exact_and_never_the_threads_own_however_authors_are_sharded(seed, top_k, cap, shards):
    random = np.random.default_rng(seed)
    rows = [row | {"author": None} if random.random() < 0.1 else row for row in forum(15, 5, seed=seed)]
    threads, info = tiny.threads_of(rows), tiny.model(history={"top_k": top_k, "pool": cap}).info
    vectors = random.integers(-127, 128, (12, 50), np.int8)[random.integers(0, 12, len(rows))]  # with ties
    acts = random.random((len(rows), len(info.acts))) < 0.4
    pool, asked = select.entries(threads, vectors, np.zeros((len(rows), 4)), acts), select.queries(threads, vectors)
    matches = [
        select.top_k_by_author(*(t.filter(t["author_key"].to_numpy() % shards == shard) for t in (pool, asked)), info)[
            0
        ]
        for shard in range(shards)
    ]
    keys = select.Selection.of(threads, select.top_k_by_thread(pa.concat_tables(matches), info), info).post_key_TSK
    assert keys.any()
    for thread, act, best in brute_force(threads, vectors, acts, top_k, cap):
        assert keys[thread, act].tolist() == [*threads.post_key[best], *[0] * (top_k - len(best))]
        assert not np.isin(keys[thread, act], threads.post_key[threads.thread == thread]).any()
