"""The small inputs in ../shared/cases, each through the whole job with the packaged model."""

import pytest

from darlib.errors import DarError
from tests.support import SHARED, needs_shared, read, tag

pytestmark = needs_shared
QUESTION = "My kettle trips the fuse every morning. What should I check?"
ANSWER = "Try another socket and replace the cable."
NAMED = ("github-", "reddit-", "mail-two-lists")
# By file, what some columns must hold; those of threads are marked.
CASES = {
    "github-bot-answer.json": {"threads.status": ["unanswered"] * 2, "is_bot": [False, True] * 2},
    "mail-outlook-tail.mbox": {"text": [QUESTION, *["Same here.\n[quote]"] * 2], "threads.status": ["unanswered"]},
    "mail-footer-signature.mbox": {"text": [QUESTION, "Same here."], "threads.status": ["unanswered"]},
    "mail-attribution.mbox": {"text": [QUESTION, *[f"[quote]\n{ANSWER}"] * 6]},
    "mail-short-references.mbox": {"threads.status": ["confirmed"]},
    "mail-no-reply-headers.mbox": {"threads.status": ["answered"]},
    "mail-reply-to-absent.mbox": {"threads.n_posts": [2, 1], "threads.is_complete": [False, True]},
    "mail-question-sent-as-reply.mbox": {"threads.asker": ["ana@example.org"], "threads.status": ["confirmed"]},
    "mail-masked-sender.mbox": {
        "author_name": ["Ana One", "Ana Two", "Jan One", "Jan Two"],
        "threads.n_participants": [4],
    },
    "mail-via-list.mbox": {"author": ["ana@example.org", "bo@example.org"], "author_name": ["Ana", "Bo"]},
    "mail-undeclared-utf8.mbox": {"text": ["My café kettle doesn’t boil. What should I check?"]},
    "mail-dates.mbox": {"hour": [9, 8, 9, 10, 13, 12, 15, 16, 17]},
    "mail-from-line-in-body.mbox": {"threads.n_posts": [1]},
    "mail-two-lists.mbox": {"threads.n_posts": [2, 1]},
    "github-angle-words.json": {
        "text": [
            "It fails for List<Kettle> when x <limit and y> 3. Why?",
            "The page breaks when I add a <script> tag. It then shows nothing. What should I check?",
            "Use the <code> element. Then it trips the fuse. Why?",
        ]
    },
    "github-template.json": {
        "text": ["It trips the fuse.", "It trips the fuse.\n<!-- never closed, hidden hint", ""],
        "has_acts": [True] * 3,
    },
    "github-review-comments.json": {"post_id": ["r31"]},
    "github-pages-slurp.json": {"post_id": ["i1", "i2", "i3"]},
    "github-search.json": {"post_id": ["i1", "i2"]},
    "github-discussion.json": {"is_accepted": [False, True]},
    "github-discussion-flat.json": {"is_accepted": [False, True, False], "parent_id": [None, None, "cDC_1"]},
    "reddit-removed-question.jsonl": {"text": ["", ""], "acts": [["original_question"], []]},
    "reddit-api-listing.json": {"post_id": ["t3_a0", "t1_a1"]},
    "discourse-deleted-placeholder.json": {"text": [QUESTION, ""], "has_acts": [True, False]},
    "discourse-loose-incomplete.json": {"threads.is_complete": [False]},
    "csv-author-nfd.csv": {"is_asker": [True, False, True], "threads.status": ["confirmed"]},
    "phpbb-uid-quote.csv": {"text": [QUESTION, ANSWER, "[quote]\nNo luck, it still trips."]},
    "se-made-up-rows.xml": {"post_id": ["p1", "p2"]},
    "se-utf16.xml": {"post_id": ["p1", "p2"]},
}


def tagged(name, out, *pairs):
    tag([SHARED.parent / "cases" / name], out, *pairs, forum=None if name.startswith(NAMED) else "f")


@pytest.mark.parametrize("name", CASES)
def test_a_case(name, tmp_path):
    tagged(name, out := tmp_path / "out")
    posts = sorted(read(out), key=lambda post: (post["thread_id"], post["position"]))
    posts = [
        post | {"has_acts": bool(post["acts"]), "hour": post["created_at"] and post["created_at"].hour}
        for post in posts
    ]
    tables = {"": posts, "threads": sorted(read(out, "threads"), key=lambda thread: thread["thread_id"])}
    for key, expected in CASES[name].items():
        table, _, column = key.rpartition(".")
        assert [row[column] for row in tables[table]] == expected


@pytest.mark.parametrize(
    ("name", "cause"),
    [("csv-excel-rounded-ids.csv", "a spreadsheet rounded"), ("csv-backslash-quotes.csv", "read.csv_escape=backslash")],
)
def test_a_case_that_stops_the_run(name, cause, tmp_path):
    with pytest.raises(DarError, match=cause):
        tagged(name, tmp_path / "out")
