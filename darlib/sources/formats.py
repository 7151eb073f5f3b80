"""Chooses a file's reader from its first bytes."""

import re
from collections.abc import Callable, Iterator

from darlib.errors import DarError
from darlib.sources import (
    chunks,
    convokit,
    discourse,
    generic_csv,
    generic_json,
    generic_parquet,
    github,
    jsonfile,
    mbox,
    msdialog,
    reddit,
    stackexchange,
)
from darlib.sources.chunks import Batch, Chunk
from darlib.sources.containers import PARQUET
from darlib.sources.source import Source, UnrelatedError, damaged

Reader = Callable[[Source], Iterator[Chunk | Batch]]

_EMPTY = re.compile(rb"\s*(\[\s*\]\s*)?\Z")
_JSON = re.compile(rb'\s*(\[\s*)?\{\s*["}]')
_DATA = re.compile(r"\.(jsonl?|ndjson|[ct]sv|mbox|parquet|gz|bz2|xz|zst|7z|zip|tar|tgz)$|(posts|comments)\.xml$", re.I)
_MAY_BE_EMPTY = re.compile(r"\.(jsonl?|ndjson|[ct]sv|txt|mbox)(\.\w+)?$", re.I)


def _reader(source: Source) -> Reader | None:
    if source.head.startswith(PARQUET):
        return generic_parquet.read
    if _JSON.match(source.head, source.bom):
        if not generic_json.matches(source):
            for kind in (discourse, msdialog, convokit, reddit, github):
                if kind.matches(source):
                    return kind.read
            if convokit.is_companion(source):
                return lambda _: iter(())
        return generic_json.read
    if stackexchange.matches(source):
        return stackexchange.read
    if mbox.matches(source):
        return mbox.read
    if generic_json.matches(source):  # the first line is broken
        return generic_json.read
    return generic_csv.read if generic_csv.matches(source) else None


def divisible(source: Source) -> bool:
    """Whether a plain text file can be read in byte ranges."""
    reader = _reader(source)
    by_line = reader in (generic_json.read, reddit.read, github.read) and jsonfile.is_lines(source)
    return by_line or reader in (stackexchange.read, mbox.read)


def read(source: Source, named: bool) -> Iterator[Chunk | Batch]:
    if _EMPTY.match(source.head, source.bom) and source.is_short:
        if not _MAY_BE_EMPTY.search(source.name) and _DATA.search(source.name):
            raise damaged(source.name, "it is empty")
        source.reading.empty |= named
        where = chunks.origin(source.name, [] if named else [0])
        return iter([chunks.rejected(where, "empty_file", left_out=True)])
    if reader := _reader(source):
        return reader(source)
    raise (DarError if _DATA.search(source.name) else UnrelatedError)(
        f"{source.name} is in no format that darlib reads; docs/inputs.md lists them. If it is text that is "
        "not UTF-8, set read.encoding (such as utf-16); if it is a spreadsheet, save it as CSV"
    )
