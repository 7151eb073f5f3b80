"""Forum dumps in, Arrow out: `plan` divides the inputs, and `read` turns a split into posts and rejects."""

from darlib.sources.chunks import Chunk
from darlib.sources.generic import from_table
from darlib.sources.splits import Split, plan, read

__all__ = ["Chunk", "Split", "from_table", "plan", "read"]
