"""Storage on a file system."""

import fcntl
import os
import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from darlib.errors import DarError

THREADS = 16
"""How many files are read, written or synced at once, so that their waits overlap."""


class File(NamedTuple):
    uri: str
    size: int
    version: str
    """Changes whenever the content does."""


def busy(uri: str) -> DarError:
    return DarError(f"another run is writing here (it holds {uri}). Try again when it has ended")


def absolute(uri: str) -> str:
    return os.path.abspath(uri)


def open_file(uri: str, ahead: range) -> BinaryIO:
    return open(uri, "rb")


def read(uri: str, span: range | None) -> bytes:
    with open(uri, "rb") as file:
        file.seek(span.start if span else 0)
        return file.read(len(span) if span else -1)


@contextmanager
def create(uri: str, durable: bool) -> Iterator[BinaryIO]:
    folder = Path(uri).parent
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / f".{uuid.uuid4().hex}.tmp"
    try:
        with open(draft, "wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(draft, uri)
    finally:
        draft.unlink(missing_ok=True)
    if durable:
        _sync(folder)


def exists(uri: str) -> bool:
    return os.path.isfile(uri)


def _unless_missing(error: OSError) -> None:
    """A folder that cannot be listed must not pass for an empty one."""
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise error


def walk(uri: str) -> Iterator[File]:
    folders = os.walk(uri, onerror=_unless_missing, followlinks=True)
    paths = [uri] if exists(uri) else [os.path.join(top, name) for top, _, names in folders for name in names]
    for path in sorted(paths):
        status = os.stat(path)
        yield File(path, status.st_size, f"{status.st_mtime_ns}-{status.st_ctime_ns}")


def move(sources: Sequence[str], targets: Sequence[str]) -> None:
    for folder in (folders := set(map(os.path.dirname, targets))):
        os.makedirs(folder, exist_ok=True)
    for source, target in zip(sources, targets, strict=True):
        os.replace(source, target)
    sync(list(folders))


def delete(uri: str) -> None:
    if os.path.isdir(uri):
        shutil.rmtree(uri)
    else:
        Path(uri).unlink(missing_ok=True)


@contextmanager
def lock(uri: str) -> Iterator[Callable[[], object]]:
    """The kernel drops a flock when its holder dies. The file goes afterwards, as do empty folders made for it."""
    path = Path(uri)
    made = [folder for folder in path.parents if not folder.exists()]
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not os.path.samestat(os.fstat(file.fileno()), path.stat()):  # its last holder has just removed it
                raise busy(uri)
        except BlockingIOError, FileNotFoundError:
            raise busy(uri) from None
        try:
            yield lambda: None
        finally:
            path.unlink(missing_ok=True)
            with suppress(OSError):
                for folder in made:
                    folder.rmdir()


def sync(uris: Sequence[str]) -> None:
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(_sync, uris))


def _sync(uri: Path | str) -> None:
    handle = os.open(uri, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
