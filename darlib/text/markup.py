"""A post's body as text in which quotes and code are markers, not the writer's words."""

import html

import pyarrow as pa
import pyarrow.compute as pc
import pyromark

from darlib.columns import Column, apply_where, from_bytes, to_bytes, whole
from darlib.text.tags import strip_tags

_REMOVED = pa.array(["", "[removed]", "[deleted]"])
_COMMON_ENTITIES = ["&quot;", "&gt;", "&lt;", "&#39;"]  # not &amp;, whose result would be unescaped again
_QUOTED_LINES = r"(?m)(^On .*(\n.*)?wrote:\s*)?(^[ \t]*&gt;.*\n?)+"


def to_text(body: Column, markup: Column) -> pa.Array:
    """Never null: a post without a body is the empty string."""
    markup = whole(markup).fill_null("plain")
    page = whole(body).fill_null("")
    page = apply_where(page, pc.equal(markup, "plain"), _plain_to_html)
    page = apply_where(page, pc.equal(markup, "markdown"), _markdown_to_html)
    page = apply_where(page, pc.match_substring_regex(page, r"\[/(?i:quote|code)\]"), _bbcode_to_html)
    text = from_bytes(strip_tags(to_bytes(page)), pa.string())
    text = apply_where(text, pc.match_substring_regex(text, "&"), _unescape)
    return apply_where(text, pc.is_in(text, _REMOVED), lambda removed: pa.repeat("", len(removed)))


def _plain_to_html(text: pa.Array) -> pa.Array:
    for character in "&<>":
        text = pc.replace_substring(text, character, html.escape(character))
    return apply_where(text, pc.match_substring_regex(text, "&gt;|`"), _mark_plain)


def _mark_plain(text: pa.Array) -> pa.Array:
    text = pc.replace_substring_regex(text, r"(?s)```.*?```|`[^`\s]+`", "<code></code>")
    return pc.replace_substring_regex(text, _QUOTED_LINES, "<blockquote></blockquote>")


def _markdown_to_html(text: pa.Array) -> pa.Array:
    return pa.array(map(pyromark.html, text.to_pylist()), pa.string(), size=len(text))


def _bbcode_to_html(page: pa.Array) -> pa.Array:
    for name, tag in (("quote", "blockquote"), ("code", "pre")):
        page = pc.replace_substring_regex(page, rf"(?i)\[(/?){name}([= :][^\]]*)?\]", rf"<\1{tag}>")
    return page


def _unescape(text: pa.Array) -> pa.Array:
    for entity in _COMMON_ENTITIES:
        text = pc.replace_substring(text, entity, html.unescape(entity))
    return apply_where(text, pc.match_substring_regex(text, "&[#a-zA-Z]"), _unescape_each)


def _unescape_each(text: pa.Array) -> pa.Array:
    return pa.array([html.unescape(row).strip() for row in text.to_pylist()], pa.string())
