import pytest

from darlib.errors import DarError
from darlib.output import commit, layout
from darlib.storage import blocks
from tests.pipeline.outputs import FULL, SMALL, erase, history_store, holders, versions, without
from tests.support import forum, hour, post, posts_by_id, read, tag

AUTHOR, NAME, MARKER = "eve-4711", "Eve Example", "zebrafish"
EVE = {"author": AUTHOR, "author_name": NAME, "acts": ["potential_answer"]}
TITLE = {"title": f"About {MARKER}", "url": f"/t/about-{MARKER}"}
HERS = [
    post("t0", "eve-reply", f"Reset the {MARKER} router", created_at=hour(50), is_accepted=True, **EVE),
    post("hers", "eve-opener", f"My {MARKER} printer", created_at=hour(60), **EVE, **TITLE),
    post("alone", "eve-alone", f"The {MARKER} camera", created_at=hour(70), **EVE),
]
OTHERS = [*forum(3), post("hers", "answer", author="user1", created_at=hour(61), **TITLE)]
ROWS = OTHERS + HERS
TRACES = (AUTHOR, NAME, MARKER, "eve-")


class Killed(BaseException):
    pass


def killed_before_publishing(monkeypatch, rows, out):
    def kill(*_):
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(commit, "commit", kill)
        tag(rows, out, "brake.set_aside=1")
    assert any(name.startswith(layout.STAGING) for name in holders(out, MARKER))


def test_no_file_holds_the_author_or_their_text(place, monkeypatch):
    unreadable = post("t1", "eve-broken", MARKER, created_at="soon", **EVE)
    tag([*ROWS, unreadable], place, "brake.set_aside=1")
    killed_before_publishing(monkeypatch, [HERS[0] | {"body": f"Edited {MARKER}"}], place)
    assert {name.split("/")[0] for name in holders(place, MARKER)} == {"posts", "threads", "_state"}
    assert "eve-reply" in history_store(place)["post_id"].to_pylist()

    run = erase(place, AUTHOR)
    assert holders(place, *TRACES) == []
    assert (run["posts_deleted"], run["threads_retagged"]) == (3, 2)
    posts = posts_by_id(place)
    assert posts.keys() == {row["post_id"] for row in OTHERS}
    assert {row["thread_id"] for row in posts.values() if row["run_id"] == run["run_id"]} == {"t0", "hers"}
    thread = next(row for row in read(place, "threads") if row["thread_id"] == "hers")
    assert (thread["asker"], thread["is_complete"], posts["answer"]["is_asker"]) == (None, False, False)


def test_no_byte_stays_in_a_neighbouring_block(out, monkeypatch):
    monkeypatch.setattr(blocks, "_ROWS_A_BLOCK", 1)
    tag([post(n, n, MARKER, **EVE) if n % 2 else post(n, n, "x", author="y") for n in range(12)], out)
    assert any(name.endswith(".blocks") for name in holders(out, MARKER))
    erase(out, AUTHOR)
    assert holders(out, MARKER[:5], AUTHOR[:5]) == []


def test_later_dumps_do_not_bring_the_author_back(out):
    tag(ROWS, out, *SMALL)
    erase(out, AUTHOR)
    opener = post("eve-late", "eve-late", MARKER, **EVE, **TITLE)
    reply = post("eve-late", "reply", **TITLE)
    anonymous = [row | {"author": None, "author_name": None} for row in [*HERS, opener]]
    others = [row | {"body": "Edited"} for row in [*OTHERS, reply]]
    for night in ([*ROWS, opener, reply], [*others, *anonymous]):
        assert tag(night, out, "accept_stale=true", mode="full", rebuild=True)["left_out"] == {"erased": 4}
        assert holders(out, AUTHOR, NAME, MARKER) == []
    assert len(read(out)) == len(others)


def test_posts_are_found_though_a_dump_dropped_or_had_not_given_the_id(out):
    nameless = post("t1", "eve-nameless", MARKER)
    tag([*ROWS, nameless], out)
    tag([HERS[0] | {"author": None}, HERS[2] | {"deleted": True}], out)
    assert erase(out, AUTHOR)["posts_deleted"] == 2
    assert tag([nameless | EVE], out)["posts_deleted"] == 1
    assert holders(out, *TRACES) == []


def test_a_title_goes_though_its_opener_was_deleted_before(out):
    tag(ROWS, out)
    tag([{"forum": "f", "post_id": "eve-opener", "deleted": True}], out)
    erase(out, AUTHOR)
    assert holders(out, *TRACES) == []


def test_an_erased_opener_does_not_shield_its_thread_from_deletions(out):
    rows = [HERS[1], *(post("hers", name, parent_id="eve-opener") for name in "ab")]
    tag(rows, out)
    erase(out, AUTHOR)
    tag(without(rows, "a"), out, *FULL)
    assert posts_by_id(out).keys() == {"b"}


def test_the_same_id_in_another_forum_is_someone_else(out):
    theirs = [post(1, "eve-reply", forum="other", author=AUTHOR)]
    tag(ROWS + theirs, out)
    before = versions(out, "posts/forum=other")
    erase(out, AUTHOR)
    assert tag(theirs, out)["rows_tagged"] == 1
    assert versions(out, "posts/forum=other") == before


def test_a_killed_first_run_is_cleared(out, monkeypatch):
    killed_before_publishing(monkeypatch, ROWS, out)
    with pytest.raises(DarError, match="not an output"):
        erase(out, AUTHOR)
    assert holders(out, *TRACES) == []


def test_a_dry_run_or_an_unknown_forum_changes_nothing(out):
    tag(ROWS, out)
    before = versions(out)
    assert erase(out, AUTHOR, "dry_run=true")["posts_deleted"] == 3
    with pytest.raises(DarError, match=r"no forum 'g'\. It has: f"):
        erase(out, AUTHOR, forum="g")
    assert versions(out) == before


def test_an_output_whose_every_post_is_erased_goes_on(out):
    tag(HERS, out)
    erase(out, AUTHOR)
    assert read(out) == read(out, "threads") == []
    tag(ROWS, out)
    assert len(read(out)) == len(OTHERS)
