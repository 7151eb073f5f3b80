"""Forum dumps in, Arrow out: `plan` divides the inputs, and `read` turns a split into posts and rejects."""

from darlib.readers.chunks import Chunk
from darlib.readers.generic import from_table
from darlib.readers.splits import Split, plan, read

__all__ = ["Chunk", "Split", "from_table", "plan", "read"]
