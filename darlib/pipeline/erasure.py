"""What `dar erase` remembers: keyed hashes of the author, their posts and the threads that they opened."""

import hashlib
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib import layout, schema, storage
from darlib.columns import among, filled, whole
from darlib.pipeline.job import Job, Tally
from darlib.storage import tables

_SCHEMA = pa.schema({"forum": pa.string(), "digest": pa.string()})


@dataclass(frozen=True)
class Erased:
    """`column` is author, post_id or thread_id."""

    secret: str
    table: pa.Table = field(default_factory=_SCHEMA.empty_table)

    @classmethod
    def load(cls, job: Job) -> Erased:
        for uri in (job.staged(layout.ERASED), f"{job.out}/{layout.ERASED}"):
            if storage.exists(uri):
                return cls(job.catalog.secret, tables.read_arrow(uri))
        return cls(job.catalog.secret)

    def _digests(self, column: str, rows: pa.Table) -> pa.Array:
        names = whole(pc.binary_join_element_wise(column, rows["forum"], rows[column], "\0")).dictionary_encode()
        key, distinct = bytes.fromhex(self.secret), names.dictionary.to_pylist()
        digests = [hashlib.blake2s(name.encode(), key=key, digest_size=16).hexdigest() for name in distinct]
        return pa.array(digests, pa.string()).take(names.indices)

    def has(self, column: str, rows: pa.Table) -> np.ndarray:
        found = among(rows["forum"], self.table["forum"]).copy()
        candidates = rows.select(["forum", column]).filter(found)
        found[found] = among(self._digests(column, candidates), self.table["digest"])
        return found

    def note(self, tally: Tally, column: str, rows: pa.Table) -> None:
        """For `including` and `remember`."""
        for forum, digest in zip(rows["forum"].to_pylist(), self._digests(column, rows).to_pylist(), strict=True):
            tally.note("erased", forum, [digest])

    def including(self, tally: Tally) -> Erased:
        noted = {(forum, digest) for forum, digests in tally.noted("erased").items() for digest in digests}
        added = pa.Table.from_pylist([{"forum": forum, "digest": digest} for forum, digest in sorted(noted)], _SCHEMA)
        added = added.filter(~among(added["digest"], self.table["digest"]))
        return Erased(self.secret, pa.concat_tables([self.table, added]))

    def screen(self, raw: pa.Table, tally: Tally) -> np.ndarray:
        """The input rows to leave out. An erased author's later posts are noted too, in case a dump drops the id."""
        by_author, by_post = self.has("author", raw), self.has("post_id", raw)
        later = raw.filter(by_author & ~by_post)
        opens = pc.coalesce(later["is_opener"], pc.equal(later["thread_id"], later["post_id"]))
        self.note(tally, "post_id", later)
        self.note(tally, "thread_id", later.filter(filled(pc.and_(opens, later["thread_id"].is_valid()), False)))
        return by_author | by_post

    def behead(self, posts: pa.Table) -> pa.Table:
        """Where the opener was erased, no other post takes its place or repeats its title."""
        if not len(self.table):
            return posts
        headless = self.has("thread_id", posts)
        changes = {name: pc.if_else(headless, None, posts[name]) for name in ("title", "url")}
        changes["is_opener"] = pc.if_else(headless, False, posts["is_opener"])
        return schema.conform(schema.columns_of(posts) | changes, schema.STORED)


def remember(job: Job, tally: Tally) -> None:
    """Stages what the run has noted so far, where its later stages find it too."""
    if tally.noted("erased"):
        tables.write_arrow(job.staged(layout.ERASED), _SCHEMA, [Erased.load(job).including(tally).table], durable=True)
