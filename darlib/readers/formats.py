"""Chooses a file's reader from its first bytes."""

import re
from collections.abc import Callable, Iterator

from darlib.errors import DarError
from darlib.readers import (
    convokit,
    discourse,
    generic_csv,
    generic_json,
    generic_parquet,
    github,
    jsonfile,
    mbox,
    msdialog,
    parsing,
    reddit,
    stackexchange,
)
from darlib.readers.containers import PARQUET, SPREADSHEET
from darlib.readers.parsing import Batch, Parsed
from darlib.readers.source import FORMATS, NEWLINE, Source, UnrelatedError, damaged

Reader = Callable[[Source], Iterator[Parsed | Batch]]

_EMPTY = re.compile(rb"\s*(\[\s*\]\s*|\[\s*\[\s*\]\s*\]\s*)?\Z")
_JSON = re.compile(rb'\s*+([^\n]*\n\s*+)??(\[\s*){0,2}\{\s*["}]')  # the first line may be broken
_DATA = re.compile(r"\.(jsonl?|ndjson|[ct]sv|mbox|parquet|gz|bz2|xz|zst|7z|zip|tar|tgz)$|(posts|comments)\.xml$", re.I)
_MAY_BE_EMPTY = re.compile(r"\.(jsonl?|ndjson|[ct]sv|txt|mbox)(\.\w+)?$", re.I)

# A generic file may have a forum's keys as extra columns, so it is tried early. Topics come in such numbers that
# they go first.
_JSON_READERS: list[tuple[Callable[[Source], bool], Reader]] = [
    (discourse.has_topics, discourse.read),
    (generic_json.matches, generic_json.read),
    (discourse.has_loose_posts, discourse.read),
    (reddit.matches, reddit.read),
    (convokit.matches, convokit.read),
    (msdialog.matches, msdialog.read),
    (github.matches, github.read),
    (convokit.is_companion, lambda _: iter(())),
]

_OTHER_FILES = {
    re.escape(SPREADSHEET[:4]): "it is a spreadsheet or another office document. Save a spreadsheet as CSV",
    rb"(?:[^\0]\0){3}|(?:\0[^\0]){3}": "it looks like UTF-16 text. Set read.encoding to utf-16-le or utf-16-be",
    rb"(?i)\s*<(!doctype html|html)": "it is a web page, perhaps an error page that was saved in place of the data",
    rb"\s*<": "it is XML whose root element is not <posts>, <comments> or <users>",
    rb"(?ism)(?=.*^message-id:)[\w-]+: ": "it is one mail without the From line of an mbox",
    rb"\s*[\[{]": "it starts as JSON does, but with no object of named fields",
    rb"(?s).*[\0-\x08]": "it is binary data of an unknown kind",
    rb"": "it is text, but no line near its start is a header with several columns",
}


def _reader(source: Source) -> Reader | None:
    if source.head.startswith(PARQUET):
        return generic_parquet.read
    if _JSON.match(source.head, source.bom):
        for matches, reader in _JSON_READERS:
            if matches(source):
                return reader
        return generic_json.read
    if stackexchange.matches(source):
        return stackexchange.read
    if mbox.matches(source):
        return mbox.read
    return generic_csv.read if generic_csv.matches(source) else None


def boundary(source: Source) -> re.Pattern[bytes] | None:
    """What precedes each record of a text file that can be read in byte ranges; None for any other."""
    reader = _reader(source)
    if reader in (generic_json.read, reddit.read, github.read) and jsonfile.is_lines(source):
        return NEWLINE
    return stackexchange.BOUNDARY if reader is stackexchange.read else mbox.BOUNDARY if reader is mbox.read else None


def read(source: Source, named: bool) -> Iterator[Parsed | Batch]:
    if _EMPTY.match(source.head, source.bom) and source.is_short:
        if not _MAY_BE_EMPTY.search(source.name) and _DATA.search(source.name):
            raise damaged(source.name, "it is empty")
        source.reading.empty = True
        where = parsing.origin(source.name, [] if named else [0])
        return iter([parsing.rejected(where, "empty_file", left_out=True)])
    if reader := _reader(source):
        return reader(source)
    why = next(reason for start, reason in _OTHER_FILES.items() if re.match(start, source.head[source.bom : 4096]))
    raise (DarError if _DATA.search(source.name) else UnrelatedError)(
        f"{source.name} is in no format that darlib reads: {why}. {FORMATS}"
    )
