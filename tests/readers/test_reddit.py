import json
from datetime import UTC, datetime


def comment(name, **fields):
    base = {"id": name, "link_id": "t3_zz", "subreddit": "help", "author": "ann", "created_utc": 1600000000}
    return base | {"body": "Hi", "edited": False} | fields


def test_fields_whose_type_changes_from_row_to_row(read, save):
    rows = [
        comment("b1", parent_id=None, created_utc="1600000000"),
        comment("b2", parent_id=361, edited=1600000060.0),
        comment("b3", parent_id="t1_a1", edited=True, author="[deleted]", body="[removed]"),
        comment("b4", parent_id=1295, created_utc=1600000000.0, body="&gt; a &amp;amp; b"),
    ]
    result = read(save("RC", rows))
    assert result("parent_id") == [None, "t1_a1", "t1_a1", "t3_zz"]
    assert set(result("created_at", "thread_id", "forum", "is_opener")) == {
        (datetime(2020, 9, 13, 12, 26, 40, tzinfo=UTC), "zz", "help", False)
    }
    assert result("updated_at") == [None, datetime(2020, 9, 13, 12, 27, 40, tzinfo=UTC), None, None]
    assert result("author", "body")[2:] == [(None, "[removed]"), ("ann", "> a &amp; b")]


def test_a_submission_and_a_comment_may_share_an_id(read, save):
    submission = {"id": "zz", "title": "A link", "selftext": "", "created_utc": 1, "subreddit": "help"}
    result = read(save("RS", [submission, submission | {"id": "zy", "selftext": "Text"}]), save("RC", [comment("zz")]))
    assert result("post_id", "thread_id", "body", "is_opener") == [
        ("t3_zz", "zz", "A link", True),
        ("t3_zy", "zy", "Text", True),
        ("t1_zz", "zz", "Hi", False),
    ]


def test_a_broken_first_line(read, save):
    result = read(save("RC", 'ody": "cut"}\n' + json.dumps(comment("a")) + "\n"))
    assert (result("post_id"), result.reasons) == (["t1_a"], [("malformed", False)])


def test_half_an_emoji_and_padding_with_nul(read, save):
    text = json.dumps(comment("a", body="x\ud83d")) + "\n\0\0" + json.dumps(comment("b")) + "\n"
    assert read(save("RC", text))("body") == ["x?", "Hi"]
