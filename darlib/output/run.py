"""What every task of a run is told, and what it reports back."""

from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from darlib import schema, storage
from darlib.columns import Column, filled
from darlib.config import TagSettings
from darlib.errors import DarError
from darlib.output import layout
from darlib.pipeline.staging import Staging
from darlib.storage import tables
from darlib.storage.blocks import Blocks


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

    def merge(self, other: Tally) -> None:
        for section, counts in other.counts.items():
            for name, amount in counts.items():
                self.count(section, name, amount)
        for section, lists in other.lists.items():
            for name, items in lists.items():
                self.note(section, name, items)


@contextmanager
def _intact(uri: str, remedy: str = "Restore the output from a backup, or tag into a new one") -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowInvalid) as error:
        raise DarError(f"{uri} is missing or damaged: {error}. {remedy}") from error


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
    keeps_named_forums: bool = False
    """The input names several forums, so the setting `forum` is only for its rows that name none."""
    name_files: tuple[str, ...] = ()
    """The staged tables of authors' names."""
    profiles: dict[str, layout.Profile] = field(default_factory=dict)
    """Of the forums whose profile this run changes. All their threads are tagged again."""

    @property
    def migrates(self) -> bool:
        return self.catalog.format < schema.OUTPUT_FORMAT

    def profile(self, forum: str) -> layout.Profile:
        return self.profiles.get(forum) or self.catalog.forums.get(forum, layout.Forum()).profile

    def forums(self, named: Column) -> Column:
        """Each row's forum, given what the input names."""
        if self.settings.forum is None:
            return named
        return (
            named.fill_null(self.settings.forum)
            if self.keeps_named_forums
            else pa.repeat(self.settings.forum, len(named))
        )

    def parts_of(self, forums: Container[str]) -> dict[int, str]:
        """The stored parts of these forums, each with its forum."""
        return {number: part.forum for number, part in self.catalog.parts.items() if part.forum in forums}

    @property
    def staging(self) -> Staging:
        return Staging(f"{self.out}/{layout.staging(self.settings.dry_run)}")

    def staged(self, path: str, wave: str = "final") -> str:
        """Where to write a file that publishing will move to `path` under the output."""
        return f"{self.staging.uri}/{wave}/{path}"

    def bucket_of(self, keys: np.ndarray | pa.ChunkedArray) -> np.ndarray:
        return np.asarray(keys) & (self.buckets - 1)

    @property
    def rebuckets(self) -> bool:
        return self.buckets != self.catalog.buckets

    def stored_bucket(self, store: str, bucket: int, columns: pa.Schema) -> pa.Table:
        """A store's first column is its key. When the buckets double, each takes its share of an old one."""
        if not self.catalog.generation:
            return columns.empty_table()
        with _intact(uri := f"{self.out}/{layout.bucket_file(store, bucket % self.catalog.buckets)}"):
            table = schema.widened(tables.read_arrow(uri), columns)
        return table.filter(self.bucket_of(filled(table[0], 0)) == bucket) if self.rebuckets else table

    def rewrites_bucket(self, changed: bool) -> bool:
        return changed or self.rebuckets or not self.catalog.generation

    def stage_bucket(self, store: str, bucket: int, table: pa.Table) -> None:
        tables.write_arrow(self.staged(layout.bucket_file(store, bucket)), table.schema, [table], durable=True)

    def stored_input(self, forum: str, part: int, threads: np.ndarray | None) -> tuple[pa.Table, Blocks]:
        """The posts of at least these threads, or of all; and the part's other posts, still packed."""
        with _intact(uri := f"{self.out}/{layout.input_file(forum, part)}"):
            blocks = Blocks.read(uri) if part in self.catalog.parts else Blocks.empty()
            wanted, others = (blocks, Blocks.empty()) if threads is None else blocks.split(threads)
            return wanted.unpack(schema.STORED), others

    def published(self, table: str, forum: str, part: int) -> pa.Table | None:
        uri = f"{self.out}/{layout.part_file(table, forum, part)}"
        with _intact(uri, "Delete it, and the next run writes it anew"):
            return tables.read_parquet(uri) if part in self.catalog.parts and storage.exists(uri) else None

    def unpublished_parts(self) -> set[int]:
        """The stored parts that have lost a file."""
        found = {file.uri for table in layout.PART_TABLES for file in storage.walk(f"{self.out}/{table}")}
        return {
            number
            for number, part in self.catalog.parts.items()
            for table in layout.PART_TABLES
            if f"{self.out}/{layout.part_file(table, part.forum, number)}" not in found
        }

    def is_published(self, forum: str, part: int) -> bool:
        return all(storage.exists(f"{self.out}/{layout.part_file(table, forum, part)}") for table in layout.PART_TABLES)
