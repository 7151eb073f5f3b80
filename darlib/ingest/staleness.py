"""Tells a row that brings news from one that would undo what a later input did. docs/nightly.md has the rules."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib.columns import Column, filled, pack, to_bytes
from darlib.ingest.exchanges import Edit
from darlib.output.catalog import Dump
from darlib.threads import NEVER


class Dumps(NamedTuple):
    """The first fields of a Dump as arrays, with an entry for each of some rows."""

    fingerprint: np.ndarray
    newest: np.ndarray
    high_water: np.ndarray
    is_replay: np.ndarray

    @classmethod
    def of(cls, dumps: dict[str, Dump], forums: Column) -> Dumps:
        """Zeros for a forum that the input lacks."""
        at = filled(pc.index_in(forums, pa.array(list(dumps), pa.string())), -1)
        *numbers, is_replay = np.array([*(dump[:4] for dump in dumps.values()), (0, 0, 0, 0)], np.int64)[at].T
        return cls._make([*numbers, is_replay.astype(bool)])


def past_versions(old: pa.Table) -> Column:
    """The column `past` of these index rows, with the content that they have now added to it."""
    return pc.binary_join_element_wise(old["past"].fill_null(b""), pack(filled(old["content"], 0)[:, None]), b"")


def _was_content_before(new: pa.Table, old: pa.Table) -> np.ndarray:
    data, offsets = to_bytes(old["past"])
    hashes = data[offsets[0] : offsets[-1]].view("<i8")
    owner = np.repeat(np.arange(len(old)), np.diff(offsets) // 8)
    seen = np.zeros(len(old), bool)
    seen[owner[hashes == filled(new["content"], 0)[owner]]] = True
    return seen


def is_stale(new: pa.Table, old: pa.Table, dump: Dumps) -> np.ndarray:
    """`old` has the index row of each of `new`."""
    edited, stored_edit = filled(new["updated_at"], NEVER), filled(old["updated_at"], NEVER)
    changed_at, gone = filled(old["changed_at"], NEVER), filled(old["gone"], 0)
    is_dated, seen = edited != NEVER, _was_content_before(new, old)

    # A row without an edit time is older than the stored edit, unless its dump is newer than that.
    is_older = np.where(is_dated, edited, dump.newest) < stored_edit
    reverts = seen & (edited <= stored_edit) & (dump.newest <= changed_at)
    undeletes = (gone == Edit.DELETED) & (edited <= np.maximum(stored_edit, changed_at))
    reappears = (gone == Edit.ABSENT) & (dump.is_replay | (dump.newest < changed_at))
    # Where in doubt a deletion counts: a post may be deleted, restored and deleted again by the very same row.
    outdated_deletion = (is_dated & is_older) | (seen & dump.is_replay)
    return np.where(filled(new["deleted"], False), outdated_deletion, is_older | reverts | undeletes | reappears)
