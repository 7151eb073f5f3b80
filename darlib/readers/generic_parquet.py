"""The generic columns as Parquet."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from darlib.readers import generic, parsing
from darlib.readers.generic import Layout
from darlib.readers.parsing import Parsed
from darlib.readers.source import Source, damaged

MAX_BATCH_ROWS = 16384
_PARTITION = re.compile(r".*/forum=(?!__HIVE_DEFAULT_PARTITION__/)([^/]+)/")


def _in_partition(parsed: Parsed, path: str) -> Parsed:
    """A table that is partitioned by forum has that column in its folders' names."""
    if not (partition := _PARTITION.match(path)):
        return parsed
    forums = parsed.posts["forum"].fill_null(unquote(partition[1]))
    return parsed._replace(posts=parsed.posts.set_column(0, parsed.posts.field(0), forums))


def read(source: Source) -> Iterator[Parsed]:
    """Positions are row numbers from 0."""
    import pyarrow.parquet as pq

    with source.random_access() as stream:
        try:
            size = stream.seek(0, 2)
            file = pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
            names = file.schema_arrow.names

            def sample(name: str) -> pa.Array:
                batches = file.iter_batches(generic.SAMPLE_ROWS, columns=[name], use_threads=False)
                return next((batch[name] for batch in batches), pa.nulls(0))

            layout = Layout.of(source.name, names, sample, source.settings)
            source.reading.found = generic.shown(names)
            columns = list({theirs for _, theirs in layout.columns})
            start, stop = source.span or (0, size)
            first = 0
            for index in range(file.num_row_groups):
                group = file.metadata.row_group(index)
                # A group belongs to the byte range that lies as far into the file as its first row does.
                if group.num_rows and start <= first * size // file.metadata.num_rows < stop:
                    rows = 2 * parsing.BLOCK_BYTES * group.num_rows // max(group.total_byte_size, 1)
                    row = first
                    for batch in file.iter_batches(min(rows + 1, MAX_BATCH_ROWS), [index], columns, use_threads=False):
                        where = parsing.origin(source.name, np.arange(row, row + len(batch)))
                        yield _in_partition(layout.table(batch, where), source.name)
                        row += len(batch)
                first += group.num_rows
        except (pa.ArrowException, OSError) as error:
            raise damaged(source.name, error) from error
