"""Mailing-list archives in mbox form. `ingest/mail_threads.py` finds each message's thread once all files are read."""

import codecs
import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib import schema
from darlib.columns import apply_where
from darlib.readers import mail_headers, parsing, values
from darlib.readers.parsing import Parsed
from darlib.readers.source import Source
from darlib.text.markup import html_mail_as_plain

# Pipermail leaves "From " in bodies as it is, so a message starts only at one with a time and mail headers under it.
_FROM = (
    rb"From (?=[^\n]{0,300}\d\d:\d\d)(?=[^\n]{0,340}\d{4})[^\n]{0,345}\n(?:(?:[!-9;-~]{1,80}+:|[ \t])[^\n]*+\n){0,400}?"
    rb"(?i:from|date|message-id|subject|received|return-path):"
)
_FIRST = re.compile(rb"\s*" + _FROM)
BOUNDARY = re.compile(rb"\n(?=" + _FROM + rb")")
_BRACKETED = re.compile(r"<([^<>\s]+)>")
_UNSPACED_ID = re.compile(r"<([^<>]++)>")
_COLUMNS = (
    *("forum", "post_id", "parent_id", "references", "author", "author_name", "former_author", "created_at"),
    *("title", "body", "markup", "is_bot"),
)
_QUOTES = r":\s*\n[ \t]*[>|]|-- ?Original Message ?--|\nSent: "
# Mail programs decode text that names no character set as Windows-1252, with its five gaps filled as in Latin-1.
_WINDOWS = codecs.charmap_build("".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256)))


def matches(source: Source) -> bool:
    return bool(_FIRST.match(source.head, source.bom))


def _ids(header: str) -> list[str]:
    """Archivers wrap a long id in the middle."""
    return _UNSPACED_ID.findall(header.replace(" ", "").replace("\t", ""))


def _as_utf8(text: str) -> str:
    """Text that was UTF-8 without saying so. Real Windows-1252 is hardly ever valid UTF-8."""
    if not text.isascii():
        with suppress(UnicodeError):
            return codecs.charmap_encode(text, "strict", _WINDOWS)[0].decode()
    return text


def _row(mail: Any, message: bytes, from_line: bytes, latest_year: int) -> tuple[Any, ...]:
    """The values of _COLUMNS."""
    header = {name.lower(): found[0] for name, found in mail.headers.items()}.get
    named = header("message-id", "").strip()
    own = (_BRACKETED.findall(named) or [named or hashlib.sha256(message.rstrip()).hexdigest()[:32]])[0]
    references, replied = _ids(header("references", "")), _ids(header("in-reply-to", ""))[:1]
    if replied and replied != references[-1:]:
        references += replied
    sender = header("from", "")
    others = [header(name, "") for name in ("x-original-from", "reply-to", "cc")] if "via " in sender else ()
    address, name, former = mail_headers.sender(sender, *others)
    time = mail.date_parsed
    if not time or not mail_headers.is_plausible(time, latest_year):
        time = mail_headers.sent_at(header("date", ""), from_line.decode("latin-1"), latest_year)
    plain, html = mail.text_plain, mail.text_html
    is_html = html and not any(map(str.strip, plain))
    body = "\n".join(map(_as_utf8, html if is_html else plain)).rstrip()
    if "\r" in body:
        body = body.replace("\r\n", "\n")
    forum = header("list-id")
    return (
        *(forum and (_BRACKETED.findall(forum) or [forum])[-1], own, references[-1] if references else None),
        *(" ".join(references), address, name, former, time, mail.subject, body, "html" if is_html else "email"),
        header("auto-submitted", "").lower().startswith("auto-replied") or address.startswith("mailer-daemon@"),
    )


def _parsed(rows: list[tuple[Any, ...]], where: pa.Table) -> Parsed:
    columns = {
        name: pa.array(items, schema.RAW.field(name).type)
        for name, items in zip(_COLUMNS, zip(*rows, strict=True), strict=True)
    }
    columns |= {name: values.name(columns[name]) for name in ("forum", "author", "author_name", "title")}
    columns["body"] = apply_where(columns["body"], pc.equal(columns["markup"], "html"), html_mail_as_plain)
    columns["markup"] = pa.repeat("email", len(rows))
    columns["has_quote"] = pc.match_substring_regex(columns["body"], _QUOTES)
    return parsing.build(columns, where, {})


def read(source: Source) -> Iterator[Parsed]:
    """Positions are byte offsets."""
    from fast_mail_parser import ParseError, parse_email

    latest_year = datetime.now(UTC).year + 1
    for at, block in source.blocks(BOUNDARY):
        starts = [0] if block.startswith(b"From ") else []
        edges = np.array([*starts, *(found.end() for found in BOUNDARY.finditer(block)), len(block)])
        source.check_lengths(at, edges)
        rows, kept, broken = [], [], []
        for start, stop in pairwise(edges.tolist()):
            headers = block.index(b"\n", start) + 1
            message = block[headers:stop]
            if b">From " in message:
                message = message.replace(b"\n>From ", b"\nFrom ")
            try:
                rows.append(_row(parse_email(message, mode="lazy"), message, block[start:headers], latest_year))
                kept.append(at + start)
            except ParseError as error:
                source.reading.found = f"{source.name}, position {at + start}: {error}"
                broken.append(at + start)
        yield parsing.rejected(parsing.origin(source.name, broken), "malformed")
        if rows:
            yield _parsed(rows, parsing.origin(source.name, kept))
