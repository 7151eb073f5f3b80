"""What `dar erase` remembers: keyed hashes of the author, their posts and the threads that they opened."""

import hashlib
import unicodedata
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib import schema, storage
from darlib.columns import Column, among, filled, whole
from darlib.errors import DarError
from darlib.output import layout
from darlib.output.run import Job, Tally
from darlib.storage import tables

_SCHEMA = pa.schema({"forum": pa.string(), "digest": pa.string()})
_PSEUDONYM = "erased-"


def canonical(author: str) -> str:
    """Capitals mean nothing in a mail address, but may tell other ids apart."""
    author = unicodedata.normalize("NFC", author.strip())
    return author.lower() if "@" in author else author


def _may_hold_address(ids: Column) -> pa.Array:
    return whole(pc.match_substring(ids, "@")).fill_null(False)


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

    def _digests(self, column: str, forums: Column, values: Column) -> pa.Array:
        names = whole(pc.binary_join_element_wise(column, forums, values, "\0")).dictionary_encode()
        key, distinct = bytes.fromhex(self.secret), names.dictionary.to_pylist()
        digests = [hashlib.blake2s(name.encode(), key=key, digest_size=16).hexdigest() for name in distinct]
        return pa.array(digests, pa.string()).take(names.indices)

    def _has(self, column: str, forums: Column, values: Column) -> np.ndarray:
        found = among(forums, self.table["forum"]) & filled(values.is_valid(), False)
        found[found] = among(self._digests(column, forums.filter(found), values.filter(found)), self.table["digest"])
        return found

    def _has_author(self, raw: pa.Table) -> np.ndarray:
        """In any of the ways in which it may have been spelt when it was erased. A name counts where there is no id."""
        authors = whole(pc.coalesce(raw["author"], raw["author_name"])).dictionary_encode()
        found = self._has("author", raw["forum"], raw["former_author"])
        for spell in (str, canonical, lambda author: unicodedata.normalize("NFD", author)):
            spelt = pa.array(map(spell, authors.dictionary.to_pylist()), pa.string())
            found |= self._has("author", raw["forum"], spelt.take(authors.indices))
        return found

    def note(self, tally: Tally, column: str, rows: pa.Table) -> None:
        """For `including` and `remember`."""
        digests = self._digests(column, rows["forum"], rows[column])
        for forum, digest in zip(rows["forum"].to_pylist(), digests.to_pylist(), strict=True):
            tally.note("erased", forum, [digest])
        if column == "post_id":
            tally.count_values("erased_message_ids", rows["forum"].filter(_may_hold_address(rows[column])))

    def including(self, tally: Tally) -> Erased:
        noted = {(forum, digest) for forum, digests in tally.noted("erased").items() for digest in digests}
        added = pa.Table.from_pylist([{"forum": forum, "digest": digest} for forum, digest in sorted(noted)], _SCHEMA)
        added = added.filter(~among(added["digest"], self.table["digest"]))
        return Erased(self.secret, pa.concat_tables([self.table, added]))

    def screen(self, raw: pa.Table, tally: Tally) -> tuple[np.ndarray, np.ndarray]:
        """The input rows to leave out, and those of them that come for the first time.

        An erased author's later posts are noted too, in case a dump drops the author's id.
        """
        if not len(self.table):
            return np.zeros(len(raw), bool), np.zeros(len(raw), bool)
        by_author, by_post = self._has_author(raw), self._has("post_id", raw["forum"], raw["post_id"])
        later = raw.filter(by_author & ~by_post)
        opens = pc.coalesce(later["is_opener"], pc.equal(later["thread_id"], later["post_id"]))
        self.note(tally, "post_id", later)
        self.note(tally, "thread_id", later.filter(filled(pc.and_(opens, later["thread_id"].is_valid()), False)))
        return by_author | by_post, by_author & ~by_post

    def disguised(self, rows: pa.Table, *columns: str) -> pa.Table:
        """With a pseudonym where these columns name an erased post by a Message-ID, which may hold the address."""
        for column in columns if len(self.table) else ():
            ids = whole(rows[column])
            found = self._has("post_id", rows["forum"], pc.if_else(_may_hold_address(ids), ids, None))
            if found.any():
                digests = self._digests("post_id", rows["forum"].filter(found), ids.filter(found))
                pseudonyms = pc.binary_join_element_wise(_PSEUDONYM, digests, "")
                rows = schema.changed(rows, **{column: pc.replace_with_mask(ids, pa.array(found), pseudonyms)})
        return rows

    def without_traces(self, posts: pa.Table) -> pa.Table:
        """Where the opener was erased, no other post takes its place or repeats its title."""
        if not len(self.table):
            return posts
        headless = self._has("thread_id", posts["forum"], posts["thread_id"])
        posts = self.disguised(posts, "thread_id", "parent_id")
        headless |= filled(pc.match_substring_regex(posts["thread_id"], f"^{_PSEUDONYM}[0-9a-f]{{32}}$"), False)
        blanks = {name: pc.if_else(headless, None, posts[name]) for name in ("title", "url")}
        return schema.changed(posts, **blanks, is_opener=pc.if_else(headless, False, posts["is_opener"]))


def _stage(job: Job, table: pa.Table) -> None:
    tables.write_arrow(job.staged(layout.ERASED), _SCHEMA, [table], durable=True)


def remember(job: Job, tally: Tally) -> None:
    """Stages what the run has noted so far, where its later stages find it too."""
    if tally.noted("erased"):
        _stage(job, Erased.load(job).including(tally).table)


def _has_erased(job: Job) -> bool:
    """Format 1 kept no count, but its runs tell."""
    runs = (file.uri for file in storage.walk(f"{job.out}/runs") if file.uri.endswith(".parquet"))
    return any("erase" in tables.read_parquet(uri, ["command"])["command"].to_pylist() for uri in runs)


def require_list(job: Job) -> None:
    """Without the list, the next dump would bring every erased author back."""
    try:
        count, problem = len(Erased.load(job).table), "is missing, or older than the output"
    except pa.ArrowInvalid, OSError:
        count, problem = -1, "is damaged"
    if count >= job.catalog.erased and (count or job.catalog.format > 1 or not _has_erased(job)):
        return
    if not job.settings.accept_lost_erasures:
        raise DarError(
            f"{job.out}/{layout.ERASED} {problem}, so erased authors would come back. Restore it from a backup. "
            "Without one, run `dar erase` again for each of them, the first time with --set accept_lost_erasures=true"
        )
    if count < 0:
        _stage(job, _SCHEMA.empty_table())
