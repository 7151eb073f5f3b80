"""Discourse's JSON: topics, as /t/ID.json gives them, and loose posts, as /posts/ID.json and /posts.json do."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from darlib.readers import jsonfile, parsing, times, values
from darlib.readers.jsonfile import Record
from darlib.readers.parsing import Batch, Parsed
from darlib.readers.source import Reading, Source

_ORDINARY, _STAFF_COLOUR, _WHISPER = "1", "2", "4"


class Post(Record):
    id: Any = None
    topic_id: Any = None
    post_number: Any = None
    post_type: Any = 1
    reply_to_post_number: Any = None
    user_id: Any = None
    username: Any = None
    created_at: Any = None
    updated_at: Any = None
    deleted_at: Any = None
    cooked: Any = None
    raw: Any = None
    accepted_answer: Any = None
    topic_title: Any = None
    topic_slug: Any = None
    category_id: Any = None
    action_code: Any = None
    hidden: Any = None
    user_deleted: Any = None
    staff: Any = None
    admin: Any = None
    moderator: Any = None
    topic_archetype: Any = None
    posts_count: Any = None
    topic_posts_count: Any = None
    closed: Any = None
    archived: Any = None
    views: Any = None

    def is_ordinary(self) -> bool:
        kind = str(self.post_type or _ORDINARY)
        return kind == _ORDINARY or (kind == _STAFF_COLOUR and not self.action_code and bool(self.cooked or self.raw))

    def is_action(self) -> bool:
        return not self.is_ordinary() and str(self.post_type) != _WHISPER


class Stream(Record):
    posts: list[Post]
    stream: list[Any] | None = None


class Document(Post):
    """A post, a topic or a page of posts."""

    post_stream: Stream | None = None
    latest_posts: list[Post] | None = None
    title: Any = None
    slug: Any = None
    archetype: Any = None

    def loose_posts(self) -> list[Any]:
        return [] if self.post_stream else [self] if self.latest_posts is None else self.latest_posts


def has_topics(source: Source) -> bool:
    return jsonfile.has(source, "post_stream")


def has_loose_posts(source: Source) -> bool:
    if has_topics(source) or not jsonfile.has(source, "post_number", "topic_id"):
        return False
    return jsonfile.has(source, "cooked") or jsonfile.has(source, "raw")


class _Reader:
    """A reply names its parent by number, and a loose post's parent may be in any file of the split."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.ids: dict[str, Any] = {}
        self.actions: dict[str, set[str]] = {}
        self.has_all = False

    def _learn(self, documents: list[Document]) -> None:
        for document in documents:
            for post in document.loose_posts():
                self.ids.setdefault(f"{post.topic_id}/{post.post_number}", post.id)
                if post.is_action():
                    self.actions.setdefault(str(post.topic_id), set()).add(str(post.id))

    def _learn_all(self) -> None:
        if not self.has_all:
            self.has_all = True
            for source in filter(has_loose_posts, self.reading.sources()):
                for piece in jsonfile.read(source, Document, self):
                    self._learn(piece.records if isinstance(piece, Batch) else [])

    def _parent(self, post: Post) -> Any:
        key = f"{post.topic_id}/{post.reply_to_post_number}"
        if key not in self.ids:
            self._learn_all()
        return self.ids.get(key)

    def _thread_size(self, post: Post) -> int | None:
        """The topic's count includes moderator actions, which are no posts."""
        if not isinstance(count := post.topic_posts_count or post.posts_count, int):
            return None
        self._learn_all()
        return count - len(self.actions.get(str(post.topic_id), ()))

    def __call__(self, documents: list[Document], where: pa.Table) -> Parsed:
        self._learn(documents)
        posts: list[Post] = []
        owners, parents, sizes, private, deleted = [], [], [], [], []
        for index, document in enumerate(documents):
            if document.post_stream:
                some = document.post_stream.posts
                ids = {str(post.post_number): post.id for post in some}
                parents += [post.reply_to_post_number and ids.get(str(post.reply_to_post_number)) for post in some]
                sizes += _describe(document, document.post_stream)
            else:
                some = document.loose_posts()
                parents += [self._parent(post) if post.reply_to_post_number else None for post in some]
                sizes += map(self._thread_size, some)
            posts += some
            owners += [index] * len(some)
            private += ["private_message" in (document.archetype, post.topic_archetype) for post in some]
            deleted += [bool(document.post_stream and document.deleted_at)] * len(some)
        field = values.Fields(posts)
        thread, rank, cooked = values.name(field("topic_id")), values.integers(field("post_number")), field("cooked")
        kind, created, label = field("post_type"), field("created_at"), f"{where['source'][0]}: a time"
        author, body = values.name(field("user_id")), pc.coalesce(cooked, field("raw"))

        def any_of(*names: str) -> pa.Array:
            return reduce(pc.or_, (values.flags(field(name)).fill_null(False) for name in names))

        # Staff who export a forum are shown the text that others are not.
        is_hidden, is_whisper = any_of("hidden", "user_deleted"), values.one_of(kind, _WHISPER)
        is_private, topic_deleted = pa.array(private, pa.bool_()), pa.array(deleted, pa.bool_())
        # Withdrawing a post does not date it, so it must win over the public copy that has the same time.
        later = pc.or_(is_hidden, pc.or_(is_whisper, is_private)).cast(pa.int64()).cast(pa.duration("us"))
        columns = {
            "thread_id": thread,
            "post_id": values.name(field("id")),
            "parent_id": values.name(values.strings([parent or None for parent in parents])),
            "author": author,
            "author_name": values.name(field("username")),
            "created_at": times.parse(created, label),
            "updated_at": pc.add(times.parse(field("updated_at"), label), later),
            "title": field("topic_title"),
            "category": field("category_id"),
            "url": pc.binary_join_element_wise("/t", field("topic_slug"), thread, "/"),
            "body": pc.if_else(is_hidden, None, body),
            "markup": pc.if_else(cooked.is_valid(), "html", "markdown"),
            "is_accepted": values.flags(field("accepted_answer")),
            "deleted": pc.or_(values.name(field("deleted_at")).is_valid(), topic_deleted),
            "thread_deleted": pc.or_(is_private, topic_deleted),
            "rank": rank,
            "is_opener": pc.equal(rank, 1),
            "thread_size": pa.array(sizes, pa.int64()),
            "is_bot": pc.starts_with(author, "-"),
            "is_staff": any_of("staff", "admin", "moderator"),
            "is_closed": any_of("closed", "archived"),
            "views": values.integers(field("views")),
        }
        columns = parsing.withdraw(columns, {"private_message": is_private, "whisper": is_whisper})
        is_action = pa.array([post.is_action() for post in posts], pa.bool_())
        left_out = {"moderator_action": pc.and_not(is_action, is_private)}
        unusable = {
            "missing_thread_id": thread.is_null(),
            "bad_created_at": pc.and_not(values.lost(created, columns["created_at"]), columns["deleted"]),
        }
        return parsing.build(columns, where.take(pa.array(owners, pa.int64())), unusable, left_out)


def _describe(topic: Document, stream: Stream) -> list[int | None]:
    """Puts what is the topic's on its first ordinary post, and returns each post's thread_size."""
    sizes: list[int | None] = [None] * len(stream.posts)
    for post in stream.posts:
        post.topic_id = post.topic_id or topic.id
        post.topic_title = post.topic_slug = post.category_id = None
    ordinary = [index for index, post in enumerate(stream.posts) if post.is_ordinary() and not post.deleted_at]
    if ordinary:
        first = stream.posts[ordinary[0]]
        first.topic_title, first.topic_slug, first.category_id = topic.title, topic.slug, topic.category_id
        first.closed, first.archived, first.views = topic.closed, topic.archived, topic.views
        # Both counts include moderator actions, so only what they say is absent is used.
        listed = len(stream.stream) if stream.stream else topic.posts_count
        if isinstance(listed, int):
            sizes[ordinary[0]] = len(ordinary) + max(listed - len(stream.posts), 0)
    return sizes


def read(source: Source) -> Iterator[Parsed | Batch]:
    return jsonfile.read(source, Document, source.reading.memory.setdefault(__name__, _Reader(source.reading)))
