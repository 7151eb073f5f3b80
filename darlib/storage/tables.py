"""Arrow tables as files."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from darlib import storage

_FEW_VALUES = {"forum", "author", "author_name", "category", "acts_source", "next_act", "status", "model_id", "run_id"}


def write_arrow(uri: str, schema: pa.Schema, pieces: Sequence[pa.Table], durable: bool = False) -> None:
    """An IPC file with a record batch for each piece."""
    with storage.create(uri, durable) as file, pa.ipc.new_file(file, schema) as writer:
        for piece in pieces:
            writer.write_table(piece.combine_chunks())


def read_arrow(uri: str) -> pa.Table:
    """On disk it is mapped, so a column that is not used is not read."""
    return pa.ipc.open_file(storage.read(uri) if storage.is_s3(uri) else pa.memory_map(uri)).read_all()


def write_parquet(uri: str, table: pa.Table) -> None:
    sink = pa.BufferOutputStream()
    repeating = [name for name in table.column_names if name in _FEW_VALUES] + ["acts.list.element"]
    searched = [field.name for field in table.schema if field.name != "text" and not pa.types.is_floating(field.type)]
    pq.write_table(table, sink, compression="zstd", use_dictionary=repeating, write_statistics=searched)
    content = sink.getvalue()
    if pq.read_metadata(content).num_rows != len(table):
        raise OSError(f"{uri}: the Parquet writer lost rows")
    storage.write(uri, memoryview(content))


def read_parquet(uri: str, columns: Sequence[str] | None = None) -> pa.Table:
    return pq.ParquetFile(pa.py_buffer(storage.read(uri))).read(columns, use_threads=False)
