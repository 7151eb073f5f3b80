"""The records of a JSON file: one a line, an array, one object, or several of those in a row."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from darlib.errors import DarError
from darlib.readers import parsing
from darlib.readers.parsing import Batch, Parsed
from darlib.readers.source import FORMATS, NEWLINE, Source, not_text

Convert = Callable[[list[Any], pa.Table], Parsed]
Shortcut = Callable[[bytes, pa.Table], Parsed | None]
"""Reads a block of lines without Python objects, given their origin; None if it cannot."""

SHORTCUT_BYTES = 1 << 18  # below this, joining the records of several files is faster
_COLON = re.compile(rb"\s*:")
_SPACE = re.compile(r"\s*")
_ARRAY = re.compile(rb"\s*\[")
_INDENTED = re.compile(rb'\s*\{([^\n]*[{\[,])?[ \t\r]*\n\s*["}]')
_LENIENT = json.JSONDecoder(strict=False, parse_constant=lambda _: None)
_BROKEN = (msgspec.DecodeError, UnicodeDecodeError)


class Record(msgspec.Struct, gc=False):
    """Base of the formats' records. Their plain fields are Any, as dumps change types from row to row."""


def has(source: Source, *keys: str) -> bool:
    """Whether the file's start has all these keys. Within a string a quote is escaped, so text never matches."""
    for key in keys:
        at = source.head.find(quoted := f'"{key}"'.encode())
        while at >= 0 and not _COLON.match(source.head, at + len(quoted)):
            at = source.head.find(quoted, at + 1)
        if at < 0:
            return False
    return True


def is_lines(source: Source) -> bool:
    head, start = source.head, source.bom
    if _ARRAY.match(head, start) or (source.is_short and head.find(b"\n", 0, -2) < 0):
        return False
    return not _INDENTED.match(head, start)


@cache
def _decoder(kind: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind)


@contextmanager
def _depth_checked(source: Source) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise DarError(f"{source.name} has JSON nested far over 500 levels deep, as no post is. Remove it") from None


def _mended(data: bytes) -> list[bytes]:
    """Strict JSON for each value of what scripts write: NaN, half an emoji, raw tabs, values back to back."""
    text, values, at = data.decode().strip(), [], 0
    while at < len(text):
        value, at = _LENIENT.raw_decode(text, at)
        values.append(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
        at = _SPACE.match(text, at).end()  # type: ignore[union-attr]
    return values


def parse(source: Source, kind: Any) -> list[Any]:
    """Each top-level value of the whole file."""
    data = source.document
    with _depth_checked(source):
        with suppress(*_BROKEN):
            return [_decoder(kind).decode(data)]
        try:
            return [_decoder(kind).decode(value) for value in _mended(data)]
        except UnicodeDecodeError:
            raise not_text(source.name) from None
        except msgspec.ValidationError as error:
            raise DarError(f"{source.name} is JSON of another shape than expected ({error}). {FORMATS}") from None
        except (ValueError, msgspec.DecodeError) as error:
            raise DarError(f"{source.name} is cut short or is not JSON ({error}). Export it again. {FORMATS}") from None


def _one_by_one(
    source: Source, texts: Sequence[Any], positions: Sequence[int], kind: Any, convert: Convert
) -> Iterator[Parsed | Batch]:
    decode = _decoder(kind).decode
    records, kept = [], []
    failed: dict[str, list[int]] = {}
    for text, position in zip(texts, positions, strict=True):
        try:
            try:
                found = [decode(text)]
            except _BROKEN:
                found = [decode(value) for value in _mended(bytes(text).strip(b"\xef\xbb\xbf\0,\r\n"))]
            records += found
            kept += [position] * len(found)
        except (ValueError, msgspec.DecodeError) as error:
            reason = "not_utf8" if isinstance(error, UnicodeDecodeError) else "malformed"
            if not failed:
                source.reading.found = f"{source.name}, position {position}: {error}"
            failed.setdefault(reason, []).append(position)
    for reason, where in failed.items():
        yield parsing.rejected(parsing.origin(source.name, where), reason)
    yield Batch(convert, records, source.name, kept, sum(map(len, texts)))


def _lines(
    source: Source, at: int, block: bytes, kind: Any, convert: Convert, shortcut: Shortcut | None = None
) -> Iterator[Parsed | Batch]:
    data = np.frombuffer(block, np.uint8)
    edges = np.concatenate([[0], np.flatnonzero(data[:-1] == ord("\n")) + 1, [len(block)]])
    source.check_lengths(at, edges)
    if shortcut and len(block) > SHORTCUT_BYTES and (data[edges[:-1]] == ord("{")).all():
        parsed = shortcut(block, parsing.origin(source.name, edges[:-1] + at))
        if parsed:
            yield parsed
            return
    records = []
    with suppress(*_BROKEN):
        records = _decoder(kind).decode_lines(block)
    if len(records) == len(edges) - 1:
        yield Batch(convert, records, source.name, edges[:-1] + at, len(block))
    else:
        lines = block.split(b"\n")[: len(edges) - 1]
        yield from _one_by_one(source, lines, (edges[:-1] + at).tolist(), kind, convert)


def _document(source: Source, kind: Any, convert: Convert) -> Iterator[Parsed | Batch]:
    data = source.document
    if not _ARRAY.match(data):
        records = parse(source, kind)
        yield Batch(convert, records, source.name, range(len(records)), len(data))
        return
    if len(data) < 8 * parsing.BLOCK_BYTES:
        with suppress(*_BROKEN):
            records = _decoder(list[kind]).decode(data)
            yield Batch(convert, records, source.name, range(len(records)), len(data))
            return
    items = [item for array in parse(source, list[msgspec.Raw]) for item in array]
    step = max(len(items) * parsing.BLOCK_BYTES // len(data), 1)
    for start in range(0, len(items), step):
        some = items[start : start + step]
        yield from _one_by_one(source, some, range(start, start + len(some)), kind, convert)


def read(source: Source, kind: Any, convert: Convert, shortcut: Shortcut | None = None) -> Iterator[Parsed | Batch]:
    """Positions are byte offsets in a file of lines, else the records' numbers from 0."""
    with _depth_checked(source):
        if is_lines(source):
            for at, block in source.blocks(NEWLINE):
                yield from _lines(source, at, block, kind, convert, shortcut)
        else:
            yield from _document(source, kind, convert)


def sample(source: Source) -> list[dict[str, Any]]:
    """The file's first records, whatever part of it is to be read."""
    with _depth_checked(source):
        if is_lines(source):
            pieces = _lines(source, 0, source.first_block(NEWLINE), dict, NotImplemented)
        else:
            pieces = _document(source, dict, NotImplemented)
        return next((piece.records for piece in pieces if isinstance(piece, Batch)), [])
