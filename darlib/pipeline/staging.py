"""How stages hand rows to each other: Arrow files in a folder that every worker reaches.

A task's files are named after its shard and replaced whole, so running it twice loses and doubles nothing.
"""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from darlib import storage
from darlib.columns import run_offsets
from darlib.storage import tables


@dataclass(frozen=True)
class Staging:
    uri: str

    def keep(self, name: str, shard: int | str, table: pa.Table) -> None:
        """For a later stage on the same shard."""
        tables.write_arrow(f"{self.uri}/{name}/{shard}.arrow", table.schema, [table])

    def kept(self, name: str, shard: int | str) -> pa.Table:
        return tables.read_arrow(f"{self.uri}/{name}/{shard}.arrow")

    def drop(self, *names: str) -> None:
        for name in names:
            storage.delete(f"{self.uri}/{name}")

    def send(self, name: str, sender: int | str, table: pa.Table, shards: np.ndarray) -> None:
        """Addresses each row to a shard of a later stage."""
        if not len(table):
            return
        if (np.diff(shards) < 0).any():
            order = np.argsort(shards, kind="stable")
            table, shards = table.take(order), shards[order]
        offsets = run_offsets(shards)
        schema = table.schema.with_metadata({"shards": json.dumps(shards[offsets[:-1]].tolist())})
        pieces = [table[start:end] for start, end in pairwise(offsets)]
        tables.write_arrow(f"{self.uri}/{name}/sent/{sender}.arrow", schema, pieces)

    def sent(self, name: str) -> list[str]:
        return [file.uri for file in storage.walk(f"{self.uri}/{name}/sent") if file.uri.endswith(".arrow")]

    def receive(self, name: str, shard: int, schema: pa.Schema) -> pa.Table:
        """All rows sent to `shard`, in no set order: from its own file if the engine regrouped them."""
        if storage.exists(f"{self.uri}/{name}/regrouped"):
            try:
                return self.kept(name, shard).cast(schema)
            except FileNotFoundError:
                return schema.empty_table()
        with ThreadPoolExecutor(16) as pool:  # threads hide S3's latency, but only slow a disk down
            each: Any = pool.map if storage.is_s3(self.uri) else map
            batches = [batch for found in each(partial(_piece, shard), self.sent(name)) for batch in found]
        return pa.Table.from_batches(batches, schema).combine_chunks() if batches else schema.empty_table()

    def mark_regrouped(self, name: str) -> None:
        """An engine calls this once it has put each shard's rows in `keep(name, shard, ...)`."""
        storage.write(f"{self.uri}/{name}/regrouped", b"")


def addressed(reader: pa.ipc.RecordBatchFileReader) -> list[int]:
    """The shard that each batch of a sent file is for."""
    return json.loads(reader.schema.metadata[b"shards"])


def _piece(shard: int, uri: str) -> list[pa.RecordBatch]:
    with storage.open_file(uri) if storage.is_s3(uri) else pa.OSFile(uri) as file:
        reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(use_threads=False))
        shards = addressed(reader)
        return [reader.get_batch(shards.index(shard))] if shard in shards else []
