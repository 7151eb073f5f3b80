"""One thread as text, with each post's acts and what the model expects next."""

import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from darlib.analytics.connection import Output, literal
from darlib.analytics.terminal import cut, harmless, one_line
from darlib.errors import DarError

if TYPE_CHECKING:
    from darlib.inference.explain import Explanation

Row = dict[str, Any]
_HISTORY_POSTS = 5


def _find(output: Output, thread_id: str) -> Row:
    found = output.rows(f"FROM {output.with_parts('threads')} WHERE thread_id = {literal(thread_id)} ORDER BY forum")
    if not found:
        raise DarError(f"{output.uri} has no thread {thread_id!r}. Take an id from the thread_id column")
    if len(found) > 1:
        forums = ", ".join(repr(thread["forum"]) for thread in found[:20])
        raise DarError(f"several forums have a thread {thread_id!r}: {forums}. Choose one with --forum")
    return found[0]


def lines(output: Output, thread_id: str, why: bool, width: int) -> Iterator[str]:
    thread = _find(output, thread_id)
    posts = output.rows(
        f"FROM {output.with_parts('posts')} WHERE part = {thread['part']} AND thread_id = {literal(thread_id)}"
        " ORDER BY position"
    )
    explanation = None
    if why:
        from darlib.inference.explain import explain  # it needs torch

        acts = {post["post_id"]: post["acts"] for post in posts if post["acts_source"] == "model"}
        explanation = explain(output.uri, output.catalog, thread["forum"], thread["part"], thread_id, acts)
    reasons = (explanation and explanation.phrases) or {}
    yield one_line(thread["title"] or f"Thread {thread_id}")
    yield _facts(
        thread["forum"],
        f"thread {thread_id}",
        thread["status"] and thread["status"] + " by the forum's mark" * (thread["status_source"] == "accepted"),
        thread["has_open_follow_up"] and "open follow-up",
        not thread["is_complete"] and "incomplete",
        thread["is_closed"] and "closed",
        thread["url"],
    )
    for post in posts:
        yield ""
        yield from _post(post, post["post_id"] == thread["answer_post_id"], width)
        for act, phrases in reasons.get(post["post_id"], {}).items():
            yield one_line(
                f"  why {act}: " + (", ".join(f'"{phrase}"' for phrase in phrases) or "no phrase stands out")
            )
    if explanation:
        yield ""
        yield from _history(output, thread["forum"], explanation, width)
        if explanation.phrases is None:
            yield "This model's encoder is a transformer, which has no phrases to show."


def _facts(*facts: Any) -> str:
    return " · ".join(one_line(fact) for fact in facts if fact)


def _name(post: Row) -> str:
    return post["author_name"] or post["author"] or "nobody"


def _post(post: Row, is_answer: bool, width: int) -> Iterator[str]:
    yield _facts(
        f"#{post['position']} {_name(post)}" + " (asker)" * post["is_asker"],
        "bot" if post["is_bot"] else post["is_staff"] and "staff",
        post["created_at"] and f"{post['created_at']:%Y-%m-%d %H:%M}",
        f"post {post['post_id']}",
        "accepted" if post["is_accepted"] else is_answer and "the answer",
    )
    # The bar keeps a post from passing itself off as one of our lines.
    for line in harmless(post["text"] or "").split("\n"):
        yield from (f"  | {piece}" for piece in textwrap.wrap(line, max(width - 4, 20)))
    if post["acts_source"] == "model":
        acts = ", ".join(f"{act} {post[f'p_{act}']:.2f}" for act in post["acts"]) or "none"
    else:
        acts = f"{', '.join(post['acts']) or 'none'} ({post['acts_source']})"
    yield f"  acts: {one_line(acts)}"
    yield f"  next: {one_line(post['next_act'])} {post['p_next_' + post['next_act']]:.2f}"


def _history(output: Output, forum: str, explanation: Explanation, width: int) -> Iterator[str]:
    heaviest = explanation.history[:_HISTORY_POSTS]
    if not heaviest:
        yield "No history was used."
        return
    output.connection.register("heaviest", pa.table({"post_id": [one.post_id for one in heaviest]}))
    found = output.rows(f"""
        SELECT post_id, thread_id, author, author_name, text
        FROM posts SEMI JOIN heaviest USING (post_id) WHERE forum = {literal(forum)}
    """)
    posts = {post["post_id"]: post for post in found}
    yield "The participants' posts elsewhere that weigh most, by the history as it stands now:"
    for one in heaviest:
        post = posts[one.post_id]
        yield "  " + _facts(f"{one.weight:+.2f} as {one.act}", _name(post), f"thread {post['thread_id']}")
        yield "  | " + cut(one_line(post["text"]), max(width - 4, 20))
