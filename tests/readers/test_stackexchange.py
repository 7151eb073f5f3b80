from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from darlib.errors import DarError

QUESTION = (
    '<row Id="1" PostTypeId="1" AcceptedAnswerId="2" CreationDate="2020-01-02T03:04:05.678" OwnerUserId="7" '
    'Body="&lt;p&gt;a &amp;lt; &quot;b&quot;&lt;/p&gt;&#xA;" Title="Why &amp; how" Tags="&lt;a&gt;&lt;b-c&gt;" '
    'LastEditDate="2020-02-01T00:00:00.000" />'
)
ANSWER = '<row Id="2" PostTypeId="2" ParentId="1" Body="Because" OwnerDisplayName="Ann" />'


def xml(*rows, root="posts", between="\n  "):
    return between.join(['<?xml version="1.0" encoding="utf-8"?>', f"<{root}>", *rows, f"</{root}>"])


def test_posts_and_comments_that_share_an_id_stay_distinct(read, save):
    save("site/Comments.xml", xml('<row Id="1" PostId="2" Text="Thanks" UserId="7" />', root="comments"))
    result = read(save("site/Posts.xml", xml(QUESTION, ANSWER)).parent)
    assert result("post_id", "thread_id", "parent_id", "author", "author_name", "is_opener", "markup") == [
        ("c1", None, "p2", "7", None, False, "markdown"),
        ("p1", "1", None, "7", None, True, "html"),
        ("p2", "1", "p1", None, "Ann", False, "html"),
    ]
    assert result("body", "title", "category", "accepted_id", "created_at", "updated_at")[1] == (
        '<p>a &lt; "b"</p>\n',
        "Why & how",
        "a,b-c",
        "p2",
        datetime(2020, 1, 2, 3, 4, 5, 678000, UTC),
        datetime(2020, 2, 1, tzinfo=UTC),
    )


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + xml(QUESTION, ANSWER),
        xml(QUESTION, ANSWER, between="\r\n"),
        xml(QUESTION, ANSWER, between=""),
        xml(QUESTION, ANSWER.replace('"', "'")),
        xml(QUESTION.replace('" ', '"\n\t'), '<!-- a "note -->', ANSWER.replace("/>", "></row>")),
        xml(QUESTION.replace("&lt;a&gt;&lt;b-c&gt;", "|a|b-c|"), ANSWER),
    ],
    ids=["bom", "crlf", "one line", "single quotes", "reformatted", "tags with bars"],
)
def test_other_spellings_give_the_same_rows(read, save, text):
    assert read(save("a.xml", text)).content == read(save("b.xml", xml(QUESTION, ANSWER))).content


def test_characters_that_xml_forbids(read, save):
    body = "Why does&#x0E; it\x0b beep? &#xD83D;&#xDE00; &#xD83D; &#38;lt; &amp;#65; &apos;"
    result = read(save("Posts.xml", xml(f'<row Id="1" PostTypeId="1" Body="{body}" />', ANSWER)))
    assert result("body") == ["Why does\x0e it\x0b beep? 😀 \ufffd &lt; &#65; '", "Because"]


def test_every_row_is_a_post_or_a_reject(read, save):
    rows = [
        '<row Id="3" PostTypeId="5" Body="wiki" />',
        '<row Id="4" PostTypeId="2" Body="no parent" />',
        '<row Id="5" PostTypeId="2" DeletionDate="2021-01-01T00:00:00" />',
        '<row Id="6" PostTypeId="1" Body="a stray " quote" />',
        '<row Id="7" PostTypeId="1" Body="raw <b>markup</b>" />',
        '<row PostTypeId="1" Body="no id" />',
        "<row />",
        ANSWER,
    ]
    text = xml(*rows)
    result = read(save("Posts.xml", text))
    assert result("post_id", "deleted") == [("p5", True), ("p2", False)]
    assert [(reject["source_position"], reject["reason"], reject["left_out"]) for reject in result.rejects] == [
        (text.index(rows[0]), "wiki", True),
        (text.index(rows[1]), "missing_parent", False),
        (text.index(rows[3]), "malformed", False),
        (text.index(rows[4]), "malformed", False),
        (text.index(rows[5]), "missing_post_id", False),
        (text.index(rows[6]), "malformed", False),
    ]


@pytest.mark.parametrize("split_bytes", [50, 1 << 20])
def test_a_file_cut_between_rows_fails(read, save, split_bytes):
    with pytest.raises(DarError, match=r"Posts\.xml is cut short"):
        read(save("Posts.xml", xml(QUESTION, ANSWER).removesuffix("</posts>")), split_bytes=split_bytes)


def test_declared_entities_are_never_expanded(read, save):
    text = '<!DOCTYPE posts [<!ENTITY a "aaaa">]><posts><row Id="1" PostTypeId="1" Body="&a;" /></posts>'
    with pytest.raises(DarError, match="no format"):
        read(save("Posts.xml", text))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.lists(st.sampled_from([*"<>&\"'\n\r\t é😀=", "&lt;", "&#xA;", "<row "])).map("".join), min_size=1))
def test_bodies_are_what_an_xml_library_wrote(read, tmp_path_factory, bodies):
    root = etree.Element("posts")
    for number, body in enumerate(bodies):
        etree.SubElement(root, "row", Id=str(number), Body=body, PostTypeId="1")
    path = tmp_path_factory.mktemp("xml") / "Posts.xml"
    path.write_bytes(etree.tostring(root))
    assert read(path)("body") == bodies
