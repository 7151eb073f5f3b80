"""The generic columns as CSV, with whatever a spreadsheet puts around them."""

import csv
import io
import re
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib.errors import DarError
from darlib.readers import generic, parsing
from darlib.readers.generic import Layout
from darlib.readers.parsing import Parsed
from darlib.readers.source import HEAD_BYTES, Source, not_text
from darlib.text.spreadsheet import FORMULA, GUARD

DELIMITERS = ",;\t|"
TITLE_LINES = 30
_NO_TABLE = re.compile(rb"\s*[\[{]|[^\n]*[\0-\x08]")
_BACKSLASH_QUOTE = re.compile(rb'\\"[^",;\t|\r\n]')
"""Where quotes are doubled, one in a quoted field is followed by another or by the field's end."""
_END = "\x1edarlib: end of file"


class _Header(NamedTuple):
    score: tuple[int, int]
    names: list[str]
    delimiter: str
    lines: list[bytes]
    """The header's, and those above it."""


def _header(source: Source) -> _Header:
    """The line, and the delimiter, that give the most known columns."""
    lines = source.head[source.bom : 1 << 16].splitlines(keepends=True)[:TITLE_LINES]
    best = _Header((0, 0), [], ",", [])
    for number, line in enumerate(lines, 1):
        for delimiter in DELIMITERS:
            cells = next(csv.reader([line.decode(errors="replace")], delimiter=delimiter, skipinitialspace=True), [])
            names = [cell.strip() for cell in cells]
            known = len(generic.locate(names, source.settings))
            score = (known, 0) if known > 1 else (0, len(names) if number == 1 else 0)
            if score > best.score:
                best = _Header(score, names, delimiter, lines[:number])
        if best.score[0] > 2:
            break
    return best


def matches(source: Source) -> bool:
    if b"\0" in source.head[:8] or source.head[source.bom :].lstrip().startswith(b"<"):
        return False
    known, cells = _header(source).score
    return known > 1 or (cells > 1 and not _NO_TABLE.match(source.head, source.bom))


class _Rows(io.RawIOBase):
    """The rows, and then one of our own: Arrow takes a quote left open for a field that runs to the end."""

    def __init__(self, source: Source) -> None:
        self.source, self.ending = source, f"\n{_END}\n".encode()
        self.abandoned, self.last_bytes = False, b""

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        data = b"" if self.abandoned else self.source.read(size)
        if not self.source.settings.csv_escape and _BACKSLASH_QUOTE.search(self.last_bytes + data):
            raise DarError(
                f"{self.source.name} has a quote after a backslash, as Spark and MySQL write one within a field. "
                "Set read.csv_escape=backslash, or read.csv_escape=quote if the backslash is part of the text"
            )
        self.last_bytes = data[-2:]
        if len(data) < size:
            data, self.ending = data + self.ending[: size - len(data)], self.ending[size - len(data) :]
        return data


def _batches(source: Source, header: _Header, ragged: list[int]) -> Generator[tuple[pa.RecordBatch, np.ndarray]]:
    """Rows of text with their numbers as a spreadsheet shows them. Those of another width go to `ragged`."""
    from pyarrow import csv as arrow_csv

    skipped: list[int] = []
    above, ended = len(header.lines), False

    def skip(row: Any) -> str:
        nonlocal ended
        ended = row.text == _END
        skipped.append(above + row.number)
        if not ended and row.text.strip(f' \t"{header.delimiter}'):
            ragged.append(above + row.number)
        return "skip"

    source.read(source.bom + sum(map(len, header.lines)))
    rows = _Rows(source)
    names = [f"{index}" for index in range(len(header.names))]
    used = {str(header.names.index(name)) for name in generic.locate(header.names, source.settings).values()}
    block = HEAD_BYTES if source.is_short else max(source.settings.max_record_bytes // 16, HEAD_BYTES)
    reader = None
    try:
        reader = arrow_csv.open_csv(
            rows,
            arrow_csv.ReadOptions(column_names=names, block_size=block, use_threads=False),
            arrow_csv.ParseOptions(
                delimiter=header.delimiter,
                escape_char=source.settings.csv_escape == "backslash" and "\\",
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=skip,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(used, pa.string()), include_columns=sorted(used)),
        )
        number = above + 1
        for batch in reader:
            numbers = np.setdiff1d(np.arange(number, number + len(batch) + len(skipped)), skipped, True)[: len(batch)]
            number = int(numbers.max(initial=number - 1)) + 1
            skipped[:] = [later for later in skipped if later >= number]
            yield batch.rename_columns([header.names[int(name)] for name in batch.schema.names]), numbers
    except pa.ArrowInvalid as error:
        if "UTF8" in str(error):
            raise not_text(source.name) from None
        raise DarError(
            f"{source.name} has a quote that is never closed, or a row of more than {block:,} bytes. "
            "Mend it, or raise read.max_record_bytes, which allows a CSV row a sixteenth"
        ) from error
    finally:
        rows.abandoned = True
        with suppress(pa.ArrowException, DarError):  # Arrow reads ahead on a thread, which must not outlive the file
            for _ in reader or ():
                pass
    if not ended:
        raise DarError(
            f"{source.name} ends inside a quoted field: it is cut short, or a quote is never closed. Export it again"
        )


def _unguarded(sample: pa.RecordBatch) -> pa.RecordBatch:
    """Without the apostrophes that `dar sample` puts before text that looks like a formula."""
    cells = [pc.replace_substring_regex(column, f"^{GUARD}{FORMULA}", r"\1") for column in sample.columns]
    return pa.record_batch(cells, sample.schema)


def read(source: Source) -> Iterator[Parsed]:
    header = _header(source)
    source.reading.found = generic.shown(header.names)
    if "post_id" not in generic.locate(header.names, source.settings):
        raise generic.lacking(source.name, header.names, source.settings)
    spaced = f"{header.delimiter} ".encode()
    if spaced in header.lines[-1] and re.search(re.escape(spaced) + rb'+"[^"]', source.head):
        raise DarError(f"{source.name} has spaces before quotes, which makes the quotes text. Save it without them")
    ragged: list[int] = []
    layout = None
    with closing(_batches(source, header, ragged)) as batches:
        for batch, numbers in batches:
            blanks = (pc.or_(pc.equal(cells, ""), pc.equal(cells, " ")) for cells in batch.columns)
            filled = pc.invert(reduce(pc.and_, blanks))
            if filled.false_count:
                batch, numbers = batch.filter(filled), numbers[np.asarray(filled)]
            if "indoubt" in map(generic.folded, header.names):
                batch = _unguarded(batch)
            if len(batch):
                layout = layout or Layout.of(source.name, header.names, batch.column, source.settings)._replace(
                    serials=True
                )
                yield layout.table(batch, parsing.origin(source.name, numbers))
    yield parsing.rejected(parsing.origin(source.name, ragged), "wrong_field_count")
