"""Ways to look at, compare and change a whole output."""

import numpy as np
import pyarrow as pa

from darlib import engines, storage
from darlib.ingest import amend
from darlib.pipeline import commands
from darlib.storage import tables
from darlib.storage.blocks import Blocks
from tests.support import read, settings

SMALL = ("part_bytes=3000", "bucket_posts=20")
"""Several parts and buckets from a few dozen posts."""
FULL = ("mode=full", "brake.deletions=1")
STRUCTURE = ["thread_id", "post_id", "parent_id", "position", "author", "is_asker", "created_at", "text"]


def erase(out, author, *pairs, forum="f"):
    with engines.start(chosen := settings(*pairs)) as engine:
        return commands.erase(out, forum, author, chosen, engine)


def correct(out, corrections, *pairs):
    rows = [{"forum": "f", "post_id": post_id, "correction": acts} for post_id, acts in corrections]
    with engines.start(chosen := settings(*pairs)) as engine:
        return commands.correct(out, pa.Table.from_pylist(rows, amend.CORRECTIONS), "sheet.csv", chosen, engine)


def edited(rows, post_id, **changes):
    assert any(row["post_id"] == post_id for row in rows)
    return [row | changes if row["post_id"] == post_id else row for row in rows]


def without(rows, *post_ids):
    return [row for row in rows if row["post_id"] not in post_ids]


def versions(out, *folders):
    """Changes if a file is rewritten: on disk even with the same bytes."""
    return {file.uri: file.version for folder in folders or [""] for file in storage.walk(f"{out}/{folder}")}


def data_versions(out):
    stores = ("input", "post_index", "thread_index", "history", "model")
    return versions(out, "posts", "threads", "labels", *(f"_state/{store}" for store in stores))


def holders(out, *needles):
    """The files that hold any of the strings, in their name, their bytes or their decompressed values."""
    found = []
    for file in storage.walk(out):
        content = file.uri.removeprefix(out).encode() + storage.read(file.uri)
        if file.uri.endswith(".parquet"):
            content += repr(tables.read_parquet(file.uri).to_pylist()).encode()
        if file.uri.endswith(".blocks"):  # whole buffers, which may hold more than the values
            blocks = [
                pa.ipc.open_stream(data).read_next_batch() for data in Blocks.read(file.uri).table["data"].to_pylist()
            ]
            content += b"".join(buffer for block in blocks for column in block for buffer in column.buffers() if buffer)
        if any(needle.encode() in content for needle in needles):
            found.append(file.uri.removeprefix(f"{out}/"))
    return found


def structure(out):
    return sorted(([row[name] for name in STRUCTURE] for row in read(out)), key=lambda row: row[1])


def assert_same_rows(ours, theirs, key):
    """But for the run's id and the rounding of floats."""
    ours, theirs = (sorted(rows, key=lambda row: row[key]) for rows in (ours, theirs))
    assert [row[key] for row in ours] == [row[key] for row in theirs]
    for one, other in zip(ours, theirs, strict=True):
        floats = [name for name in one if name.startswith("p_") and one[name] is not None]
        ignored = dict.fromkeys(["run_id", *floats])
        assert one | ignored == other | ignored
        assert max(abs(one[name] - other[name]) for name in floats) < 2e-3


def assert_same_tables(out, other):
    assert_same_rows(read(out), read(other), "post_id")
    assert_same_rows(read(out, "threads"), read(other, "threads"), "thread_id")


def history_store(out):
    buckets = [tables.read_arrow(file.uri) for file in storage.walk(f"{out}/_state/history")]
    return pa.concat_tables(buckets).sort_by("post_key")


def assert_same_history(out, other):
    """A state is a rounded float, and so may differ by one step."""
    ours, theirs = history_store(out), history_store(other)
    assert ours.drop_columns("state") == theirs.drop_columns("state")
    a, b = (np.frombuffer(b"".join(store["state"].to_pylist()), np.int8).astype(int) for store in (ours, theirs))
    assert np.abs(a - b).max(initial=0) <= 1
