"""Finds the splits that --data names, and loads a small one into memory."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from darlib import readers, storage
from darlib.config import JobSettings, ReadSettings
from darlib.errors import DarError
from darlib.tagger import to_threads
from darlib.threads import Threads


class Files(NamedTuple):
    train: list[str]
    dev: list[str]
    unlabelled: list[str]
    test: list[str]
    thread_states: list[str]


def find(path: str) -> Files:
    """A folder's files or subfolders named as the fields of Files; any other path is all of one split."""
    children = sorted({file.uri.removeprefix(f"{path}/").split("/")[0] for file in storage.walk(path)})
    if not children:
        raise DarError(f"{path}: no such file, or an empty folder")
    names = {f"{path}/{child}": child.split(".")[0].replace("-", "_") for child in children}
    files = Files(*([uri for uri, name in names.items() if name == split] for split in Files._fields))
    return files if any(files) else Files([path], [], [], [path], [])


def _parsed(inputs: Sequence[str], settings: ReadSettings) -> Iterator[readers.Parsed]:
    for split in readers.plan([storage.absolute(uri) for uri in inputs], settings):
        yield from readers.read(split, settings)


def fallback_forum(inputs: Sequence[str], settings: ReadSettings) -> str | None:
    """A model stores no forum's name, so data that names none needs no --forum."""
    if not inputs:
        raise DarError("the data folder has a dev or test split but none named train")
    first = next((parsed.posts for parsed in _parsed(inputs, settings) if len(parsed.posts)), None)
    return "forum" if first is not None and first["forum"].null_count == len(first) else None


def load(inputs: Sequence[str], settings: JobSettings) -> Threads:
    threads = to_threads(list(_parsed(inputs, settings.read)))
    if settings.forum is None:
        return threads
    return Threads.ordered(
        threads.posts.set_column(0, threads.posts.field(0), pa.repeat(settings.forum, len(threads.posts)))
    )
