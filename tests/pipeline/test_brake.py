import time

import pytest

from darlib.errors import DarError
from darlib.output import brake
from tests.pipeline.outputs import versions
from tests.support import hour, post, read, tag, write_jsonl

ROWS = [post(n // 10, n, f"Post {n}", author=f"user{n % 7}", created_at=hour(n)) for n in range(200)]


def stopped(out, message, inputs, *pairs, **flags):
    before = versions(out)
    with pytest.raises(DarError, match=f"(?s)nothing was published.*{message}"):
        tag(inputs, out, *pairs, **flags)
    assert versions(out) == before


def test_deletions_add_up_over_thirty_days(out, monkeypatch):
    tag(ROWS, out)
    assert tag(ROWS[4:], out, mode="full")["posts_deleted"] == 4
    stopped(out, "1 of the 196 posts of 'f' are absent, after 4.*brake.deletions=1", ROWS[5:], mode="full")
    stopped(out, "are absent", ROWS[5:], mode="full", dry_run=True)
    later = time.time() + 31 * 86_400
    monkeypatch.setattr(brake.time, "time", lambda: later)
    assert tag(ROWS[7:], out, mode="full")["posts_deleted"] == 3


def test_deletions_that_were_let_through_or_asked_for_do_not_count(out):
    tag(ROWS, out)
    tag(ROWS[20:], out, "brake.deletions=1", mode="full")
    tag([*(row | {"deleted": True} for row in ROWS[20:40]), *ROWS[41:]], out, mode="full")
    assert len(read(out)) == 159


def test_a_dump_cut_short_within_a_row(out):
    tag(ROWS, out)
    with open(path := write_jsonl(f"{out}.jsonl", ROWS[:150]), "a") as file:
        file.write('{"forum": "f", "thre')
    stopped(out, "50 of the 200 posts", [path], mode="full")


def test_unreadable_rows(out):
    def broken(count):
        return [row | {"created_at": "soon"} if n >= 200 - count else row for n, row in enumerate(ROWS)]

    stopped(out, r"3 of 200 rows are unreadable \(3 bad_created_at, as at .*jsonl, position.*set_aside=1", broken(3))
    assert tag(broken(2), out)["rows_set_aside"] == 2
    assert tag(broken(50), out, "brake.set_aside=1")["rows_set_aside"] == 50


def test_comments_on_missing_posts_do_not_count(out):
    lost = [post(0, f"c{n}", parent_id="none") | {"thread_id": None} for n in range(50)]
    assert tag(ROWS + lost, out)["set_aside"] == {"missing_parent": 50}


def test_a_stored_forum_under_a_new_name(out):
    tag(ROWS[:180], out)
    stopped(out, "new forum 'typo' holds the posts of the stored forum 'f'.*duplicate_forum=1", ROWS, forum="typo")
    tag([row | {"body": f"Other {row['body']}"} for row in ROWS], out, forum="same ids")
    tag(ROWS, out, "brake.duplicate_forum=1", forum="copy")
    assert len(read(out)) == 580


def test_another_forum_under_a_stored_name(out):
    tag(ROWS, out)
    strangers = [row | {"author": "someone", "created_at": hour(999)} for row in ROWS[:5]]
    stopped(out, "5 posts of 'f' would be overwritten", strangers)
    merged_accounts = [row | {"author": "someone"} for row in ROWS]
    assert tag(merged_accounts, out)["posts_changed"] == 200
