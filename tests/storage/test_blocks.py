import numpy as np
import pyarrow as pa

from darlib import storage
from darlib.storage import tables
from darlib.storage.blocks import Blocks


def test_only_the_blocks_of_the_wanted_keys_are_unpacked(place):
    keys = np.arange(3960) // 30
    rows = pa.table({"key": keys, "text": [f"row {n}" for n in range(len(keys))]})
    storage.write(f"{place}/file", tables.to_arrow(Blocks.empty().including(rows, keys, np.full(len(keys), 2)).table))
    blocks = Blocks.read(f"{place}/file")
    assert (blocks.unpack(rows.schema), blocks.total("rows"), blocks.total("weight")) == (rows, 3960, 7920)
    wanted, others = blocks.split(np.array([13, 999]))
    assert wanted.unpack(rows.schema)["key"].to_pylist().count(13) == 30
    assert (len(wanted.table), len(others.table)) == (1, 9)


def test_nightly_additions_fill_a_block_up():
    blocks, schema = Blocks.empty(), pa.schema({"key": pa.int64()})
    for night in range(20):
        wanted, others = blocks.split(np.array([night]))
        rows = pa.concat_tables([wanted.unpack(schema), pa.table({"key": [night]})])
        blocks = others.including(rows, rows["key"].to_numpy(), np.ones(len(rows), int))
    assert (len(blocks.table), blocks.total("rows")) == (1, 20)
