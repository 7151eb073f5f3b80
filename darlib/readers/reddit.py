"""Reddit comments and submissions, as Pushshift and Arctic Shift publish them and as Reddit's API lists them."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib.readers import jsonfile, parsing, times, values
from darlib.readers.jsonfile import Record
from darlib.readers.parsing import Batch, Parsed
from darlib.readers.source import Source


class Thing(Record):
    id: Any = None
    link_id: Any = None
    parent_id: Any = None
    subreddit: Any = None
    author: Any = None
    created_utc: Any = None
    edited: Any = None
    body: Any = None
    title: Any = None
    selftext: Any = None
    distinguished: Any = None
    locked: Any = None


class Node(Thing):
    """The API wraps each thing with its kind, and things in listings."""

    kind: Any = None
    data: Node | None = None
    children: list[Node | str] | None = None
    replies: Node | str | None = None


BOT = "AutoModerator"
_WRAPPED = re.compile(rb'[\s\[]*\{\s*"(kind|data)"\s*:\s*("(Listing|t[13])"|\{)')


def matches(source: Source) -> bool:
    return jsonfile.has(source, "created_utc", "id") and any(
        jsonfile.has(source, *keys) for keys in (("link_id", "body"), ("selftext", "title"), ("permalink", "title"))
    )


def unescape(texts: pa.Array) -> pa.Array:
    """Reddit's API escapes these three, so that a quotation starts with &gt;."""
    for reference, character in (("&gt;", ">"), ("&lt;", "<"), ("&amp;", "&")):
        texts = pc.replace_substring(texts, reference, character)
    return texts


def _ids(items: Sequence[Any]) -> pa.Array:
    """Some months write an id as the number whose base-36 spelling it is."""
    if int in set(map(type, items)):
        items = [np.base_repr(item, 36).lower() if type(item) is int else item for item in items]
    return values.name(values.strings(items))


def _bare(ids: pa.Array) -> pa.Array:
    return pc.if_else(_has_kind(ids), pc.binary_replace_slice(ids, 0, 3, ""), ids)


def _has_kind(ids: pa.Array) -> pa.Array:
    return pc.or_(pc.starts_with(ids, "t1_"), pc.starts_with(ids, "t3_"))


def _unwrapped(node: Node | str | None) -> Iterator[Node]:
    if isinstance(node, Node) and node.data:
        if node.kind in ("t1", "t3", "more"):
            yield node
        for child in (*(node.data.children or ()), node.data.replies):
            yield from _unwrapped(child)


def _convert_listings(pages: list[Node | list[Node]], where: pa.Table) -> Parsed:
    things: list[Any] = []
    owners, sizes = [], []
    for index, page in enumerate(pages):
        nodes = [node for listing in (page if isinstance(page, list) else [page]) for node in _unwrapped(listing)]
        found = [node.data for node in nodes if node.kind != "more"]
        things += found
        owners += [index] * len(found)
        # A "more" stands for comments that the page leaves out. The opener is on another page.
        sizes += [len(found) + 2 if len(found) < len(nodes) else None] * len(found)
    return _convert(things, where.take(pa.array(owners, pa.int64())), sizes)


def _convert(things: list[Thing], where: pa.Table, sizes: list[int | None] | None = None) -> Parsed:
    field = values.Fields(things)
    own, link, parent = (_ids(field.raw[name]) for name in ("id", "link_id", "parent_id"))
    own, link = _bare(own), _bare(link)
    title, body, created = unescape(field("title")), field("body"), field("created_utc")
    opener = pc.and_(link.is_null(), title.is_valid())
    if opener.true_count:
        selftext = field("selftext")
        body = pc.if_else(opener, pc.if_else(values.name(selftext).is_valid(), selftext, field("title")), body)
    parent_kind = pc.if_else(pc.equal(parent, link).fill_null(False), "t3_", "t1_")
    parent = pc.if_else(_has_kind(parent), parent, values.prefixed(parent_kind, parent))
    thread, author = pc.if_else(opener, own, link), values.person(field("author"))
    edited = [None if time is True else time or None for time in field.raw["edited"]]
    label = f"{where['source'][0]}: a time"
    columns = {
        "forum": values.name(field("subreddit")),
        "thread_id": thread,
        "post_id": values.prefixed(pc.if_else(opener, "t3_", "t1_"), own),
        "parent_id": parent,
        "author": author,
        "author_name": author,
        "created_at": times.parse(created, label),
        "updated_at": times.parse(values.strings(edited), label),
        "title": title,
        "url": values.prefixed("https://www.reddit.com/comments/", pc.if_else(opener, own, None)),
        "body": unescape(body),
        "markup": pa.repeat("markdown", len(things)),
        "is_opener": opener,
        "thread_size": pa.array(sizes, pa.int64()) if sizes else pa.nulls(len(things), pa.int64()),
        "is_bot": values.one_of(author, BOT),
        "is_staff": values.one_of(field("distinguished"), "moderator", "admin"),
        "is_closed": pc.and_(opener, values.flags(field("locked"))),
    }
    unusable = {
        "missing_thread_id": pc.and_(thread.is_null(), parent.is_null()),
        "bad_created_at": values.lost(created, columns["created_at"]),
    }
    return parsing.build(columns, where, unusable)


def read(source: Source) -> Iterator[Parsed | Batch]:
    if _WRAPPED.match(source.head, source.bom):
        return jsonfile.read(source, Node | list[Node], _convert_listings)
    return jsonfile.read(source, Thing, _convert)
