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
from darlib.output.catalog import Catalog
from darlib.storage import tables

_SCHEMA = pa.schema({"forum": pa.string(), "digest": pa.string()})
NEW_DIGESTS = _SCHEMA.append(pa.field("is_message_id", pa.bool_()))
_PSEUDONYM = "erased-"


def canonical(author: str) -> str:
    """Capitals mean nothing in a mail address, but may tell other ids apart."""
    author = unicodedata.normalize("NFC", author.strip())
    return author.lower() if "@" in author else author


def _may_hold_address(ids: Column) -> pa.Array:
    return whole(pc.match_substring(ids, "@")).fill_null(False)


@dataclass(frozen=True)
class Erased:
    """The list of what was erased. In its methods, `column` is author, post_id or thread_id."""

    secret: str
    table: pa.Table = field(default_factory=_SCHEMA.empty_table)
    is_changed: bool = False
    """It differs from the output's file."""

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

    def digests(self, column: str, rows: pa.Table) -> pa.Table:
        """The rows' values in this column, as NEW_DIGESTS."""
        is_message_id = pc.and_(_may_hold_address(rows[column]), column == "post_id")
        columns = [rows["forum"], self._digests(column, rows["forum"], rows[column]), is_message_id]
        return pa.table(columns, schema=NEW_DIGESTS)

    def including(self, digests: pa.Table) -> Erased:
        added = digests.filter(~among(digests["digest"], self.table["digest"])).group_by(_SCHEMA.names).aggregate([])
        added = added.sort_by([(name, "ascending") for name in _SCHEMA.names])
        return Erased(self.secret, pa.concat_tables([self.table, added]), True) if len(added) else self

    def screen(self, raw: pa.Table) -> tuple[np.ndarray, np.ndarray, pa.Table]:
        """Masks of the input rows to leave out and of those among them that are new, and the digests of the latter.

        An erased author's later posts join the list, in case a dump drops the author's id.
        """
        if not len(self.table):
            return np.zeros(len(raw), bool), np.zeros(len(raw), bool), NEW_DIGESTS.empty_table()
        by_author, by_post = self._has_author(raw), self._has("post_id", raw["forum"], raw["post_id"])
        later = raw.filter(by_author & ~by_post)
        opens = pc.coalesce(later["is_opener"], pc.equal(later["thread_id"], later["post_id"]))
        opened = later.filter(filled(pc.and_(opens, later["thread_id"].is_valid()), False))
        digests = pa.concat_tables([self.digests("post_id", later), self.digests("thread_id", opened)])
        return by_author | by_post, by_author & ~by_post, digests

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
        lost_opener = self._has("thread_id", posts["forum"], posts["thread_id"])
        posts = self.disguised(posts, "thread_id", "parent_id")
        lost_opener |= filled(pc.match_substring_regex(posts["thread_id"], f"^{_PSEUDONYM}[0-9a-f]{{32}}$"), False)
        blanks = {name: pc.if_else(lost_opener, None, posts[name]) for name in ("title", "url")}
        return schema.changed(posts, **blanks, is_opener=pc.if_else(lost_opener, False, posts["is_opener"]))


def _has_erased(out: str) -> bool:
    """Format 1 kept no count, but its runs tell."""
    runs = (file.uri for file in storage.walk(f"{out}/runs") if file.uri.endswith(".parquet"))
    return any("erase" in tables.read_parquet(uri, ["command"])["command"].to_pylist() for uri in runs)


def load(out: str, catalog: Catalog, accepts_loss: bool) -> Erased:
    """Refuses an output that has lost its list, since the next dump would bring every erased author back."""
    erased, problem = Erased(catalog.secret), "is missing, or older than the output"
    try:
        erased = Erased(catalog.secret, tables.read_arrow(f"{out}/{layout.ERASED}"))
    except FileNotFoundError:
        pass
    except pa.ArrowInvalid, OSError:
        erased, problem = Erased(catalog.secret, is_changed=True), "is damaged"
    count = len(erased.table)
    is_lost = erased.is_changed or count < catalog.erased or (not count and catalog.format == 1 and _has_erased(out))
    if is_lost and not accepts_loss:
        raise DarError(
            f"{out}/{layout.ERASED} {problem}, so erased authors would come back. Restore it from a backup. "
            "Without one, run `dar erase` again for each of them, the first time with --set accept_lost_erasures=true"
        )
    return erased
