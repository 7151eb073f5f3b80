import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from darlib.text.markup import to_text


def text(body, markup="html"):
    return to_text(pa.array([body], pa.string()), pa.array([markup], pa.string()))[0].as_py()


@pytest.mark.parametrize(
    ("markup", "body", "expected"),
    [
        ("html", "<p>Try <code>a &lt; b</code> now.</p><p>Bye</p>", "Try [code] now.\nBye"),
        ("html", "<blockquote>It works<blockquote>no</blockquote>yes</blockquote>It fails", "[quote]\nIt fails"),
        (
            "html",
            '<aside class="quote no-group"><div>ann:</div><blockquote>Thanks</blockquote></aside>No',
            "[quote]\nNo",
        ),
        ("html", '<img class="emoji" alt="a > b"> <img src="x.png">', "[emoji] [image]"),
        ("html", "a <!-- <b>hidden</b> --> b <script>if (a<b) go()</script>", "a b"),
        ("html", "&amp;lt; &quot;x&quot; caf&eacute; &#x41; AT&T 1 < 2", '&lt; "x" café A AT&T 1 < 2'),
        ("html", "[quote=ann]That worked[/quote]Not here", "[quote]\nNot here"),
        ("markdown", "> That worked\n\nNot for *me*:\n\n```\nboom\n```", "[quote]\nNot for me:\n[code]"),
        ("plain", "On Monday Ann wrote:\n> That worked\n> well\nUse <b> & co", "[quote]\nUse <b> & co"),
        (None, "&amp; stays", "&amp; stays"),
        ("markdown", "[removed]", ""),
        ("plain", "[deleted]", ""),
        ("html", None, ""),
    ],
)
def test_quotes_and_code_become_markers(markup, body, expected):
    assert text(body, markup) == expected


def element(children):
    tags = st.sampled_from(["div", "span", "b", "section", "blockquote", "pre", "code"])
    attributes = st.sampled_from(["", ' title="a>b"', " id='c'", " hidden"])
    return st.builds(
        lambda t, a, inner: f"<{t}{a}>{''.join(inner)}</{t}>", tags, attributes, st.lists(children, max_size=3)
    )


LEAVES = st.sampled_from(["word", " ", "\n", "é😀", "&amp;", "&amp;gt;", "&lt;b&gt;", "1 < 2", "<br>", "<!-- <p> -->"])


@given(st.lists(st.recursive(LEAVES, element, max_leaves=10), max_size=4).map("".join))
def test_the_words_are_those_that_an_html_parser_finds(page):
    tree = LexborHTMLParser(f"<body>{page}")
    while node := tree.css_first("blockquote, pre, code"):
        node.replace_with("[quote]" if node.tag == "blockquote" else "[code]")
    assert "".join(text(page).split()) == "".join(tree.body.text().split())


@given(st.lists(st.text("<>/!-=\"' &;#aimgpré\n", max_size=12), max_size=5))
def test_broken_markup_is_valid_text_and_stays_in_its_row(pages):
    together = to_text(pa.array(pages, pa.string()), pa.repeat("html", len(pages)))
    together.validate(full=True)
    assert together.to_pylist() == list(map(text, pages))
