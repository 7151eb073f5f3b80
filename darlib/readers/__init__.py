"""Forum dumps in, Arrow out: `plan` divides the inputs, and `read` turns a split into posts and rejects."""

from darlib.readers.generic import from_table
from darlib.readers.parsing import Parsed
from darlib.readers.splits import Split, Unpacked, plan, read, read_or_unpack, read_unpacked

__all__ = ["Parsed", "Split", "Unpacked", "from_table", "plan", "read", "read_or_unpack", "read_unpacked"]
