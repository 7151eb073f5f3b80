"""Arrow columns as NumPy arrays and back, without copies where the layout allows."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

type Column = pa.Array | pa.ChunkedArray


class Ragged(NamedTuple):
    """Rows of different lengths: row i is values[offsets[i]:offsets[i + 1]]."""

    values: np.ndarray
    offsets: np.ndarray

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def take(self, rows: np.ndarray) -> Ragged:
        lengths = self.offsets[rows + 1] - self.offsets[rows]
        return Ragged(self.values[ranges(self.offsets[rows], lengths)], offsets_of(lengths))

    def heads(self, size: int) -> Ragged:
        """Each row's first `size` values."""
        lengths = np.minimum(self.lengths, size)
        return Ragged(self.values[ranges(self.offsets[:-1], lengths)], offsets_of(lengths))

    @classmethod
    def stacked(cls, parts: list[Ragged]) -> Ragged:
        values = np.concatenate([part.values[part.offsets[0] : part.offsets[-1]] for part in parts])
        return cls(values, offsets_of(np.concatenate([part.lengths for part in parts])))


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Every arange(start, start + length), end to end."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


def run_offsets(keys: np.ndarray) -> np.ndarray:
    """Offsets of the runs of equal keys."""
    return np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1], [True]])[: len(keys) + 1])


def grouped(table: pa.Table, keys: np.ndarray) -> dict[int, pa.Table]:
    """Each key's rows, in the order that they have in the table."""
    if (keys[1:] < keys[:-1]).any():
        order = np.argsort(keys, kind="stable")
        table, keys = table.take(order), keys[order]
    return {int(keys[start]): table[start:end] for start, end in pairwise(run_offsets(keys))}


def whole(column: Column) -> pa.Array:
    if isinstance(column, pa.ChunkedArray):
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column


def filled(column: Column, default: int | bool) -> np.ndarray:
    """Booleans, integers or times (as microseconds), with `default` for null."""
    array = whole(column)
    if pa.types.is_timestamp(array.type):
        array = array.cast(pa.int64())
    return array.fill_null(default).to_numpy(zero_copy_only=False)


def among(column: Column, *values: Column) -> np.ndarray:
    return filled(pc.is_in(column, pa.concat_arrays([whole(value) for value in values])), False)


def to_bytes(column: Column) -> Ragged:
    """The bytes of a string or binary column; null is empty."""
    array = whole(column)
    if array.null_count:
        array = array.fill_null("")
    array = array.cast(pa.large_binary())  # which may drop a slice's offset
    _, offsets, data = array.buffers()
    if not len(array):
        return Ragged(np.frombuffer(b"", np.uint8), np.zeros(1, np.int64))
    values = np.frombuffer(memoryview(data).toreadonly(), np.uint8)
    return Ragged(values, np.frombuffer(offsets, np.int64)[array.offset : array.offset + len(array) + 1].copy())


def from_bytes(rows: Ragged, kind: pa.DataType) -> pa.Array:
    large = pa.large_string() if kind == pa.string() else pa.large_binary()
    buffers = [None, pa.py_buffer(rows.offsets), pa.py_buffer(rows.values)]
    return pa.Array.from_buffers(large, len(rows.offsets) - 1, buffers).cast(kind)


def pack(matrix: np.ndarray) -> pa.Array:
    """One binary value a row, which Spark moves much faster than a list of numbers."""
    data = np.ascontiguousarray(matrix).reshape(-1).view(np.uint8)
    return from_bytes(Ragged(data, np.arange(len(matrix) + 1) * matrix.shape[1] * matrix.itemsize), pa.binary())


def unpack(column: Column, dtype: type, width: int) -> np.ndarray:
    data, offsets = to_bytes(column)
    return data[offsets[0] : offsets[-1]].view(dtype).reshape(len(column), width)


def apply_where(array: pa.Array, mask: pa.Array, change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Runs a costly `change` on the rows that need it."""
    mask = mask.fill_null(False)
    return pc.replace_with_mask(array, mask, change(array.filter(mask))) if mask.true_count else array


def each(change: Callable[[str], str], text: pa.Array) -> pa.Array:
    return pa.array(map(change, text.to_pylist()), pa.string(), size=len(text))


def where_found(text: pa.Array, pattern: str, change: Callable[[str], str]) -> pa.Array:
    """Changes the rows that hold the pattern. Arrow finds them many times faster than Python's `re` would."""
    return apply_where(text, pc.match_substring_regex(text, pattern), partial(each, change))
