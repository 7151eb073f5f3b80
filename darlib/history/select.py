"""Equation 13: the exact cosine top-K of each thread and act, among its participants' posts elsewhere.

`top_k_by_author` runs where an author's posts are, and `top_k_by_thread` where the thread is. So only the best
matches travel, never all of an author's posts.
"""

from functools import partial
from typing import NamedTuple

import numba
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib import schema
from darlib.columns import Ragged, among, filled, from_bytes, offsets_of, pack, run_offsets, to_bytes, unpack, whole
from darlib.compiled import compiled
from darlib.hashing import finish
from darlib.history.glove import NOTHING
from darlib.models.settings import ModelInfo
from darlib.threads import Threads

_KEY = pa.int64()
ENTRIES = pa.schema(
    {
        "author_key": _KEY,
        "thread_key": _KEY,
        "post_key": _KEY,
        "post_id": pa.string(),
        "created_at": schema.TIME,
        "acts": pa.binary(),  # a bit an act
        "vector": pa.binary(),  # int8, max-pooled GloVe
        "state": pa.binary(),  # int8, the first pass's h
    }
)
QUERIES = pa.schema({"author_key": _KEY, "thread_key": _KEY, "part": _KEY, "vector": pa.binary()})
MATCHES = pa.schema({"part": _KEY, "thread_key": _KEY, "matches": pa.binary()})
STATES = pa.schema({"part": _KEY, "post_key": _KEY, "state": pa.binary()})
CHOSEN = pa.schema({"thread_key": _KEY, "post_keys": pa.binary()})
_MATCH = np.dtype([("post_key", "<i8"), ("score", "<f4"), ("act", "<i4")])
STATE_SCALE = 127


class Selection(NamedTuple):
    """For T threads and S acts, K history posts, best first; the key 0 is none."""

    post_key_TSK: np.ndarray

    def distinct_posts(self) -> np.ndarray:
        keys = np.sort(self.post_key_TSK.reshape(len(self.post_key_TSK), -1), 1)
        return (np.diff(keys, axis=1, prepend=0) != 0).sum(1, where=keys != 0, dtype=np.int32)

    @classmethod
    def of(cls, threads: Threads, chosen: pa.Table, info: ModelInfo) -> Selection:
        """`chosen` has rows of CHOSEN. A thread that has none there gets no history."""
        shape = len(info.acts), info.settings.history.top_k
        keys = np.pad(unpack(chosen["post_keys"], np.int64, shape[0] * shape[1]), ((0, 1), (0, 0)))
        rows = pc.index_in(pa.array(threads.thread_key[threads.firsts]), whole(chosen["thread_key"]))
        return cls(keys[filled(rows, -1)].reshape(-1, *shape))


def quantised(states: np.ndarray) -> np.ndarray:
    return np.round(states * STATE_SCALE).astype(np.int8)


def entries(threads: Threads, vectors: np.ndarray, states: np.ndarray, acts: np.ndarray) -> pa.Table:
    """The posts that can be history: those by a person, with words and, in the boolean matrix `acts`, an act."""
    rows = np.flatnonzero(
        threads.has_author & ~threads.is_bot & threads.has_text & acts.any(1) & (vectors[:, 0] != NOTHING)
    )
    columns = {
        "author_key": threads.speaker[rows],
        "thread_key": threads.thread_key[rows],
        "post_key": threads.post_key[rows],
        "post_id": threads.posts["post_id"].take(rows),
        "created_at": threads.posts["created_at"].take(rows),
        "acts": pack(np.packbits(acts[rows], 1, bitorder="little")),
        "vector": pack(vectors[rows]),
        "state": pack(quantised(states[rows])),
    }
    return schema.conform(columns, ENTRIES)


def queries(threads: Threads, vectors: np.ndarray, part: int = 0) -> pa.Table:
    """One for each participant of each thread, with the thread's vector."""
    rows = np.flatnonzero(threads.has_author & threads.is_debut)
    columns = {
        "author_key": threads.speaker[rows],
        "thread_key": threads.thread_key[rows],
        "part": np.full(len(rows), part),
        "vector": pack(np.maximum.reduceat(vectors, threads.firsts)[threads.thread[rows]]),
    }
    return schema.conform(columns, QUERIES)


def top_k_by_author(pool: pa.Table, asked: pa.Table, info: ModelInfo) -> tuple[pa.Table, pa.Table]:
    """Finds each query's K best entries of each act by its author. Returns them, and their states, once a part."""
    wanted = np.flatnonzero(among(pool["author_key"], asked["author_key"]))
    if not len(wanted):
        return MATCHES.empty_table(), STATES.empty_table()
    newest_first = [("author_key", "ascending"), ("created_at", "descending"), ("post_id", "ascending")]
    wanted = wanted[pc.sort_indices(pool.select([name for name, _ in newest_first]).take(wanted), newest_first)]
    states, pool, asked = pool["state"], pool.drop_columns("state").take(wanted), asked.sort_by("author_key")
    settings, acts, width = info.settings.history, len(info.acts), len(pool["vector"][0].as_py())
    authors, askers, post_keys = (filled(c, 0) for c in (pool["author_key"], asked["author_key"], pool["post_key"]))
    offsets = run_offsets(authors)
    counts, rows, matches = _best_matches(
        offsets,
        np.searchsorted(askers, authors[offsets[:-1]], "left"),
        np.searchsorted(askers, authors[offsets[:-1]], "right"),
        np.unpackbits(unpack(pool["acts"], np.uint8, -(-acts // 8)), 1, acts, "little"),
        (unpack(pool["vector"], np.int8, width), filled(pool["thread_key"], 0), post_keys),
        (unpack(asked["vector"], np.int8, width), filled(asked["thread_key"], 0)),
        settings.pool,
        settings.top_k,
        settings.selection,
    )
    packed = from_bytes(Ragged(matches.view(np.uint8), offsets_of(counts) * _MATCH.itemsize), pa.binary())
    pairs = np.sort(np.repeat(filled(asked["part"], 0), counts) * len(pool) + rows)
    parts, rows = np.divmod(pairs[run_offsets(pairs)[:-1]], len(pool))
    return (
        schema.conform(schema.columns_of(asked) | {"matches": packed}, MATCHES).filter(counts > 0),
        schema.conform({"part": parts, "post_key": post_keys[rows], "state": states.take(wanted[rows])}, STATES),
    )


def top_k_by_thread(matched: pa.Table, info: ModelInfo) -> pa.Table:
    """For each thread and act, the K best of all its participants' matches. Equal scores go to the lower post key."""
    threads, thread = np.unique(filled(matched["thread_key"], 0), return_inverse=True)
    data, offsets = to_bytes(matched["matches"])
    matches = data[offsets[0] : offsets[-1]].view(_MATCH)
    shape = (len(threads), len(info.acts), info.settings.history.top_k)
    scores, keys = np.full(shape, -np.inf, np.float32), np.zeros(shape, np.int64)
    _merge(np.repeat(thread, np.diff(offsets) // _MATCH.itemsize), matches, scores, keys)
    return pa.table([threads, pack(keys.reshape(len(threads), shape[1] * shape[2]))], schema=CHOSEN)


@numba.njit(inline="always")
def _place(scores: np.ndarray, keys: np.ndarray, score: float, key: int) -> int:
    """Inserts into a sorted top-K. Returns the place, which is K if it does not get in."""
    at = len(scores)
    while at and (score > scores[at - 1] or (score == scores[at - 1] and key < keys[at - 1])):
        at -= 1
        if at + 1 < len(scores):
            scores[at + 1], keys[at + 1] = scores[at], keys[at]
    if at < len(scores):
        scores[at], keys[at] = score, key
    return at


@compiled
def _merge(thread: np.ndarray, matches: np.ndarray, scores: np.ndarray, keys: np.ndarray) -> None:
    for i in range(len(matches)):
        match = matches[i]
        _place(scores[thread[i], match.act], keys[thread[i], match.act], match.score, match.post_key)


@numba.njit(inline="always")
def _dot(a: np.ndarray, b: np.ndarray) -> np.float32:
    total = np.float32(0)  # exact: sums of int8 products stay below 2 ** 24
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@partial(compiled, fastmath={"reassoc"})
def _dots(matrix: np.ndarray, vector: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(out)):
        out[row] = _dot(matrix[row], vector)


@compiled
def _best_matches(
    offsets: np.ndarray,
    first_query: np.ndarray,
    end_query: np.ndarray,
    acts: np.ndarray,
    pool: tuple[np.ndarray, np.ndarray, np.ndarray],
    asked: tuple[np.ndarray, np.ndarray],
    cap: int,
    top_k: int,
    by_cosine: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    (vectors, threads, posts), (query_vectors, query_threads) = pool, asked
    counts, size = np.zeros(len(query_threads), np.int64), 0
    rows = np.empty(len(counts) * acts.shape[1] * top_k, np.int32)  # only the pages that get used take memory
    matches = np.empty(len(rows), _MATCH)
    members = np.empty((acts.shape[1], min(cap, len(posts))), np.int64)
    width = (vectors.shape[1] + 31) // 32 * 32
    candidates, query = np.zeros((min(members.size, len(posts)), width), np.float32), np.zeros(width, np.float32)
    row_of, norms, dots = (
        np.empty(len(candidates), np.int64),
        np.empty(len(candidates), np.float32),
        np.empty(len(candidates), np.float32),
    )
    best, best_keys, best_rows = np.empty(top_k, np.float32), np.zeros(top_k, np.int64), np.zeros(top_k + 1, np.int64)

    for author in range(len(offsets) - 1):
        sizes, pooled = np.zeros(len(members), np.int64), 0
        for row in range(offsets[author], offsets[author + 1]):  # newest first
            wanted = False
            for act in range(len(members)):
                if acts[row, act] and sizes[act] < cap:
                    members[act, sizes[act]], wanted = pooled, True
                    sizes[act] += 1
            if wanted:
                for i in range(vectors.shape[1]):
                    candidates[pooled, i] = vectors[row, i]
                _dots(candidates[pooled:], candidates[pooled], dots[:1])
                row_of[pooled], norms[pooled] = row, np.sqrt(max(dots[0], 1))
                pooled += 1

        for q in range(first_query[author], end_query[author]):
            for i in range(vectors.shape[1]):
                query[i] = query_vectors[q, i]
            _dots(query.reshape(1, -1), query, dots[:1])
            norm = np.float32(np.sqrt(max(dots[0], 1)))
            _dots(candidates, query, dots[:pooled])
            for act in range(len(members)):
                best[:], found = -np.inf, 0
                for member in members[act, : sizes[act]]:
                    row, score = row_of[member], dots[member] / (norms[member] * norm)
                    if not by_cosine:
                        score = np.float32(finish(np.uint64(posts[row] ^ query_threads[q])) >> np.uint64(40))
                    if score >= best[-1] and threads[row] != query_threads[q]:
                        at = _place(best, best_keys, score, posts[row])
                        for later in range(top_k - 1, at, -1):
                            best_rows[later] = best_rows[later - 1]
                        best_rows[at], found = row, min(found + 1, top_k)
                for k in range(found):
                    match = matches[size + k]
                    match.post_key, match.score, match.act = best_keys[k], best[k], act
                    rows[size + k] = best_rows[k]
                counts[q] += found
                size += found
    return counts, rows[:size], matches[:size]
