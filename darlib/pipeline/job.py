"""What every task of a run is told, and what it reports back."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from darlib import layout, storage
from darlib.columns import filled
from darlib.config import TagSettings
from darlib.pipeline.staging import Staging
from darlib.storage import tables


class Tally(msgspec.Struct):
    """A task's small report. Tallies merge in any order: by section and name, counts add and lists join."""

    counts: dict[str, dict[str, int]] = {}
    lists: dict[str, dict[str, list[Any]]] = {}

    def count(self, section: str, name: object, amount: Any = 1) -> None:
        if amount:
            counts = self.counts.setdefault(section, {})
            counts[str(name)] = counts.get(str(name), 0) + int(amount)

    def count_values(self, section: str, values: pa.Array | pa.ChunkedArray) -> None:
        for row in values.value_counts().to_pylist():
            self.count(section, row["values"], row["counts"])

    def note(self, section: str, name: object, items: Iterable[Any]) -> None:
        self.lists.setdefault(section, {}).setdefault(str(name), []).extend(items)

    def counted(self, section: str) -> dict[str, int]:
        return self.counts.get(section, {})

    def total(self, section: str) -> int:
        return sum(self.counted(section).values())

    def noted(self, section: str) -> dict[str, list[Any]]:
        return self.lists.get(section, {})

    def merge(self, other: "Tally") -> None:
        for section, counts in other.counts.items():
            for name, amount in counts.items():
                self.count(section, name, amount)
        for section, lists in other.lists.items():
            for name, items in lists.items():
                self.note(section, name, items)


@dataclass(frozen=True)
class Job:
    out: str
    run_id: str
    settings: TagSettings
    catalog: layout.Catalog
    """As it was before this run."""
    model: str
    model_id: str
    history: bool
    buckets: int = 1
    """How many there are after this run."""

    @property
    def staging(self) -> Staging:
        return Staging(f"{self.out}/{layout.STAGING}")

    def staged(self, path: str, wave: str = "final") -> str:
        """Where to write a file that publishing will move to `path` under the output."""
        return f"{self.staging.uri}/{wave}/{path}"

    def bucket_of(self, keys: np.ndarray | pa.ChunkedArray) -> np.ndarray:
        return np.asarray(keys) & (self.buckets - 1)

    @property
    def rebuckets(self) -> bool:
        return self.buckets != self.catalog.buckets

    def stored_bucket(self, store: str, bucket: int, schema: pa.Schema) -> pa.Table:
        """A store's first column is its key. When the buckets double, each takes its share of an old one."""
        if not self.catalog.generation:
            return schema.empty_table()
        table = tables.read_arrow(f"{self.out}/{layout.bucket_file(store, bucket % self.catalog.buckets)}")
        return table.filter(self.bucket_of(filled(table[0], 0)) == bucket) if self.rebuckets else table

    def stage_bucket(self, store: str, bucket: int, table: pa.Table, changed: bool) -> None:
        if changed or self.rebuckets or not self.catalog.generation:
            tables.write_arrow(self.staged(layout.bucket_file(store, bucket)), table.schema, [table], durable=True)

    def stored_part(self, table: str, forum: str, part: int) -> pa.Table | None:
        uri = f"{self.out}/{layout.part_file(table, forum, part)}"
        return tables.read_parquet(uri) if part in self.catalog.parts and storage.exists(uri) else None

    def is_published(self, forum: str, part: int) -> bool:
        return all(
            storage.exists(f"{self.out}/{layout.part_file(table, forum, part)}") for table in ("posts", "threads")
        )
