"""Each case is a series of nights, and what the post "p" says after the last."""

import pytest

from tests.pipeline.outputs import FULL
from tests.support import hour, post, posts_by_id, tag

OPENER = post(1, "q", created_at=hour(0))


def p(body, edited=None, **fields):
    return post(1, "p", body, created_at=hour(1), updated_at=edited and hour(edited)) | fields


def deletion(at=None):
    return {"forum": "f", "post_id": "p", "deleted": True, "updated_at": at and hour(at)}


def news(at):
    """Dates a dump."""
    return post(at, at, created_at=hour(at))


UPSERTS = {
    "a replay does not revert an edit": ([[p("old")], [p("new")], [p("old")]], "new"),
    "nor one without any time": ([[post(1, "p", "old")], [post(1, "p", "new")], [post(1, "p", "old")]], "new"),
    "nor does part of an old dump": ([[p("old"), news(5)], [p("new"), news(6)], [p("old")]], "new"),
    "an older edit that never came before": ([[p("new", 9)], [p("old", 5)]], "new"),
    "a dump from before the edit": ([[p("new", 9)], [p("old"), news(5)]], "new"),
    "a dated rollback": ([[p("old")], [p("new", 5)], [p("old", 6)]], "old"),
    "a rollback in a newer dump": ([[p("old")], [p("new"), news(5)], [p("old"), news(6)]], "old"),
    "an edit that changed nothing still dates the post": ([[p("a", 2)], [p("a", 9)], [p("b", 5)]], "a"),
    "a mistyped year blocks no edit": ([[p("a", 9_000_000)], [p("b", 5)]], "b"),
    "a replay does not revive": ([[p("old")], [deletion()], [p("old")]], None),
    "nor does a newer dump": ([[p("old")], [deletion()], [p("old"), news(9)]], None),
    "a deletion that comes first": ([[OPENER], [deletion()], [p("old")]], None),
    "a later edit restores": ([[p("old")], [deletion(5)], [p("back", 6)]], "back"),
    "a replayed deletion": ([[p("old")], [deletion()], [p("back", 6)], [deletion()]], "back"),
    "an outdated deletion": ([[p("new", 9)], [deletion(5)]], "new"),
    "a second deletion": ([[p("old")], [deletion(5)], [p("back", 6)], [deletion(7)]], None),
    "a second undated one": ([[p("old")], [deletion()], [p("back", 6)], [deletion(), news(7)]], None),
}
DUMPS = {
    "a replay does not revive an absent post": ([[p("old")], [], [p("old")]], None),
    "nor does another old dump": ([[p("old")], [news(9)], [p("old"), news(5)]], None),
    "a newer dump does": ([[p("old")], [news(5)], [p("old"), news(6)]], "old"),
    "a replay deletes nothing": ([[], [p("new")], []], "new"),
}


def played(out, nights, *pairs):
    for night in nights:
        run = tag(night, out, *pairs, history=False)
    return posts_by_id(out).get("p", {}).get("text"), run


@pytest.mark.parametrize("case", UPSERTS)
def test_deltas(out, case):
    nights, text = UPSERTS[case]
    assert played(out, nights)[0] == text


@pytest.mark.parametrize("case", DUMPS)
def test_whole_dumps(out, case):
    nights, text = DUMPS[case]
    assert played(out, [[OPENER, *night] for night in nights], *FULL)[0] == text


def test_a_replay_is_reported_and_can_be_accepted(out, caplog):
    old = [OPENER, p("old")]
    _, run = played(out, [old, [OPENER, p("new", 5), news(6)], old], *FULL)
    assert run["left_out"] == {"stale": 1}
    assert "accept_stale=true" in caplog.text
    assert played(out, [old], *FULL, "accept_stale=true")[0] == "old"
    assert posts_by_id(out).keys() == {"q", "p"}


def test_a_replay_does_not_take_back_a_comment_that_moved_with_its_parent(out):
    comment = post(1, "c", parent_id="p") | {"thread_id": None}
    old, new = [OPENER, p("a"), comment], [OPENER, p("a", thread_id="2"), comment]
    for night, thread in ((old, "1"), (new, "2"), (old, "2")):
        tag(night, out)
        assert [posts_by_id(out)[name]["thread_id"] for name in "pc"] == [thread] * 2
