"""Stable 64-bit hashes of whole columns: FNV-1a with a MurmurHash3 finish. Stored outputs depend on their values."""

import numba
import numpy as np
import pyarrow as pa

from darlib.columns import Column, filled, to_bytes
from darlib.compiled import compiled

START = np.uint64(0xCBF29CE484222325)
_NULL = -(1 << 63)
_LONG = 200


@numba.njit(inline="always")
def step(state: np.uint64, byte: int) -> np.uint64:
    return (state ^ np.uint64(byte)) * np.uint64(0x100000001B3)


@numba.njit(inline="always")
def finish(state: np.uint64) -> np.uint64:
    shift = np.uint64(33)
    state = (state ^ (state >> shift)) * np.uint64(0xFF51AFD7ED558CCD)
    state = (state ^ (state >> shift)) * np.uint64(0xC4CEB9FE1A85EC53)
    return state ^ (state >> shift)


@compiled
def _absorb_heads(
    states: np.ndarray, data: np.ndarray, starts: np.ndarray, lengths: np.ndarray, rows: np.ndarray
) -> None:
    """Each step waits for the one before, so four rows at once are far faster. `rows` come shortest first."""
    for group in range(0, len(rows) - 3, 4):
        four, size = rows[group : group + 4], lengths[rows[group]]
        a, b, c, d = states[four]
        text_a, text_b = data[starts[four[0]] :], data[starts[four[1]] :]
        text_c, text_d = data[starts[four[2]] :], data[starts[four[3]] :]
        for at in range(size):
            a, b, c, d = step(a, text_a[at]), step(b, text_b[at]), step(c, text_c[at]), step(d, text_d[at])
        states[four[0]], states[four[1]], states[four[2]], states[four[3]] = a, b, c, d
        for row in four:
            starts[row] += size


def absorb(states: np.ndarray, data: np.ndarray, offsets: np.ndarray) -> None:
    starts = offsets[:-1]
    if offsets[-1] - offsets[0] > _LONG * len(states):
        starts, lengths = starts.copy(), np.diff(offsets)
        _absorb_heads(states, data, starts, lengths, np.argsort(lengths))
    _absorb_rest(states, data, starts, offsets[1:])


@compiled
def _absorb_rest(states: np.ndarray, data: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> None:
    for row in range(len(states)):
        state = states[row]
        for byte in data[starts[row] : ends[row]]:
            state = step(state, byte)
        states[row] = finish(state)


def key(*columns: Column) -> np.ndarray:
    """One int64 a row, from strings, integers, booleans or times. A null string hashes as an empty one."""
    states = np.full(len(columns[0]), START)
    for column in columns:
        if pa.types.is_string(column.type):
            absorb(states, *to_bytes(column))
        else:
            data = filled(column.cast(pa.int64()), _NULL).astype("<i8").tobytes()
            absorb(states, np.frombuffer(data, np.uint8), np.arange(len(states) + 1) * 8)
    return states.view(np.int64)
