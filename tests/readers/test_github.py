import json

import pytest

SITE, API, WHEN = "https://github.com/o/r/issues/3", "https://api.github.com/repos/o/r/issues/3", "2020-01-01T00:00:00Z"
ISSUE = {"number": 3, "title": "Bug", "body": "It fails", "labels": [{"name": "bug"}, {"name": "ui"}]}
REST_ISSUE = ISSUE | {"id": 55, "html_url": SITE, "user": {"login": "ann"}, "created_at": WHEN, "comments": 1}
REST_COMMENT = {"id": 55, "html_url": f"{SITE}#issuecomment-55", "issue_url": API, "created_at": WHEN}
REST_COMMENT |= {"user": {"login": "ghost"}, "body": "Same"}
COLUMNS = ("forum", "thread_id", "post_id", "author", "body", "category", "url", "is_opener")
EXPECTED = [
    ("o/r", "3", "i3", "ann", "It fails", "bug,ui", SITE, True),
    ("o/r", "3", "c55", None, "Same", None, None, False),
]


def test_rest_pages_written_back_to_back(read, save):
    issues = save("issues.json", json.dumps([REST_ISSUE]) + json.dumps([]))
    result = read(issues, save("comments.json", json.dumps([REST_COMMENT], indent=2)))
    assert (result(*COLUMNS), result("thread_size")) == (EXPECTED, [2, None])


def test_a_metadata_backup(read, save):
    events = [REST_COMMENT | {"event": "commented"}, {"event": "closed", "id": 1}, {"event": "committed", "author": {}}]
    result = read(save("3.json", json.dumps({"type": "issue", "issue": REST_ISSUE, "events": events}, indent=2)))
    assert (result(*COLUMNS), result.reasons) == (EXPECTED, [("event", True)] * 2)


def test_gh_gives_the_same_ids_as_rest(read, save):
    comment = {"id": "IC_x", "url": f"{SITE}#issuecomment-55", "author": None, "body": "Same", "createdAt": WHEN}
    issue = ISSUE | {"url": SITE, "author": {"login": "ann"}, "createdAt": WHEN, "comments": [comment]}
    result = read(save("gh.json", json.dumps([issue])))
    assert result(*COLUMNS) == EXPECTED
    assert [time.year for time in result("created_at")] == [2020, 2020]


def test_a_pull_request_with_reviews(read, save):
    site = "https://github.com/o/r/pull/3"
    review = {"event": "reviewed", "id": 1, "html_url": f"{site}#pullrequestreview-1", "submitted_at": WHEN}
    backup = {
        "pull": REST_ISSUE | {"html_url": site, "body": None},
        "events": [review | {"body": "Nice"}, review],
        "comments": [{"id": 9, "html_url": f"{site}#discussion_r9", "in_reply_to_id": 8, "body": "Done"}],
    }
    result = read(save("3.json", backup))
    assert result("post_id", "parent_id", "body") == [("i3", None, "Bug"), ("r9", "r8", "Done"), ("v1", None, "Nice")]


@pytest.mark.parametrize(("comments", "size"), [(99, None), (100, 102)])
def test_gh_cuts_comments_at_a_hundred(read, save, comments, size):
    listed = [{"url": f"{SITE}#issuecomment-{number}", "body": "Same"} for number in range(comments)]
    assert read(save("gh.json", json.dumps([ISSUE | {"url": SITE, "comments": listed}])))("thread_size")[0] == size


def test_a_graphql_page_of_discussions_whose_replies_were_cut(read, save):
    reply = {"id": "DC_2", "body": "Ping", "author": {"login": "ci", "__typename": "Bot"}}
    replies = {"nodes": [reply], "pageInfo": {"hasNextPage": True}}
    comment = {"id": "DC_1", "body": "Reset it", "isAnswer": True, "authorAssociation": "MEMBER", "replies": replies}
    discussion = {"number": 3, "title": "Bug", "body": "It fails", "closed": True, "comments": {"nodes": [comment]}}
    discussion |= {"url": "https://github.com/o/r/discussions/3", "author": {"login": "ann"}}
    result = read(save("page.json", {"data": {"repository": {"discussions": {"nodes": [discussion]}}}}))
    assert result("post_id", "parent_id", "thread_size") == [
        ("i3", None, 4),
        ("cDC_1", None, None),
        ("cDC_2", "cDC_1", None),
    ]
    flags = [[name for name, value in post.items() if value is True] for post in result.posts]
    assert flags == [["is_opener", "is_closed"], ["is_accepted", "is_staff"], ["is_bot"]]
