"""What `dar erase` remembers: keyed hashes of the author, their posts and the threads that they opened."""

import hashlib
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib import layout, schema, storage
from darlib.columns import Column, filled, whole
from darlib.pipeline.job import Job
from darlib.storage import tables

_SCHEMA = pa.schema({"forum": pa.string(), "digest": pa.string()})


@dataclass(frozen=True)
class Erased:
    secret: str
    table: pa.Table = field(default_factory=_SCHEMA.empty_table)

    @classmethod
    def load(cls, job: Job) -> "Erased":
        uri = f"{job.out}/{layout.ERASED}"
        return cls(job.catalog.secret, tables.read_arrow(uri)) if storage.exists(uri) else cls(job.catalog.secret)

    def digests(self, kind: str, forums: Column, ids: Column) -> pa.Array:
        key = bytes.fromhex(self.secret)
        names = pc.binary_join_element_wise(kind, forums, ids, "\0").to_pylist()
        return pa.array(
            [name and hashlib.blake2s(name.encode(), key=key, digest_size=16).hexdigest() for name in names],
            pa.string(),
        )

    def including(self, forum: str, digests: list[str]) -> "Erased":
        added = schema.conform({"forum": [forum] * len(digests), "digest": digests}, _SCHEMA)
        return Erased(self.secret, pa.concat_tables([self.table, added]))

    def stage(self, job: Job) -> None:
        tables.write_arrow(job.staged(layout.ERASED), _SCHEMA, [self.table], durable=True)

    def _has(self, kind: str, rows: pa.Table, column: str) -> np.ndarray:
        found = filled(pc.is_in(rows["forum"], whole(self.table["forum"])), False).copy()
        ids = rows.select(["forum", column]).filter(found)
        found[found] = filled(pc.is_in(self.digests(kind, *ids.columns), whole(self.table["digest"])), False)
        return found

    def covers(self, rows: pa.Table) -> np.ndarray:
        return self._has("author", rows, "author") | self._has("post", rows, "post_id")

    def behead(self, posts: pa.Table) -> pa.Table:
        """Where the opener was erased, no other post takes its place or repeats its title."""
        if not len(self.table):
            return posts
        headless = self._has("thread", posts, "thread_id")
        changes = {name: pc.if_else(headless, None, posts[name]) for name in ("title", "url")}
        changes["is_opener"] = pc.if_else(headless, False, posts["is_opener"])
        return schema.conform(schema.columns_of(posts) | changes, schema.STORED)
