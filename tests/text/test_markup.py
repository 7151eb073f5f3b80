import pyarrow as pa
import pytest
from hypothesis import given, settings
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
        ("markdown", "Set the <head> element and it works!", "Set the <head> element and it works!"),
        ("markdown", "Before\n\n```\nthe fence is never closed", "Before\nthe fence is never closed"),
        ("html", "<blockquote>Never closed <b>words", "Never closed words"),
        ("html", f"a &#{'9' * 4301}; b", "a \ufffd b"),
        ("plain", '[QUOTE="Ann, post: 1, member: 2"]Works[/QUOTE][B]No[/B], a[i] fails', "[quote]\nNo, a[i] fails"),
        ("plain", "[quote=&quot;Ann&quot;:1a2b3c4d]Works[/quote:1a2b3c4d]No &amp; no", "[quote]\nNo & no"),
        ("plain", "<r><QUOTE><s>[quote]</s>Works<e>[/quote]</e></QUOTE>No</r>", "[quote]\nNo"),
        ("plain", "[quote]Open [quote]closed[/quote] words", "Open [quote]\nwords"),
        ("markdown", "### Version\n\n2.1\n\n### Logs\n\n_No response_\n\n### Terms\n\n- [x] I agree", "2.1"),
        ("markdown", "### My idea\n\nBoil it.", "My idea\nBoil it."),
        ("markdown", "[ Removed by Reddit ]", ""),
        ("html", "<p>(post deleted by author)</p>", ""),
        ("html", "Why was my post [deleted]?", "Why was my post [deleted]?"),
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


HIDING = ["blockquote", "pre", "code", "script", "style"]
NAMES = [*HIDING, "b", "p", "div", "a", "head", "title", "textarea", "Kettle"]
TAGS = [f"<{close}{name}>" for name in NAMES for close in ("", "/")]
TAGS += [
    "[quote]",
    "[/quote]",
    "[quote=ann]",
    "[code]",
    "[/code]",
    "[b]",
    "[/b]",
    "<",
    "<!--",
    '<a href="x>',
    "&",
    "\n\n",
]
CLOSERS = {f"<{name}>": f"</{name}>" for name in HIDING}
CLOSERS |= {"[quote]": "</blockquote>", "[quote=ann]": "</blockquote>", "[code]": "</pre>"}
AS_HTML = {"[/quote]": "</blockquote>", "[/code]": "</pre>"}


@settings(max_examples=600)
@given(st.lists(st.sampled_from(TAGS), max_size=9), st.sampled_from(["html", "markdown", "plain", "email"]))
def test_unbalanced_markup_loses_no_word_outside_a_closed_quote_code_script_or_style(tags, markup):
    page = " ".join(f"{tag} word{number}." for number, tag in enumerate(tags))
    closers = [AS_HTML.get(tag, tag) for tag in tags]
    found = text(page, markup)
    for number in range(len(tags)):
        may_be_inside = any(CLOSERS.get(tag) in closers[number + 1 :] for tag in tags[: number + 1])
        assert may_be_inside or f"word{number}." in found


@given(st.lists(st.text("<>/!-=\"' &;#aimgpré\n", max_size=12), max_size=5))
def test_broken_markup_is_valid_text_and_stays_in_its_row(pages):
    together = to_text(pa.array(pages, pa.string()), pa.repeat("html", len(pages)))
    together.validate(full=True)
    assert together.to_pylist() == list(map(text, pages))
