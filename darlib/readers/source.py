"""One file's bytes, whether it lies in a folder or is being unpacked, and their division into records."""

import codecs
import io
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import IO, Any

import numpy as np

from darlib.config import ReadSettings
from darlib.errors import DarError
from darlib.readers.parsing import BLOCK_BYTES, too_long

HEAD_BYTES = 1 << 20
NEWLINE = re.compile(rb"\n")
_STEP_BYTES = 1 << 16

FORMATS = (
    "darlib reads Stack Exchange XML, Discourse, Reddit and GitHub JSON, mbox, ConvoKit, MSDialog, "
    "and JSONL, CSV or Parquet with the columns thread_id, post_id and body"
)


class UnrelatedError(DarError):
    """The file holds no posts. That is an error only if the user named it."""


@dataclass
class Reading:
    """What the files of one split share."""

    settings: ReadSettings
    sources: Callable[[], Iterator[Source]]
    """Goes through the split's files anew, for the formats that refer from one file to another."""
    memory: dict[str, Any] = field(default_factory=dict)
    found: str = ""
    """What the latest file held, for the error if no post comes of any."""
    empty: bool = False
    """An input was an empty file, as on a night without posts."""


def damaged(name: str, cause: object) -> DarError:
    return DarError(f"{name} is cut short or damaged ({cause}). Fetch or export it again")


def not_text(name: str) -> DarError:
    return DarError(f"{name} is not UTF-8. Save it as UTF-8, or set read.encoding (such as cp1252 or utf-16)")


class Source(io.RawIOBase):
    """A stream whose first megabyte can be looked at before it is read."""

    def __init__(
        self, name: str, read: Callable[[int], bytes], reading: Reading, file: IO[bytes] | None = None
    ) -> None:
        self.name, self.reading, self.settings, self._read = name, reading, reading.settings, read
        self.file = file
        """The same bytes with random access, if they are not being unpacked."""
        self.span: tuple[int, int] | None = None
        """Only the records that start in this range are wanted. Without `file`, the stream must stand at its start."""
        self.shift = 0
        """What to add to an offset to get the position in the original file, if this is a piece of one."""
        self.offset = 0
        """Where the last of `blocks` ended."""
        self._ahead = b""
        self.head = self.read(HEAD_BYTES)
        self._ahead = self.head + self._ahead
        self.bom = len(codecs.BOM_UTF8) if self.head.startswith(codecs.BOM_UTF8) else 0
        self.is_short = len(self.head) < HEAD_BYTES

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        """Exactly `size` bytes, unless the stream ends."""
        parts = [self._ahead[:size]] if self._ahead else []
        size, self._ahead = size - sum(map(len, parts)), self._ahead[size:]
        while size > 0 and (more := self._read(size)):
            parts.append(more[:size])
            size, self._ahead = size - len(more), more[size:]
        return b"".join(parts)

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    @contextmanager
    def random_access(self) -> Iterator[IO[bytes]]:
        if self.file:
            self.file.seek(0)
            yield self.file
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(self, copy, BLOCK_BYTES)
            copy.seek(0)
            yield copy

    @cached_property
    def document(self) -> bytes:
        if self.is_short and len(self.head) <= self.settings.max_document_bytes:
            return self.head[self.bom :]
        whole = io.BytesIO()
        self.read(self.bom)
        while whole.write(self.read(BLOCK_BYTES)):
            if whole.tell() > self.settings.max_document_bytes:
                raise DarError(
                    f"{self.name} is one JSON document of more than {self.settings.max_document_bytes:,} bytes. "
                    "Write it as one record a line, or raise read.max_document_bytes"
                )
        return whole.getvalue()

    def _through(self, boundary: re.Pattern[bytes], at: int) -> bytes:
        """Reads on to the end of the next boundary, or of the stream."""
        data, step = b"", _STEP_BYTES
        while more := self.read(step):
            data, step = data + more, step * 2
            if found := boundary.search(data):
                self._ahead = data[found.end() :] + self._ahead
                return data[: found.end()]
            if len(data) > self.settings.max_record_bytes + _STEP_BYTES:
                raise too_long(self.name, at, self.settings)
        return data

    def first_block(self, boundary: re.Pattern[bytes]) -> bytes:
        """The head with the rest of its last record, still to be read."""
        data = self.read(HEAD_BYTES) + self._through(boundary, 0)
        self._ahead = data + self._ahead
        return data[self.bom :]

    def peek(self) -> bytes:
        """The next few thousand bytes, still to be read."""
        data = self.read(_STEP_BYTES)
        self._ahead = data + self._ahead
        return data

    def blocks(self, boundary: re.Pattern[bytes], size: int = BLOCK_BYTES) -> Iterator[tuple[int, bytes]]:
        """Runs of whole records, each with its offset. `boundary` matches the one byte before a record."""
        at, stop = self.span or (0, 1 << 62)
        if at and self.file:
            self.file.seek(at - 1)
            self._ahead = b""
            at += len(self._through(boundary, at)) - 1
        while at < stop:
            block = self.read(min(size, stop - at - 1))
            block += self._through(boundary, at + len(block))
            if not block:
                return
            yield (at + self.shift, block) if at else (self.bom, block[self.bom :])
            at = self.offset = at + len(block)

    def check_lengths(self, at: int, edges: np.ndarray) -> None:
        """`edges` are where a block's records start, and where the last ends."""
        if len(over := np.flatnonzero(np.diff(edges) > self.settings.max_record_bytes)):
            raise too_long(self.name, at + int(edges[over[0]]), self.settings)
