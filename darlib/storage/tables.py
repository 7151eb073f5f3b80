"""Arrow tables as files."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from darlib import storage

_FEW_VALUES = {"forum", "author", "author_name", "category", "acts_source", "next_act", "status", "model_id", "run_id"}


def to_arrow(table: pa.Table) -> pa.Buffer:
    """The content of an Arrow IPC file."""
    with pa.ipc.new_file(sink := pa.BufferOutputStream(), table.schema) as writer:
        writer.write_table(table.combine_chunks())
    return sink.getvalue()


def write_stream(sink: Any, table: pa.Table, is_compressed: bool) -> None:
    """Adds the table to an open file, as an Arrow IPC stream."""
    options = pa.ipc.IpcWriteOptions(compression="zstd" if is_compressed else None, use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table.combine_chunks())


def to_stream(table: pa.Table, is_compressed: bool = False) -> bytes:
    write_stream(sink := pa.BufferOutputStream(), table, is_compressed)
    return sink.getvalue().to_pybytes()


def from_stream(content: bytes | pa.Buffer) -> pa.Table:
    return pa.ipc.open_stream(content, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()


def read_arrow(uri: str) -> pa.Table:
    """On disk it is mapped, so a column that is not used is not read."""
    return pa.ipc.open_file(storage.read(uri) if storage.is_s3(uri) else pa.memory_map(uri)).read_all()


def to_parquet(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    repeating = [name for name in table.column_names if name in _FEW_VALUES] + ["acts.list.element"]
    searched = [field.name for field in table.schema if field.name != "text" and not pa.types.is_floating(field.type)]
    pq.write_table(table, sink, compression="zstd", use_dictionary=repeating, write_statistics=searched)
    return sink.getvalue()


def read_parquet(uri: str, columns: Sequence[str] | None = None) -> pa.Table:
    return pq.ParquetFile(pa.py_buffer(storage.read(uri))).read(columns, use_threads=False)
