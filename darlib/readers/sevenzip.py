"""The members of a .7z archive as streams. py7zr only pushes bytes, so a thread hands them over a queue."""

import queue
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from types import ModuleType
from typing import IO, Any

from darlib.errors import DarError
from darlib.readers.parsing import BLOCK_BYTES

# py7zr imports these two at once, but needs them only for programs and for Deflate64. `make` leaves them out where
# they would have to be compiled.
_ABSENT_CODECS = [name for name in ("bcj", "inflate64") if name not in sys.modules and not find_spec(name)]
sys.modules.update({name: ModuleType(name) for name in _ABSENT_CODECS})

import py7zr  # noqa: E402
from py7zr.io import NullIO, WriterFactory  # noqa: E402


class _Pipe(NullIO, WriterFactory):
    """Carries each member's name and then its bytes; at the end None, or what went wrong."""

    def __init__(self) -> None:
        self.items: queue.Queue[str | bytes | Exception | None] = queue.Queue(4)
        self.abandoned = False
        self.next: str | bytes | None = b""

    def create(self, filename: str) -> _Pipe:
        self.items.put(filename)
        return self

    def write(self, data: bytes | bytearray) -> int:
        for start in range(0, len(data), BLOCK_BYTES):
            if self.abandoned:
                raise BrokenPipeError
            self.items.put(bytes(memoryview(data)[start : start + BLOCK_BYTES]))
        return len(data)

    def fill(self, file: Any, wanted: Callable[[str], bool]) -> None:
        try:
            with py7zr.SevenZipFile(file) as archive:
                archive.extract(targets=set(filter(wanted, archive.getnames())), factory=self)
            self.items.put(None)
        except Exception as error:
            if isinstance(error, AttributeError) and getattr(error.obj, "__name__", "") in _ABSENT_CODECS:
                error = DarError("a .7z input needs a rare codec. Unpack it, or run: pip install pybcj inflate64")
            self.items.put(error)

    def take(self, _: int = 0) -> bytes:
        """The next bytes of the current member."""
        if isinstance(self.next, bytes):
            item = self.items.get()
            if isinstance(item, Exception):
                raise item
            self.next = item
        return self.next if isinstance(self.next, bytes) else b""


def members(file: IO[bytes], wanted: Callable[[str], bool]) -> Iterator[tuple[str, Callable[[int], bytes]]]:
    pipe = _Pipe()
    thread = threading.Thread(target=pipe.fill, args=(file, wanted), daemon=True)
    thread.start()
    try:
        while True:
            while pipe.take():
                pass
            if not isinstance(name := pipe.next, str):
                return
            pipe.next = b""
            yield name, pipe.take
    finally:
        pipe.abandoned = True
        with suppress(queue.Empty):  # makes room for the thread's last items
            while True:
                pipe.items.get_nowait()
