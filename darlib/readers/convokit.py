"""A ConvoKit corpus: utterances.jsonl, with titles from the conversations.json beside it."""

import posixpath
from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from darlib.readers import jsonfile, parsing, reddit, times, values
from darlib.readers.jsonfile import Record
from darlib.readers.parsing import Batch, Parsed
from darlib.readers.source import Source

CONVERSATIONS = "conversations.json"
_COMPANIONS = (CONVERSATIONS, "corpus.json", "index.json", "speakers.json", "users.json")


class Meta(Record):
    subreddit: Any = None
    title: Any = None
    page_title: Any = None


class Conversation(Meta):
    meta: Meta | None = None
    """Older corpora have its fields at the top."""


class Utterance(Record):
    id: Any = None
    conversation_id: Any = None
    root: Any = None
    reply_to: Any = None
    reply_dash_to: Any = msgspec.field(default=None, name="reply-to")
    speaker: Any = None
    user: Any = None
    timestamp: Any = None
    text: Any = None
    meta: Meta | None = None


def matches(source: Source) -> bool:
    has = partial(jsonfile.has, source)
    return has("id", "text") and (has("conversation_id") or has("root")) and (has("speaker") or has("user"))


def is_companion(source: Source) -> bool:
    return posixpath.basename(source.name) in _COMPANIONS and not jsonfile.has(source, "body")


def _conversations(source: Source) -> dict[str, Conversation]:
    name = posixpath.join(posixpath.dirname(source.name), CONVERSATIONS)
    for other in source.reading.sources():
        if other.name == name:
            return next(iter(jsonfile.parse(other, dict[str, Conversation])), {})
    return {}


def _convert(conversations: dict[str, Conversation], utterances: list[Utterance], where: pa.Table) -> Parsed:
    field = values.Fields(utterances)

    def either(name: str, older: str) -> pa.Array:
        found = field(name)
        return pc.coalesce(found, field(older)) if found.null_count else found

    thread, parent = values.name(either("conversation_id", "root")), values.name(either("reply_dash_to", "reply_to"))
    author, blank = values.person(either("speaker", "user")), Conversation()
    threads = thread.dictionary_encode()
    metas = [(found := conversations.get(key, blank)).meta or found for key in threads.dictionary.to_pylist()]
    about = values.Fields(metas)
    title = pc.coalesce(about("title"), about("page_title")).take(threads.indices)
    title = pc.if_else(parent.is_null(), title, None)
    subreddit = values.strings([meta and meta.subreddit for meta in field.raw["meta"]])
    forum = values.name(pc.coalesce(subreddit, about("subreddit").take(threads.indices)))
    body, created = field("text"), field("timestamp")
    if forum.null_count < len(forum):
        linked = pc.and_(pc.equal(pc.binary_length(body).fill_null(0), 0), title.is_valid())
        body = pc.if_else(forum.is_valid(), reddit.unescape(pc.if_else(linked, title, body)), body)
    columns = {
        "forum": forum,
        "thread_id": thread,
        "post_id": values.name(field("id")),
        "parent_id": parent,
        "author": author,
        "author_name": author,
        # Some corpora count turns here, or write anything at all; their order in the file then stands.
        "created_at": times.parse(created, f"{where['source'][0]}: timestamp"),
        "title": title,
        "body": body,
        "markup": pc.if_else(forum.is_valid(), "markdown", "plain"),
        "is_opener": parent.is_null(),
        "is_bot": pc.and_(forum.is_valid(), values.one_of(author, reddit.BOT)),
    }
    return parsing.build(columns, where, {"missing_thread_id": pc.and_(thread.is_null(), parent.is_null())})


def read(source: Source) -> Iterator[Parsed | Batch]:
    return jsonfile.read(source, Utterance, partial(_convert, _conversations(source)))
