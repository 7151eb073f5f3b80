"""Compression and archives, opened as streams. No member is ever written under its own name."""

import codecs
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from darlib.errors import DarError
from darlib.readers.parsing import BLOCK_BYTES
from darlib.readers.source import Source, damaged

MAX_LAYERS = 6
FREE_BYTES = 64 << 20
PARQUET = b"PAR1"
SPREADSHEET = b"\xd0\xcf\x11\xe0\0"
"""Stands for a workbook, so that its parts are not taken for files."""
Members = Iterator[tuple[str, Callable[[int], bytes]]]

_UNRELATED = re.compile(
    r"(^|/)(\.(?!\.?/)|__MACOSX/|(readme|licen[cs]e|copying|_success|_metadata|_common_metadata)(\.\w+)?$)"
    r"|(^|[/-])(badges|posthistory|postlinks|tags|votes)\.(xml|7z)(\.\w+)?$"
    r"|\.(md|html?|css|js|py|sh|ya?ml|toml|png|jpe?g|gif|svg|webp|ico|pdf|woff2?|mp[34])$",
    re.IGNORECASE,
)


def wanted(path: str) -> bool:
    """Whether a file, by its path within a folder or an archive, may hold posts."""
    return not _UNRELATED.search(path)


def _gzip(source: Source) -> Members:
    from isal import igzip

    yield "", igzip.IGzipFile(fileobj=source, mode="rb").read


def _bzip2(source: Source) -> Members:
    import bz2

    with bz2.BZ2File(source) as file:
        yield "", file.read


def _xz(source: Any) -> Members:
    import lzma

    with lzma.LZMAFile(source) as file:
        yield "", file.read


def _zstd(source: Any) -> Members:
    from compression import zstd

    yield "", zstd.ZstdFile(source, options={zstd.DecompressionParameter.window_log_max: 31}).read


def _tar(source: Source) -> Members:
    import tarfile

    class Header(tarfile.TarInfo):
        @classmethod
        def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
            """tarfile takes a cut or a broken header for the archive's end. Only a block of zeros is that."""
            try:
                return super().fromtarfile(archive)
            except tarfile.HeaderError as error:
                if type(error).__name__ == "EOFHeaderError":
                    raise
                raise tarfile.ReadError(error) from None

    with tarfile.open(fileobj=source, mode="r|", tarinfo=Header, bufsize=1 << 16) as archive:
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]
            if member.isfile() and (file := archive.extractfile(member)):
                yield member.name, file.read
    while source.read(BLOCK_BYTES):  # a compressor's checksum comes after the archive's end
        pass


def _zip(source: Source) -> Members:
    import zipfile

    with source.random_access() as file, zipfile.ZipFile(file) as archive:
        if not {"xl/workbook.xml", "content.xml"}.isdisjoint(archive.namelist()):
            yield "", io.BytesIO(SPREADSHEET).read
            return
        for member in archive.infolist():
            if not member.is_dir() and wanted(member.filename):
                with archive.open(member) as stream:
                    yield member.filename, stream.read


def _seven_zip(source: Source) -> Members:
    from darlib.readers import sevenzip

    with source.random_access() as file:
        yield from sevenzip.members(file, wanted)


_OPENERS = {
    re.compile(rb"\x1f\x8b"): _gzip,
    re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P)"): _bzip2,
    re.compile(rb"\xfd7zXZ\0"): _xz,
    re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"): _zstd,
    re.compile(rb"PK(\x03\x04|\x05\x06)"): _zip,
    re.compile(rb"7z\xbc\xaf\x27\x1c"): _seven_zip,
    re.compile(rb"(?s).{257}ustar(\0|  \0)"): _tar,
}


def opener(head: bytes) -> Callable[[Any], Members] | None:
    return next((members for magic, members in _OPENERS.items() if magic.match(head)), None)


def encoding(source: Source) -> str:
    """XML parsers obey the byte order mark, and PowerShell writes one on all that it saves."""
    is_marked = source.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return "utf-16" if is_marked and source.settings.encoding == "utf-8" else source.settings.encoding


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except DarError, MemoryError:
        raise
    except UnicodeError as error:
        raise DarError(f"{name} is not in the encoding that read.encoding names ({error}). Correct it") from error
    except Exception as error:  # each library has exceptions of its own, with no common base
        raise damaged(name, str(error) or type(error).__name__) from error


def unpack(outer: Source, size: int) -> Iterator[Source]:
    """The plain files within `outer`, of `size` bytes, or itself. Each is valid until the next is asked for."""
    settings = outer.settings
    unpacked: Counter[int] = Counter()

    def metered(name: str, read: Callable[[int], bytes], depth: int) -> Source:
        def counted(count: int) -> bytes:
            with _explained(name):
                data = read(min(count, BLOCK_BYTES))
            unpacked[depth] += len(data)
            if unpacked[depth] > max(FREE_BYTES, size * settings.max_expansion):
                raise DarError(
                    f"{outer.name} unpacks to more than {settings.max_expansion} times its size, which no forum does. "
                    "If it is sound, raise read.max_expansion"
                )
            return data

        return Source(name, counted, outer.reading)

    def within(source: Source, depth: int) -> Iterator[Source]:
        if not (members := opener(source.head)):
            if encoding(source) != "utf-8" and not source.head.startswith(PARQUET):
                stream: IO[bytes] = source  # type: ignore[assignment]
                source = metered(source.name, codecs.EncodedFile(stream, "utf-8", encoding(source)).read, depth + 1)
            yield source
            return
        if depth == MAX_LAYERS:
            raise DarError(f"{source.name} has more than {MAX_LAYERS} layers of archives and compression. Unpack it")
        with _explained(source.name):
            for member, read in members(source):
                if wanted(member):
                    name = f"{source.name}/{printable(member).removeprefix('./')}" if member else source.name
                    yield from within(metered(name, read, depth), depth + 1)

    return within(outer, 0)


def printable(name: str) -> str:
    """File names need not be UTF-8, but Arrow's strings must."""
    return name.encode(errors="backslashreplace").decode()
