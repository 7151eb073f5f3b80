"""An output on S3 as a file system for DuckDB, whose own S3 reader is an extension to download."""

from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import Any, BinaryIO

from fsspec import AbstractFileSystem

from darlib import storage

ROOT = "dar://output"


class Remote(AbstractFileSystem):
    """Read-only. ROOT stands for the output's URI, so that no character of that is taken for a wildcard."""

    protocol = "dar"
    cachable = False

    def __init__(self, uri: str) -> None:
        super().__init__()
        self.uri = uri
        self.sizes: dict[str, int] = {}

    def glob(self, path: str, **options: Any) -> list[str]:
        folder = path.partition("*")[0].rpartition("/")[0]
        found = {ROOT + file.uri.removeprefix(self.uri): file.size for file in storage.walk(self._locate(folder))}
        self.sizes |= found
        return [name for name in found if fnmatchcase(name, path)]

    def info(self, path: str, **options: Any) -> dict[str, Any]:
        return {"name": path, "size": self.sizes[path], "type": "file"}

    def modified(self, path: str) -> datetime:
        """DuckDB asks only for the sake of its cache, which is off."""
        return datetime.now(UTC)

    def open(self, path: str, mode: str = "rb", **options: Any) -> BinaryIO:
        return storage.open_file(self._locate(path))

    def _locate(self, path: str) -> str:
        return self.uri + path.removeprefix(ROOT)
