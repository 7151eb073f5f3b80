"""What a stage gives back: rows for later stages, files to publish, and counts."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import pyarrow as pa

from darlib import schema
from darlib.columns import Column

SAME_SHARD, EVERY_SHARD, DRIVER = "the same shard", "every shard", "the driver"
Wave = Literal["interim", "final", "catalog", "run"]
"""Files are published in this order. Interim ones lack the posts that move, so that no post is ever in two files."""


class Exchange(NamedTuple):
    """A table that some stages write and later ones read. The engine moves each row to the shard that it is for."""

    name: str
    schema: pa.Schema
    by: str
    """The column that decides a row's shard, or SAME_SHARD, EVERY_SHARD or DRIVER."""

    def rows(self, table: pa.Table | None = None, **columns: Any) -> Rows:
        """This exchange's columns, from `columns` or else from `table`. One that neither has is null."""
        return Rows(self, schema.conform(({} if table is None else schema.columns_of(table)) | columns, self.schema))


class Rows(NamedTuple):
    exchange: Exchange
    table: pa.Table


class OutputFile(NamedTuple):
    path: str
    """Under the output."""
    content: bytes | pa.Buffer
    wave: Wave = "final"


class Count(NamedTuple):
    section: str
    amounts: Mapping[str, Any]


def count_values(section: str, values: Column) -> Count:
    return Count(section, {row["values"]: row["counts"] for row in values.value_counts().to_pylist()})


type Output = Rows | OutputFile | Count
type Counts = defaultdict[str, Counter[str]]
"""By section and name."""
