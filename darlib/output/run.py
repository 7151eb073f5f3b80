"""What every task of a run is told, and how it reads what the output has stored."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from darlib import schema, storage
from darlib.columns import filled
from darlib.config import TagSettings
from darlib.errors import DarError
from darlib.exchange import OutputFile
from darlib.models.settings import ModelInfo
from darlib.output import layout
from darlib.output.catalog import Catalog, Dump, Forum, Profile
from darlib.output.erasure import Erased
from darlib.storage import tables
from darlib.storage.blocks import Blocks


@contextmanager
def _intact(uri: str, remedy: str = "Restore the output from a backup, or tag into a new one") -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowInvalid) as error:
        raise DarError(f"{uri} is missing or damaged: {error}. {remedy}") from error


@dataclass(frozen=True)
class RunModel:
    uri: str
    id: str
    info: ModelInfo
    files: Sequence[str] = ()


@dataclass(frozen=True)
class Run:
    """The fields from `buckets` on are filled in as the run learns them."""

    out: str
    id: str
    settings: TagSettings
    catalog: Catalog
    """As it was before this run."""
    erased: Erased
    model: RunModel
    history: bool
    buckets: int = 1
    """How many there are after this run."""
    splits: dict[int, int] = field(default_factory=dict)
    """The sequence number of each split's first row, in the input's order."""
    keeps_named_forums: bool = False
    """The input names several forums, so the setting `forum` is only for its rows that name none."""
    dumps: dict[str, Dump] = field(default_factory=dict)
    profiles: dict[str, Profile] = field(default_factory=dict)
    """Of the forums whose profile this run changes. All their threads are tagged again."""
    part_forums: dict[int, str] = field(default_factory=dict)
    """The forum of each part, stored or new."""
    part_shards: Sequence[int] = ()
    """The shard of each part. Small parts share one, which has the number of its first part."""

    @property
    def migrates(self) -> bool:
        return self.catalog.format < schema.OUTPUT_FORMAT

    def profile(self, forum: str) -> Profile:
        return self.profiles.get(forum) or self.catalog.forums.get(forum, Forum()).profile

    def trusts(self, dump: Dump) -> bool:
        """Whether it is news, and so may delete posts that it does not list. A replay of an old dump is not."""
        return self.settings.accept_stale or not dump.is_replay

    def shard_of(self, column: str, values: np.ndarray) -> np.ndarray:
        """Where the rows with these values go, in an exchange that is grouped by this column."""
        match column:
            case "split":
                return values
            case "row":
                return np.take(list(self.splits), np.searchsorted(list(self.splits.values()), values, "right") - 1)
            case "part":
                return np.take(self.part_shards, values)
        return values & (self.buckets - 1)

    def stored_bucket(self, store: str, bucket: int, columns: pa.Schema) -> pa.Table:
        """A store's first column is its key. When the buckets double, each takes its share of an old one."""
        if not self.catalog.generation:
            return columns.empty_table()
        with _intact(uri := f"{self.out}/{layout.bucket_file(store, bucket % self.catalog.buckets)}"):
            table = schema.widened(tables.read_arrow(uri), columns)
        if self.buckets == self.catalog.buckets:
            return table
        return table.filter(self.shard_of(columns.names[0], filled(table[0], 0)) == bucket)

    @property
    def writes_every_bucket(self) -> bool:
        """Also those that the input does not change."""
        return self.buckets != self.catalog.buckets or not self.catalog.generation

    def stored_input(self, part: int) -> Blocks:
        with _intact(uri := f"{self.out}/{layout.input_file(self.catalog.parts[part].forum, part)}"):
            return Blocks.read(uri)

    def unpacked(self, part: int, blocks: Blocks) -> pa.Table:
        """The posts in these blocks of a stored part."""
        with _intact(f"{self.out}/{layout.input_file(self.catalog.parts[part].forum, part)}"):
            return blocks.unpack(schema.STORED)

    def published(self, table: str, part: int) -> pa.Table | None:
        """None for a part that is new, or has lost this file."""
        if part not in self.catalog.parts:
            return None
        uri = f"{self.out}/{layout.part_file(table, self.catalog.parts[part].forum, part)}"
        with _intact(uri, "Delete it, and the next run writes it anew"), suppress(FileNotFoundError):
            return tables.read_parquet(uri)
        return None

    def parts_that_lost_a_file(self) -> set[int]:
        found = {file.uri for table in layout.PART_TABLES for file in storage.walk(f"{self.out}/{table}")}
        return {
            number
            for number, part in self.catalog.parts.items()
            for table in layout.PART_TABLES
            if f"{self.out}/{layout.part_file(table, part.forum, number)}" not in found
        }


def bucket_file(store: str, bucket: int, table: pa.Table) -> OutputFile:
    return OutputFile(layout.bucket_file(store, bucket), tables.to_arrow(table))
