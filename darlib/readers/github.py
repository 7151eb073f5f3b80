"""GitHub issues, pull requests and discussions: from the REST and GraphQL APIs, `gh` or github-metadata-backup."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from darlib.readers import jsonfile, parsing, times, values
from darlib.readers.jsonfile import Record
from darlib.readers.parsing import Batch, Parsed
from darlib.readers.source import Source

_ADDRESS = re.compile(
    r"https?://[^/]+(?:/api/v3)?(?:/repos)?/([^/]+/[^/]+)/(?:issues|pulls?|discussions)/(\d+)[^#]*(?:#(\D+)(\d+))?"
)
_KINDS = {"issuecomment-": "c", "discussion_r": "r", "r": "r", "pullrequestreview-": "v", "discussioncomment-": "d"}
_GH_PAGE = 100
"""`gh issue list` fetches this many comments of an issue at most, and does not say whether there are more."""
_BOT_LOGIN = r"\[bot\]$|^app/|^(github-actions|dependabot)$"  # gh and GraphQL leave the [bot] out


class User(Record):
    login: Any = None
    type: Any = None
    typename: Any = msgspec.field(default=None, name="__typename")
    is_bot: Any = None


_NOBODY = User()


class PageInfo(Record, rename="camel"):
    has_next_page: Any = None
    has_previous_page: Any = None


class Item(Record):
    """An issue, a comment, a review, a label or a timeline event; or a page, a connection or a backup around them."""

    id: Any = None
    number: Any = None
    title: Any = None
    name: Any = None
    body: Any = None
    html_url: Any = None
    url: Any = None
    issue_url: Any = None
    pull_request_url: Any = None
    user: User | None = None
    author: User | None = None
    author_association: Any = None
    gh_association: Any = msgspec.field(default=None, name="authorAssociation")
    created_at: Any = None
    gh_created_at: Any = msgspec.field(default=None, name="createdAt")
    submitted_at: Any = None
    gh_submitted_at: Any = msgspec.field(default=None, name="submittedAt")
    updated_at: Any = None
    gh_updated_at: Any = msgspec.field(default=None, name="updatedAt")
    in_reply_to_id: Any = None
    is_answer: Any = msgspec.field(default=None, name="isAnswer")
    state: Any = None
    closed: Any = None
    event: Any = None
    labels: list[Item | str] | Item | None = None
    category: Item | str | None = None
    answer: Item | None = None
    comments: int | float | str | list[Item | None] | Item | None = None
    replies: list[Item | None] | Item | None = None
    reviews: list[Item | None] | Item | None = None
    comment_data: list[Item] | None = None
    events: list[Item] | None = None
    issue: Item | None = None
    pull: Item | None = None
    items: list[Item] | None = None
    nodes: list[Item | None] | None = None
    edges: list[Item] | None = None
    node: Item | None = None
    total_count: Any = msgspec.field(default=None, name="totalCount")
    page_info: PageInfo | None = msgspec.field(default=None, name="pageInfo")
    data: Item | None = None
    repository: Item | str | None = None
    search: Item | None = None
    issues: Item | None = None
    discussions: Item | None = None
    discussion: Item | None = None
    pull_requests: Item | None = msgspec.field(default=None, name="pullRequests")
    pull_request: Item | None = msgspec.field(default=None, name="pullRequest")


def matches(source: Source) -> bool:
    has = partial(jsonfile.has, source)
    if has("issue_url", "body") or has("pull_request_url", "body") or has("incomplete_results", "items"):
        return True
    # Labels, milestones and releases have some of an issue's keys.
    return has("number", "title") and (
        has("comments_url") or (has("body") and (has("author") or has("user") or has("comments")))
    )


def _members(group: Any) -> list[Any]:
    """Of a list, or of a GraphQL connection."""
    if isinstance(group, Item):
        group = group.nodes or [edge.node for edge in group.edges or ()]
    return [member for member in group if member] if isinstance(group, list) else []


def _records(page: Any) -> list[Item]:
    """The issues, comments and backups within whatever a tool has put around them."""
    if isinstance(page, Item):
        is_backup = page.pull or (page.issue and (page.events or page.comments or page.comment_data))
        if page.number or page.event or page.body is not None or is_backup:
            return [page]
        inner = [page.items, page.nodes, page.edges, page.node, page.data, page.repository, page.search, page.issues]
        inner += [page.issue, page.discussions, page.discussion, page.pull_requests, page.pull_request]
        return _records(inner) if any(one is not None for one in inner) else [page]
    return [record for inner in page for record in _records(inner)] if isinstance(page, list) else []


def _place(item: Item) -> tuple[str | None, Any, str | None]:
    """The repository, the issue's number and a comment's id. The address has that id in REST and gh alike."""
    for address in (item.html_url or item.url, item.issue_url or item.pull_request_url):
        if found := _ADDRESS.match(str(address)):
            kind = _KINDS.get(found[3], found[3])
            return found[1], found[2], None if not kind or (kind == "d" and item.id) else kind + found[4]
    return None, item.number, None


def _lacks_members(group: Any) -> bool:
    if not isinstance(group, Item):
        return False
    has_more = group.page_info and (group.page_info.has_next_page or group.page_info.has_previous_page)
    return bool(has_more) or (isinstance(group.total_count, int) and group.total_count > len(_members(group)))


def _thread_size(opener: Item, posts: list[Item]) -> Any:
    """Where comments were cut, one more than there are."""
    comments = opener.comments
    if isinstance(comments, int | float | str):
        return int(comments) + 1 if str(comments).removesuffix(".0").isdigit() else None
    if isinstance(comments, Item) and isinstance(comments.total_count, int) and not _members(comments):
        return comments.total_count + 1
    is_cut = isinstance(comments, list) and len(comments) == _GH_PAGE
    is_cut = is_cut or any(_lacks_members(group) for post in posts for group in (post.comments, post.replies))
    return len(posts) + 1 if is_cut else None


def _category(item: Item) -> str | None:
    names = (str(getattr(label, "name", label)) for label in filter(None, [item.category, *_members(item.labels)]))
    return ",".join(names) or None


def _is_event(item: Item) -> bool:
    is_review = item.event == "reviewed" or (not item.event and (item.submitted_at or item.gh_submitted_at))
    return not item.body if is_review else item.event not in (None, "commented")


class _Post(Record):
    """What a post takes from the record around it."""

    item: Item
    page: int
    forum: str | None
    thread_id: Any
    post_id: str | None
    parent_id: str | None = None
    thread_size: int | None = None
    accepted_id: str | None = None
    category: str | None = None


def _post_id(item: Item, in_address: str | None = None) -> str | None:
    kind = "v" if item.submitted_at or item.gh_submitted_at else "r" if item.pull_request_url else "c"
    return in_address or _place(item)[2] or (item.id and f"{kind}{item.id}")


def _posts(record: Item, page: int) -> list[_Post]:
    first = record.issue or record.pull or record
    forum, thread, own = _place(first)
    posts = [_Post(record if record.event else first, page, forum, thread, None)]
    for group in filter(None, (record.comments, record.reviews, record.comment_data, record.events)):
        for item in _members(group):
            posts.append(post := _Post(item, page, forum, thread, _post_id(item)))
            for reply in _members(item.replies or item.comments):
                posts.append(_Post(reply, page, forum, thread, _post_id(reply), post.post_id))
    head = posts[0]
    if head.item.number is None:
        head.post_id = _post_id(head.item, own if head.item is first else None)
    else:
        head.post_id, head.category = f"i{thread}", _category(first)
        head.thread_size = _thread_size(first, [post.item for post in posts if not _is_event(post.item)])
        head.accepted_id = _post_id(first.answer) if first.answer else None
    return posts


def _convert(pages: list[Item | list[Item]], where: pa.Table) -> Parsed:
    posts = [post for index, page in enumerate(pages) for record in _records(page) for post in _posts(record, index)]
    if not posts:
        return parsing.build({}, where[:0], {})
    around = values.Fields(posts)
    items = around.raw["item"]
    field, users = values.Fields(items), values.Fields([item.user or item.author or _NOBODY for item in items])

    def first_of(*names: str) -> pa.Array:
        return pc.coalesce(*map(field, names))

    opener, label = field("number").is_valid(), f"{where['source'][0]}: a time"
    login, thread_ids, body, title = values.name(users("login")), around("thread_id"), field("body"), field("title")
    author = pc.if_else(pc.equal(login, "ghost"), None, login)
    created = first_of("created_at", "gh_created_at", "submitted_at", "gh_submitted_at")
    marked_bot = pc.or_(
        values.one_of(pc.coalesce(users("type"), users("typename")), "Bot"), values.one_of(users("is_bot"), "true")
    )
    closed = pc.or_(
        values.one_of(pc.ascii_lower(field("state")), "closed", "merged"), values.one_of(field("closed"), "true")
    )
    columns = {
        "forum": around("forum"),
        "thread_id": thread_ids,
        "post_id": around("post_id"),
        "parent_id": pc.coalesce(values.prefixed("r", field("in_reply_to_id")), around("parent_id")),
        "author": author,
        "author_name": author,
        "created_at": times.parse(created, label),
        "updated_at": times.parse(first_of("updated_at", "gh_updated_at"), label),
        "title": title,
        "category": around("category"),
        "url": pc.if_else(opener, first_of("html_url", "url"), None),
        "body": pc.if_else(pc.and_(opener, values.name(body).is_null()), title, body),
        "markup": pa.repeat("markdown", len(items)),
        "is_accepted": values.flags(field("is_answer")),
        "accepted_id": around("accepted_id"),
        "is_opener": opener,
        "thread_size": pa.array(around.raw["thread_size"], pa.int64()),
        "is_bot": pc.or_kleene(marked_bot, pc.match_substring_regex(author, _BOT_LOGIN)),
        "is_staff": values.one_of(first_of("author_association", "gh_association"), "OWNER", "MEMBER", "COLLABORATOR"),
        "is_closed": pc.and_(opener, closed),
    }
    unusable = {
        "missing_thread_id": thread_ids.is_null(),
        "bad_created_at": values.lost(created, columns["created_at"]),
    }
    events = pa.array(map(_is_event, items), pa.bool_())
    return parsing.build(columns, where.take(pa.array(around.raw["page"], pa.int64())), unusable, {"event": events})


def read(source: Source) -> Iterator[Parsed | Batch]:
    return jsonfile.read(source, Item | list[Item], _convert)
