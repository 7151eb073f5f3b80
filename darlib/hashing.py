"""Stable 64-bit hashes of whole columns: FNV-1a with a MurmurHash3 finish. Stored outputs depend on their values."""

import numba
import numpy as np
import pyarrow as pa

from darlib.columns import Column, filled, to_bytes
from darlib.compiled import compiled

START = np.uint64(0xCBF29CE484222325)
_NULL = -(1 << 63)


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
def absorb(states: np.ndarray, data: np.ndarray, offsets: np.ndarray) -> None:
    for row in range(len(states)):
        state = states[row]
        for byte in data[offsets[row] : offsets[row + 1]]:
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
