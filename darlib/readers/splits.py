"""Divides the inputs into splits, and reads one."""

import codecs
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import IO, Any, NamedTuple

import msgspec

from darlib import storage
from darlib.config import ReadSettings
from darlib.errors import DarError
from darlib.readers import containers, discourse, formats, parsing
from darlib.readers.parsing import Batch, Parsed
from darlib.readers.source import FORMATS, HEAD_BYTES, Reading, Source, UnrelatedError

SAMPLED_FILES = 16


class InputFile(msgspec.Struct, array_like=True, frozen=True):
    uri: str
    size: int
    named: bool
    """The user named this very file, so it must hold posts."""
    span: tuple[int, int] | None = None


class Split(msgspec.Struct):
    files: list[InputFile]
    whole: bool = False
    """It is all that the run reads, so finding no post in it is an error."""


class Unpacked(NamedTuple):
    """Whole records of a compressed file, which another task can parse."""

    name: str
    content: bytes
    """The file's start, which tells its format; then the records; then the start of what follows them."""
    start: int
    stop: int
    position: int
    """Of the first record, in the unpacked file."""


def _open(file: InputFile) -> IO[bytes]:
    start, stop = file.span or (0, file.size)
    try:
        if file.size < HEAD_BYTES:
            return io.BytesIO(storage.read(file.uri))
        # A range's last record ends after it.
        return storage.open_file(file.uri, range(max(start - 1, 0), stop + 2 * HEAD_BYTES))
    except OSError as error:
        raise DarError(f"{file.uri}: {error.strerror}. Check the path and its permissions") from error


def _sources(files: Sequence[InputFile], reading: Reading) -> Iterator[tuple[InputFile, Source]]:
    for file, opened in zip(files, storage.overlapped(files[-1].uri if files else "", _open, files), strict=True):
        with opened:
            outer = Source(containers.printable(file.uri), opened.read, reading, opened)
            outer.span = file.span
            for source in containers.unpack(outer, file.size):
                yield file, source


def _reading(files: Sequence[InputFile], settings: ReadSettings) -> Reading:
    reading: Reading = Reading(settings, lambda: (source for _, source in _sources(files, reading)))
    return reading


def _list(inputs: Sequence[str]) -> list[InputFile]:
    files: dict[str, InputFile] = {}
    for uri in inputs:
        found = [file for file in storage.walk(uri) if containers.wanted(file.uri[len(uri) :])]
        if not found:
            raise DarError(f"{uri}: no such file, nor a folder with a dump in it. Check the path")
        files |= {file.uri: InputFile(file.uri, file.size, file.uri == uri) for file in found}
    return list(files.values())


def _look(file: InputFile, settings: ReadSettings) -> Source:
    """The file's start, as it is stored."""
    with _open(msgspec.structs.replace(file, span=(0, 0))) as opened:
        return Source(file.uri, opened.read, _reading([], settings))


def _divisible(file: InputFile, settings: ReadSettings) -> bool:
    source = _look(file, settings)
    is_plain = containers.encoding(source) == "utf-8" and not containers.opener(source.head)
    return source.head.startswith(containers.PARQUET) or (is_plain and bool(formats.boundary(source)))


def _refer_to_each_other(files: Sequence[InputFile], settings: ReadSettings) -> bool:
    """A sample of the files tells, since opening each of 100,000 would not be cheap."""
    candidates = [file for file in files if ".json" in file.uri[-12:].lower()]
    if any(file.uri.endswith("/conversations.json") for file in candidates):
        return True
    for file in candidates[:: len(candidates) // SAMPLED_FILES + 1]:
        for source in _reading([file], settings).sources():
            if discourse.has_loose_posts(source):
                return True
            break
    return False


def plan(inputs: Sequence[str], settings: ReadSettings) -> list[Split]:
    """Splits in input order."""
    try:
        codecs.lookup(settings.encoding)
    except LookupError:
        raise DarError(f"read.encoding: there is no encoding {settings.encoding!r}. Try cp1252 or utf-16") from None
    files = _list(inputs)
    if sum(file.size for file in files) <= settings.split_bytes or _refer_to_each_other(files, settings):
        return [Split(files, whole=True)]
    groups: list[list[InputFile]] = []
    room = 0
    for file in files:
        if file.size > settings.split_bytes and _divisible(file, settings):
            count = -(-file.size // settings.split_bytes)
            spans = [(file.size * index // count, file.size * (index + 1) // count) for index in range(count)]
            groups += [[msgspec.structs.replace(file, span=span)] for span in spans]
            room = 0
            continue
        if file.size >= room:
            groups.append([])
            room = settings.split_bytes
        groups[-1].append(file)
        room -= file.size
    return [Split(group, whole=len(groups) == 1) for group in groups]


def _parse_start_and_unpack_rest(source: Source, named: bool) -> Iterator[Parsed | Batch | Unpacked]:
    """Unpacking cannot be shared out, but it is several times faster than parsing, which can."""
    if source.file or source.is_short or not (boundary := formats.boundary(source)):
        yield from formats.read(source, named)
        return
    head, source.span = source.first_block(boundary), (0, source.settings.split_bytes)
    yield from formats.read(source, named)
    source.span = source.offset, 1 << 62
    for position, block in source.blocks(boundary, source.settings.split_bytes):
        yield Unpacked(source.name, b"".join([head, block, source.peek()]), len(head), len(head) + len(block), position)


def read_unpacked(piece: Unpacked, settings: ReadSettings) -> Iterator[Parsed]:
    source = Source(piece.name, (opened := io.BytesIO(piece.content)).read, _reading([], settings), opened)
    source.span, source.shift = (piece.start, piece.stop), piece.position - piece.start
    return parsing.regroup(formats.read(source, named=True), settings)


def _pieces(split: Split, reading: Reading) -> Iterator[Any]:
    for file, source in _sources(split.files, reading):
        named = file.named and source.name == containers.printable(file.uri)
        try:
            yield from _parse_start_and_unpack_rest(source, named)
        except UnrelatedError as error:
            if named:
                raise
            reading.found = str(error)
            if not (file.span and file.span[0]):
                yield parsing.rejected(parsing.origin(source.name, [0]), "unrelated_file", left_out=True)


def read(split: Split, settings: ReadSettings) -> Iterator[Parsed]:
    """All of the split, in this process."""
    for piece in read_or_unpack(split, settings):
        yield from read_unpacked(piece, settings) if isinstance(piece, Unpacked) else [piece]


def read_or_unpack(split: Split, settings: ReadSettings) -> Iterator[Parsed | Unpacked]:
    reading = _reading(split.files, settings)
    has_posts = False
    reasons: Counter[str] = Counter()
    for is_unpacked, pieces in groupby(_pieces(split, reading), lambda piece: isinstance(piece, Unpacked)):
        for piece in pieces if is_unpacked else parsing.regroup(pieces, settings):
            if not (has_posts := has_posts or is_unpacked or len(piece.posts) > 0):
                reasons.update(piece.rejects["reason"].to_pylist())
            yield piece
    if split.whole and not has_posts and (reasons.keys() - {"empty_file"} or not reading.empty):
        first = split.files[0]
        counts = ", ".join(f"{count} {reason}" for reason, count in reasons.most_common()) or "no rows"
        found = f" {reading.found.removesuffix(f'. {FORMATS}')}." if reading.found else ""
        raise DarError(f"{first.uri}: no post could be read ({counts}).{found} {FORMATS}")
