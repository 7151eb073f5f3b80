"""Mailing-list archives in mbox form."""

import hashlib
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib.schema import TIME
from darlib.sources import chunks, values
from darlib.sources.chunks import Chunk
from darlib.sources.source import Source

# Pipermail leaves "From " in bodies as it is, so a message starts only at one with a time and a header under it.
_FROM = rb"From [^\n]{0,300}\d\d:\d\d[^\n]{0,40}\n[!-9;-~]{1,80}:"
_FIRST = re.compile(rb"\s*" + _FROM)
_BOUNDARY = re.compile(rb"\n(?=" + _FROM + rb")")
_BRACKETED = re.compile(r"<([^<>\s]+)>")
_PIPERMAIL = re.compile(r"\s*(\S+)(?: at |@)(\S+)\s*(?:\((.*)\))?")
_COLUMNS = ("forum", "thread_id", "post_id", "parent_id", "author", "author_name", "title", "body", "markup")


def matches(source: Source) -> bool:
    return bool(_FIRST.match(source.head, source.bom))


def _row(mail: Any, message: bytes) -> tuple[str | None, ...]:
    """The values of _COLUMNS."""
    headers = {name.lower(): found[0] for name, found in mail.headers.items()}
    named = headers.get("message-id", "").strip()
    own = (_BRACKETED.findall(named) or [named or hashlib.sha256(message.rstrip()).hexdigest()[:32]])[0]
    references = _BRACKETED.findall(headers.get("references", ""))
    parent = (_BRACKETED.findall(headers.get("in-reply-to", "")) or references[-1:] or [None])[0]
    thread = references[0] if references else None if parent else own
    sender = headers.get("from", "")
    if "<" not in sender and (spelled := _PIPERMAIL.match(sender)):
        address, name = f"{spelled[1]}@{spelled[2]}", spelled[3]
    else:
        address, name = (found.address, found.display_name) if (found := mail.from_) else (sender, None)
    if " via " in (name or "") and mail.reply_to:  # a list that rewrites From would make all such senders one author
        address = mail.reply_to[0].address
    forum = headers.get("list-id")
    plain, html = mail.text_plain, mail.text_html
    is_html = html and not any(map(str.strip, plain))
    body = "\n".join(html if is_html else plain).rstrip()
    if "\r" in body:
        body = body.replace("\r\n", "\n")
    forum = forum and (_BRACKETED.findall(forum) or [forum])[-1]
    return forum, thread, own, parent, address.lower(), name, mail.subject, body, "html" if is_html else "plain"


def read(source: Source) -> Iterator[Chunk]:
    """Positions are byte offsets."""
    from fast_mail_parser import ParseError, parse_email

    for at, block in source.blocks(_BOUNDARY):
        starts = [0] if block.startswith(b"From ") else []
        edges = np.array([*starts, *(found.end() for found in _BOUNDARY.finditer(block)), len(block)])
        source.check_lengths(at, edges)
        rows, dates, kept, broken = [], [], [], []
        for start, stop in pairwise(edges.tolist()):
            message = block[block.index(b"\n", start) + 1 : stop].replace(b"\n>From ", b"\nFrom ")
            try:
                mail = parse_email(message, mode="lazy")
            except ParseError:
                broken.append(at + start)
                continue
            rows.append(_row(mail, message))
            dates.append(mail.date_parsed)
            kept.append(at + start)
        yield chunks.rejected(chunks.origin(source.name, broken), "malformed")
        if rows:
            columns = {
                name: pa.array(items, pa.string())
                for name, items in zip(_COLUMNS, zip(*rows, strict=True), strict=True)
            }
            columns |= {name: values.name(columns[name]) for name in ("forum", "author", "author_name", "title")}
            columns |= {"created_at": pa.array(dates, TIME), "is_opener": pc.is_null(columns["parent_id"])}
            yield chunks.build(columns, chunks.origin(source.name, kept), {})
