"""A table stored as separately compressed blocks, so that changing a few rows unpacks and packs only a few blocks."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib.columns import among, filled, run_offsets, whole
from darlib.schema import columns_of
from darlib.storage import tables

_SCHEMA = pa.schema({"keys": pa.list_(pa.int64()), "rows": pa.int64(), "weight": pa.int64(), "data": pa.large_binary()})
_ROWS_A_BLOCK = 400


def _packed(rows: pa.Table) -> bytes:
    """Without the columns that are null. The rows are copied, as a slice would be padded with its neighbour's bytes."""
    rows = rows.select([name for name, column in columns_of(rows).items() if column.null_count < len(rows)])
    return tables.to_stream(rows.take(np.arange(len(rows))), is_compressed=True)


@dataclass(frozen=True)
class Blocks:
    """Each row has a key and a weight. The rows of a key are in one block."""

    table: pa.Table

    @classmethod
    def empty(cls) -> Blocks:
        return cls(_SCHEMA.empty_table())

    @classmethod
    def read(cls, uri: str) -> Blocks:
        return cls(tables.read_arrow(uri))

    def total(self, column: str) -> int:
        """Of rows or weight."""
        return int(filled(self.table[column], 0).sum())

    def split(self, keys: np.ndarray) -> tuple[Blocks, Blocks]:
        """The blocks that hold any of `keys`, with the last if it is still small; and the others."""
        lists, chosen = whole(self.table["keys"]), np.zeros(len(self.table), bool)
        chosen[pc.list_parent_indices(lists).to_numpy()[among(lists.flatten(), pa.array(keys, pa.int64()))]] = True
        chosen[-1:] |= filled(self.table["rows"], 0)[-1:] < _ROWS_A_BLOCK // 2
        return Blocks(self.table.filter(chosen)), Blocks(self.table.filter(~chosen))

    def unpack(self, schema: pa.Schema) -> pa.Table:
        blocks = [tables.from_stream(data.as_buffer()) for data in self.table["data"]]
        # The columns that a block lacks are null. So are those that its format did not have yet.
        return pa.concat_tables([schema.empty_table(), *blocks], promote_options="default").combine_chunks()

    def including(self, rows: pa.Table, keys: np.ndarray, weights: np.ndarray) -> Blocks:
        """These blocks, and new ones for `rows`, in which the rows of each key must be together."""
        starts = run_offsets(keys)[:-1]
        edges = [*starts[run_offsets(starts // _ROWS_A_BLOCK)[:-1]], len(rows)]
        added = [
            {"keys": np.unique(keys[a:b]), "rows": b - a, "weight": weights[a:b].sum(), "data": _packed(rows[a:b])}
            for a, b in pairwise(edges)
        ]
        return Blocks(pa.concat_tables([self.table, pa.Table.from_pylist(added, _SCHEMA)]))
