"""Files by URI, on disk or on S3. Every write and move is atomic."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any, BinaryIO

from darlib.errors import DarError
from darlib.storage import disk
from darlib.storage.disk import THREADS, File

__all__ = ["THREADS", "File"]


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


def open_file(uri: str, ahead: range = range(0)) -> BinaryIO:
    """A seekable binary file, which fetches the bytes in `ahead` by few requests. Raises FileNotFoundError."""
    return _backend(uri).open_file(uri, ahead)


def read(uri: str, span: range | None = None) -> bytes:
    """The whole file, or these bytes of it. Raises FileNotFoundError."""
    return _backend(uri).read(uri, span)


def create(uri: str, durable: bool = True) -> AbstractContextManager[BinaryIO]:
    """A file that appears whole when the block ends, or not at all. A `durable` one survives a power cut."""
    return _backend(uri).create(uri, durable)


def write(uri: str, data: bytes | memoryview, durable: bool = True) -> None:
    with create(uri, durable) as file:
        file.write(data)


def sync(uris: Sequence[str]) -> None:
    """Makes these files' contents, and these folders' lists of files, survive a power cut."""
    disk.sync([uri for uri in uris if not is_s3(uri)])


def overlapped[T, R](uri: str, load: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Maps a function that reads from the storage of `uri`. On S3 several calls wait at once."""
    with ThreadPoolExecutor(THREADS) as pool:
        yield from pool.map(load, items, buffersize=THREADS) if is_s3(uri) else map(load, items)


def exists(uri: str) -> bool:
    return _backend(uri).exists(uri)


def walk(uri: str) -> Iterator[File]:
    """The file at `uri`, or all the files below it, sorted by name; nothing if there is none."""
    return _backend(uri).walk(uri)


def move(sources: Sequence[str], targets: Sequence[str]) -> None:
    """Replaces each target in one step, in no set order. All are on the same storage."""
    if sources:
        _backend(sources[0]).move(sources, targets)


def delete(uri: str) -> None:
    """Deletes a file, or a folder with all in it, if it is there."""
    _backend(uri).delete(uri)


def lock(uri: str) -> AbstractContextManager[Callable[[], object]]:
    """Holds the writer's lock at `uri`, or raises DarError if a live process does.

    It gives a function that returns only if the lock is still held.
    """
    return _backend(uri).lock(uri)
