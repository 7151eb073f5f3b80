"""A post's body as text in which quotes and code are markers, not the writer's words."""

import html
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from darlib.columns import Column, apply_where, each, from_bytes, to_bytes, where_found, whole
from darlib.text import bbcode, mail, markdown
from darlib.text.html import strip_tags

_PLACEHOLDERS = [
    r"\[ ?(removed|deleted)( by [\w ]{1,30}?( on account of [^\]]*| in response to [^\]]*)?)? ?\]",  # Reddit
    r"\((post|topic) (deleted|withdrawn) by author[^)]*\)",  # Discourse
    r"this post was flagged by the community and is temporarily hidden\.",
    r"this (message|post|comment) (was|has been) (deleted|removed)( by (a |an |the )?\w+)?\.?",  # Slack and others
    r"no description provided\.",  # GitHub
]
_PLACEHOLDER = f"(?i)^({'|'.join(_PLACEHOLDERS)})$"
_COMMON_ENTITIES = ["&quot;", "&gt;", "&lt;", "&#39;"]  # not &amp;, whose result would be unescaped again
_QUOTED_LINES = r"(?m)(^On (.*\d.*[^.!?\n]\n)?.*wrote:\s*)?(^[ \t]*&gt;.*\n?)+"


def to_text(body: Column, markup: Column) -> pa.Array:
    """Never null: a post without a body is the empty string."""
    markup = whole(markup).fill_null("plain")
    page = whole(body).fill_null("")
    page = apply_where(page, pc.equal(markup, "plain"), _plain_to_html)
    page = apply_where(page, pc.equal(markup, "email"), _mail_to_html)
    page = apply_where(page, pc.equal(markup, "markdown"), partial(each, markdown.to_html))
    page = where_found(page, bbcode.CLOSING_TAG, bbcode.to_html)
    text = from_bytes(strip_tags(to_bytes(page)), pa.string())
    text = apply_where(text, pc.match_substring_regex(text, "&"), _unescape)
    return apply_where(text, is_placeholder(text), lambda removed: pa.repeat("", len(removed)))


def html_mail_as_plain(pages: pa.Array) -> pa.Array:
    """As a mail program would send it in plain text, so that the same rules find its signature and quoted tail."""
    # Gmail's class is on a box around both the quotation and the answers written into it.
    pages = pc.replace_substring_regex(pages, r"(?is)<title>.*?</title>|gmail_quote\w*", "")
    pages = pc.replace_substring_regex(pages, r"\s*\n\s*|&nbsp;", " ")
    return pc.replace_substring(to_text(pages, pa.repeat("html", len(pages))), "[quote]", "\n> ...")


def is_placeholder(text: Column) -> pa.Array:
    """Where a forum has put a notice in the place of removed text."""
    return whole(pc.match_substring_regex(text, _PLACEHOLDER))


def _plain_to_html(text: pa.Array) -> pa.Array:
    """A table from phpBB names no markup, but its posts show that they are not plain."""
    is_phpbb = pc.match_substring_regex(text, f"{bbcode.STORED_AS_HTML}|{bbcode.STORED_AS_XML}")
    text = apply_where(text, is_phpbb, lambda posts: where_found(posts, bbcode.STORED_AS_XML, bbcode.from_xml))
    return apply_where(text, pc.invert(is_phpbb), _text_to_html)


def _mail_to_html(text: pa.Array) -> pa.Array:
    return _text_to_html(mail.own_words(text))


def _text_to_html(text: pa.Array) -> pa.Array:
    for character in "&<>":
        text = pc.replace_substring(text, character, html.escape(character))
    return apply_where(text, pc.match_substring_regex(text, "&gt;|`"), _mark_plain)


def _mark_plain(text: pa.Array) -> pa.Array:
    text = pc.replace_substring_regex(text, r"(?s)```.*?```|`[^`\s]+`", "<code></code>")
    return pc.replace_substring_regex(text, _QUOTED_LINES, "<blockquote></blockquote>")


def _unescape(text: pa.Array) -> pa.Array:
    for entity in _COMMON_ENTITIES:
        text = pc.replace_substring(text, entity, html.unescape(entity))
    return apply_where(text, pc.match_substring_regex(text, "&[#a-zA-Z]"), _unescape_rare)


def _unescape_rare(text: pa.Array) -> pa.Array:
    # Python refuses to read a number of thousands of digits. Eight are already past the last character.
    text = pc.replace_substring_regex(text, r"&#0*(\d{1,8})\d*", r"&#\1")
    return each(lambda row: html.unescape(row).strip(), text)
