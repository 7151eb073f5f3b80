"""BBCode, as phpBB, XenForo and their kin store it, as HTML."""

import re

_ELEMENTS = {
    "blockquote": "quote",
    "pre": "code php html icode",
    "span": "b i u s color size font url email user plain highlight sub sup spoiler ispoiler",
    "p": "list ul ol li center left right indent heading table tr td th",
}
_AS_HTML = {name: element for element, names in _ELEMENTS.items() for name in names.split()}
_PICTURES = "img|attach|attachment|media|youtube|video"
CLOSING_TAG = rf"\[/(?i:({'|'.join(_AS_HTML)}|{_PICTURES}))(?::\w+)*\]"
"""phpBB adds an id of the post to each tag, as in [/quote:1a2b3c4d]."""
STORED_AS_HTML = r"\[/\w+(:\w)?:[a-z0-9]{5,10}\]|<!-- (s\S+|[elmw]) --><(a|img) "
"""Up to version 3.1, phpBB stores a post with entities, and with its smilies and links as HTML."""
STORED_AS_XML = r"(?s)^(<r>.*</r>|<t>.*</t>)\s*$"
"""Since then it stores the BBCode as typed, with XML elements around each part."""

_CLOSING_TAG = re.compile(CLOSING_TAG)
_TAG = re.compile(r"""\[(/?)(\w+|\*)(?:[= :](?:"[^"\n]{0,80}"|&quot;.{0,80}?&quot;|[^\[\]\n]){0,500}+)?\]""")
_PICTURE = re.compile(rf"(?i)\[({_PICTURES})\b[^\[\]]*\](?:<!--[^>]*>|[^\[<\s]+|(?<=>)[^\[<]+)*+\s*\[/\1(?::\w+)*\]")
_XML_PART = re.compile(r"<E>[^<]*</E>|<[^<>]*>")


def to_html(page: str) -> str:
    """A name counts as a tag only in a post that also closes it, so that a[i] stays."""
    closed = {name.lower() for name in _CLOSING_TAG.findall(page)}

    def convert(tag: re.Match[str]) -> str:
        name = tag[2].lower()
        if name == "*" and "list" in closed:
            return "<br>"
        if name not in closed or name not in _AS_HTML:
            return tag[0]
        # With an attribute, a tag that is left unclosed is not taken for the writer's text.
        return f"</{_AS_HTML[name]}>" if tag[1] else f'<{_AS_HTML[name]} id="">'

    return _TAG.sub(convert, _PICTURE.sub("<img>", page))


def from_xml(page: str) -> str:
    """The BBCode as typed, with its entities and with smilies as pictures."""
    return _XML_PART.sub(lambda part: '<img class="emoji">' if part[0].startswith("<E>") else "", page)
