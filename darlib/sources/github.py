"""GitHub issues and pull requests: from the REST API, github-metadata-backup or `gh issue list --json`."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from darlib.sources import chunks, jsonfile, times, values
from darlib.sources.chunks import Batch, Chunk
from darlib.sources.jsonfile import Record
from darlib.sources.source import Source

_ADDRESS = re.compile(
    r"https?://[^/]+(?:/api/v3)?(?:/repos)?/([^/]+/[^/]+)/(?:issues|pulls?)/(\d+)[^#]*(?:#(\D+)(\d+))?"
)
_KINDS = {"issuecomment-": "c", "discussion_r": "r", "pullrequestreview-": "v"}


class User(Record):
    login: Any = None


class Label(Record):
    name: Any = None


class Item(Record):
    """An issue, a comment, a review, a timeline event, or a backup's wrapper around them."""

    id: Any = None
    number: Any = None
    title: Any = None
    body: Any = None
    html_url: Any = None
    url: Any = None
    issue_url: Any = None
    user: User | None = None
    author: User | None = None
    created_at: Any = None
    gh_created_at: Any = msgspec.field(default=None, name="createdAt")
    submitted_at: Any = None
    updated_at: Any = None
    gh_updated_at: Any = msgspec.field(default=None, name="updatedAt")
    in_reply_to_id: Any = None
    event: Any = None
    labels: list[Label | str] | None = None
    issue: Item | None = None
    pull: Item | None = None
    comments: int | float | str | list[Item] | None = None
    comment_data: list[Item] | None = None
    events: list[Item] | None = None


def matches(source: Source) -> bool:
    has = partial(jsonfile.has, source)
    if has("issue_url", "body"):
        return True
    # Labels, milestones and releases have some of an issue's keys.
    return has("number", "title") and (
        has("comments_url") or (has("body") and (has("author") or has("user") or has("comments")))
    )


def _place(item: Item) -> tuple[str | None, Any, str | None]:
    """The repository, the issue's number and a comment's id. The address has that id in REST and gh alike."""
    found = _ADDRESS.match(str(item.html_url or item.url)) or _ADDRESS.match(str(item.issue_url))
    if not found:
        return None, item.number, None
    return found[1], found[2], found[3] and _KINDS.get(found[3], found[3]) + found[4]


def _convert(records: list[Item], where: pa.Table) -> Chunk:
    items, owners, forums, threads, ids, sizes = [], [], [], [], [], []
    for index, record in enumerate(records):
        first = record.issue or record.pull or record
        listed = record.comments if isinstance(record.comments, list) else []
        forum, thread, own = _place(first)
        for item in (record if record.event else first, *listed, *(record.comment_data or ()), *(record.events or ())):
            opens = item.number is not None
            items.append(item)
            owners.append(index)
            forums.append(forum)
            threads.append(thread)
            named = f"i{thread}" if opens else own if item is first else _place(item)[2]
            ids.append(named or (item.id and f"c{item.id}"))
            sizes.append(item.comments if opens and not isinstance(item.comments, list) else None)
    field = values.Fields(items)
    opener, label = field("number").is_valid(), f"{where['source'][0]}: a time"
    logins = [(user := item.user or item.author) and user.login for item in items]
    author = values.name(values.strings([None if login == "ghost" else login for login in logins]))
    labels = [
        ",".join(str(getattr(label, "name", label)) for label in item.labels) if item.labels else None for item in items
    ]
    thread_ids, body, title = values.strings(threads), field("body"), field("title")
    created = pc.coalesce(field("created_at"), field("gh_created_at"), field("submitted_at"))
    columns = {
        "forum": values.strings(forums),
        "thread_id": thread_ids,
        "post_id": values.strings(ids),
        "parent_id": values.prefixed("r", field("in_reply_to_id")),
        "author": author,
        "author_name": author,
        "created_at": times.parse(created, label),
        "updated_at": times.parse(pc.coalesce(field("updated_at"), field("gh_updated_at")), label),
        "title": title,
        "category": values.strings(labels),
        "url": pc.if_else(opener, pc.coalesce(field("html_url"), field("url")), None),
        "body": pc.if_else(pc.and_(opener, values.name(body).is_null()), title, body),
        "markup": pa.repeat("markdown", len(items)),
        "is_opener": opener,
        "thread_size": pc.add(values.integers(values.strings(sizes)), 1),
    }
    events = [item.event not in (None, "commented") and not (item.event == "reviewed" and item.body) for item in items]
    unusable = {
        "missing_thread_id": thread_ids.is_null(),
        "bad_created_at": values.lost(created, columns["created_at"]),
    }
    return chunks.build(columns, where.take(owners), unusable, {"event": pa.array(events)})


def read(source: Source) -> Iterator[Chunk | Batch]:
    return jsonfile.read(source, Item, _convert)
