"""Files by URI, on disk or on S3. Every write and move is atomic."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any, BinaryIO

from darlib.errors import DarError
from darlib.storage import disk
from darlib.storage.disk import File

__all__ = ["File"]


def is_s3(uri: str) -> bool:
    return uri.startswith("s3://")


def _backend(uri: str) -> Any:
    if is_s3(uri):
        from darlib.storage import s3  # boto3 takes a quarter of a second to import

        return s3
    if "://" in uri:
        raise DarError(f"{uri}: a URI is a path or s3://bucket/key")
    return disk


def absolute(uri: str) -> str:
    """The URI as another process, with another working directory, must be given it."""
    return _backend(uri).absolute(uri)


def open_file(uri: str) -> BinaryIO:
    """A seekable binary file. Raises FileNotFoundError."""
    return _backend(uri).open_file(uri)


def read(uri: str) -> bytes:
    """Raises FileNotFoundError."""
    return _backend(uri).read(uri)


def create(uri: str, durable: bool = True) -> AbstractContextManager[BinaryIO]:
    """A file that appears whole when the block ends, or not at all. A `durable` one survives a power cut."""
    return _backend(uri).create(uri, durable)


def write(uri: str, data: bytes | memoryview, durable: bool = True) -> None:
    with create(uri, durable) as file:
        file.write(data)


def exists(uri: str) -> bool:
    return _backend(uri).exists(uri)


def walk(uri: str) -> Iterator[File]:
    """The file at `uri`, or all the files below it, sorted by name; nothing if there is none."""
    return _backend(uri).walk(uri)


def move(source: str, target: str) -> None:
    """Replaces `target` in one step. Both are on the same storage."""
    _backend(source).move(source, target)


def delete(uri: str) -> None:
    """Deletes a file, or a folder with all in it, if it is there."""
    _backend(uri).delete(uri)


def lock(uri: str) -> AbstractContextManager[None]:
    """Holds the writer's lock at `uri`, or raises DarError if a live process does."""
    return _backend(uri).lock(uri)
