"""Divides the inputs into splits, and reads one."""

import codecs
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

import msgspec

from darlib import storage
from darlib.config import ReadSettings
from darlib.errors import DarError
from darlib.readers import chunks, containers, discourse, formats
from darlib.readers.chunks import Batch, Chunk
from darlib.readers.source import FORMATS, Reading, Source, UnrelatedError

SAMPLED_FILES = 16


class Part(msgspec.Struct, array_like=True, frozen=True):
    uri: str
    size: int
    named: bool
    """The user named this very file, so it must hold posts."""
    span: tuple[int, int] | None = None


class Split(msgspec.Struct):
    parts: list[Part]
    whole: bool = False
    """It is all that the run reads, so finding no post in it is an error."""


def _open(uri: str) -> IO[bytes]:
    try:
        return storage.open_file(uri)
    except OSError as error:
        raise DarError(f"{uri}: {error.strerror}. Check the path and its permissions") from error


def _sources(parts: Iterable[Part], reading: Reading) -> Iterator[tuple[Part, Source]]:
    for part in parts:
        with _open(part.uri) as file:
            outer = Source(containers.printable(part.uri), file.read, reading, file)
            outer.span = part.span
            for source in containers.unpack(outer, part.size):
                yield part, source


def _reading(parts: Sequence[Part], settings: ReadSettings) -> Reading:
    reading: Reading = Reading(settings, lambda: (source for _, source in _sources(parts, reading)))
    return reading


def _list(inputs: Sequence[str]) -> list[Part]:
    parts: dict[str, Part] = {}
    for uri in inputs:
        files = [file for file in storage.walk(uri) if containers.wanted(file.uri[len(uri) :])]
        if not files:
            raise DarError(f"{uri}: no such file, nor a folder with a dump in it. Check the path")
        parts |= {file.uri: Part(file.uri, file.size, file.uri == uri) for file in files}
    return list(parts.values())


def _look(part: Part, settings: ReadSettings) -> Source:
    """The file's start, as it is stored."""
    with _open(part.uri) as file:
        return Source(part.uri, file.read, _reading([], settings))


def _divisible(part: Part, settings: ReadSettings) -> bool:
    source = _look(part, settings)
    if source.head.startswith(containers.PARQUET):
        return True
    return containers.encoding(source) == "utf-8" and not containers.opener(source.head) and formats.divisible(source)


def _entangled(parts: Sequence[Part], settings: ReadSettings) -> bool:
    """Whether the files refer to each other. A sample tells, since opening each of 100,000 would not be cheap."""
    candidates = [part for part in parts if ".json" in part.uri[-12:].lower()]
    if any(part.uri.endswith("/conversations.json") for part in candidates):
        return True
    for part in candidates[:: len(candidates) // SAMPLED_FILES + 1]:
        for source in _reading([part], settings).sources():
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
    parts = _list(inputs)
    if sum(part.size for part in parts) <= settings.split_bytes or _entangled(parts, settings):
        return [Split(parts, whole=True)]
    groups: list[list[Part]] = []
    room = 0
    for part in parts:
        if part.size > settings.split_bytes and _divisible(part, settings):
            count = -(-part.size // settings.split_bytes)
            spans = [(part.size * index // count, part.size * (index + 1) // count) for index in range(count)]
            groups += [[msgspec.structs.replace(part, span=span)] for span in spans]
            room = 0
            continue
        if part.size >= room:
            groups.append([])
            room = settings.split_bytes
        groups[-1].append(part)
        room -= part.size
    return [Split(group, whole=len(groups) == 1) for group in groups]


def _pieces(split: Split, reading: Reading) -> Iterator[Chunk | Batch]:
    for part, source in _sources(split.parts, reading):
        named = part.named and source.name == containers.printable(part.uri)
        try:
            yield from formats.read(source, named)
        except UnrelatedError as error:
            if named:
                raise
            reading.found = str(error)
            if not (part.span and part.span[0]):
                yield chunks.rejected(chunks.origin(source.name, [0]), "unrelated_file", left_out=True)


def read(split: Split, settings: ReadSettings) -> Iterator[Chunk]:
    reading = _reading(split.parts, settings)
    posts = 0
    reasons: Counter[str] = Counter()
    for chunk in chunks.regroup(_pieces(split, reading), settings):
        posts += len(chunk.posts)
        if not posts:
            reasons.update(chunk.rejects["reason"].to_pylist())
        yield chunk
    if split.whole and not posts and (reasons.keys() - {"empty_file"} or not reading.empty):
        first = split.parts[0]
        counts = ", ".join(f"{count} {reason}" for reason, count in reasons.most_common()) or "no rows"
        found = f" {reading.found.removesuffix(f'. {FORMATS}')}." if reading.found else ""
        raise DarError(f"{first.uri}: no post could be read ({counts}).{found} {FORMATS}")
