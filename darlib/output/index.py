"""The post index of one bucket: look-ups, the edits that go from it to the threads, and its next version."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib import exchanges as messages
from darlib import hashing, schema
from darlib.columns import among, filled
from darlib.exchanges import ABSENT, MISSED, POST_INDEX
from darlib.ingest.staleness import Dump, Dumps
from darlib.output import layout
from darlib.output.erasure import Erased
from darlib.output.run import Job, Tally
from darlib.storage import tables
from darlib.threads import post_names


def is_live(rows: pa.Table) -> np.ndarray:
    """Of index rows, or the nulls that stand for unknown posts."""
    return filled(pc.and_(rows["post_id"].is_valid(), rows["gone"].is_null()), False)


def edits(rows: pa.Table, kind: int | np.ndarray) -> pa.Table:
    """For those of the index rows that have a thread."""
    added = {"thread_key": hashing.key(rows["forum"], rows["thread_id"]), "kind": np.full(len(rows), kind)}
    return schema.conform(schema.columns_of(rows) | added, messages.EDITS).filter(rows["thread_id"].is_valid())


@dataclass(frozen=True)
class PostIndex:
    job: Job
    bucket: int

    @cached_property
    def stored(self) -> pa.Table:
        return self.job.stored_bucket("post_index", self.bucket, POST_INDEX)

    def find(self, posts: pa.Table, column: str = "post_id") -> pa.Array:
        """Each post's row in `stored`, or null. Hashes narrow the search, and the ids decide."""
        rows = np.flatnonzero(among(self.stored["post_key"], pa.array(hashing.key(posts["forum"], posts[column]))))
        candidates = self.stored.select(["forum", "post_id"]).take(rows)
        return pa.array(rows).take(pc.index_in(post_names(posts, column), post_names(candidates)))

    def mask(self, rows: pa.Array) -> np.ndarray:
        """Over `stored`, from what `find` gave."""
        mask = np.zeros(len(self.stored), bool)
        mask[rows.drop_null().to_numpy()] = True
        return mask

    def send_edits(self, *changes: pa.Table) -> None:
        table = pa.concat_tables(changes)
        self.job.staging.send("thread_edits", self.bucket, table, self.job.bucket_of(filled(table["thread_key"], 0)))

    def draft(self, removed: np.ndarray, added: pa.Table, tally: Tally) -> None:
        """In full mode `stage` finishes the index, once it is known which absent posts go."""
        if removed.any() or len(added):
            index = pa.concat_tables([self.stored.filter(~removed), added])
            if self.job.settings.mode == "full":
                self.job.staging.keep("post_index", self.bucket, index)
            else:
                self.job.stage_bucket("post_index", self.bucket, index)
            tally.count("drafted", self.bucket)

    def stage(self, dumps: dict[str, Dump], is_drafted: bool, disguises: bool) -> None:
        """With `disguises`, threads that are named after an erased message take its pseudonym."""
        job, gone = self.job, self.job.staging.receive("gone", self.bucket, messages.GONE)
        is_staged = is_drafted and job.settings.mode != "full"
        if not disguises and (is_staged or not job.rewrites_bucket(changed=is_drafted or len(gone) > 0)):
            return
        if is_staged:
            index = tables.read_arrow(job.staged(layout.bucket_file("post_index", self.bucket)))
        else:
            index = job.staging.kept("post_index", self.bucket) if is_drafted else self.stored
        if disguises:
            index = Erased.load(job).disguised(index, "thread_id")
        if len(gone):
            names, dump = post_names(index), Dumps.of(dumps, index["forum"])
            absent, missed = (
                among(names, post_names(gone.filter(pc.equal(gone["kind"], kind)))) for kind in (ABSENT, MISSED)
            )
            changes = {
                "gone": pc.if_else(absent, ABSENT, index["gone"]),
                "changed_at": pc.if_else(absent, pa.array(dump.high_water, schema.TIME), index["changed_at"]),
                "missed_in": pc.if_else(missed, dump.fingerprint, index["missed_in"]),
            }
            index = schema.changed(index, **changes)
        job.stage_bucket("post_index", self.bucket, index)
