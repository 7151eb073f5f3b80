"""An output on S3 as a file system for DuckDB, whose own S3 reader is an extension to download."""

import io
import threading
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from fsspec import AbstractFileSystem

from darlib import storage

ROOT = "dar://output"
_WHOLE_BYTES, _OPEN_FILES = 1 << 20, 256


class _Object:
    """One version of a file, shared by all of DuckDB's handles on it.

    DuckDB's threads each seek and then read, and interleave while one waits for S3, so each has its own position.
    """

    def __init__(self, file: storage.File) -> None:
        self.stream = io.BytesIO(storage.read(file.uri)) if file.size <= _WHOLE_BYTES else storage.open_file(file.uri)
        self.lock = threading.Lock()
        self.positions: dict[int, int] = {}

    def seek(self, position: int) -> None:
        self.positions[threading.get_ident()] = position

    def tell(self) -> int:
        return self.positions.get(threading.get_ident(), 0)

    def read(self, size: int) -> bytes:
        with self.lock:
            self.stream.seek(self.tell())
            data = self.stream.read(size)
        self.seek(self.tell() + len(data))
        return data

    def close(self) -> None:
        """It stays open for the next query."""


class Remote(AbstractFileSystem):
    """Read-only. ROOT stands for the output's URI, so that no character of that is taken for a wildcard."""

    protocol = "dar"
    cachable = False

    def __init__(self, uri: str) -> None:
        super().__init__()
        self.uri = uri
        self.files: dict[str, storage.File] = {}
        self.opened = lru_cache(_OPEN_FILES)(_Object)

    def glob(self, path: str, **options: Any) -> list[str]:
        folder = self.uri + path.removeprefix(ROOT).partition("*")[0].rpartition("/")[0]
        found = {ROOT + file.uri.removeprefix(self.uri): file for file in storage.walk(folder)}
        self.files |= found
        return [name for name in found if fnmatchcase(name, path)]

    def info(self, path: str, **options: Any) -> dict[str, Any]:
        return {"name": path, "size": self.files[path].size, "type": "file"}

    def modified(self, path: str) -> datetime:
        """DuckDB asks only for the sake of its cache, which is off."""
        return datetime.now(UTC)

    def open(self, path: str, mode: str = "rb", **options: Any) -> _Object:
        return self.opened(self.files[path])
