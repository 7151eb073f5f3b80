"""What a forum withdraws, and what `dar erase` must not leave behind or let in again."""

import json
from pathlib import Path

import pytest

from darlib.errors import DarError
from darlib.output import layout
from tests.pipeline.outputs import erase, holders
from tests.readers.test_discourse import post as discourse_post
from tests.readers.test_discourse import topic
from tests.released.dumps import mail
from tests.support import forum, hour, post, posts_by_id, read, tag

MARKER = "zebrafish"
EDITED = {"updated_at": "2020-01-02T00:00:00.000Z"}
PUBLIC = [discourse_post(1, **EDITED), discourse_post(2, cooked=MARKER, **EDITED), discourse_post(3, **EDITED)]
OTHER = topic([discourse_post(1, id=7, topic_id=8)], id=8)


def night(out, *documents):
    Path(f"{out}.jsonl").write_text("".join(json.dumps(document) + "\n" for document in documents))
    return tag([f"{out}.jsonl"], out, forum="f")


@pytest.mark.parametrize(
    ("later", "staying"),
    [
        (topic(PUBLIC, archetype="private_message"), {"7"}),
        (topic(PUBLIC[:1], absent=2, archetype="private_message"), {"7"}),
        (PUBLIC[0] | {"topic_archetype": "private_message"}, {"7"}),
        (topic(PUBLIC, deleted_at="2020-02-01T00:00:00.000Z"), {"7"}),
        (topic([PUBLIC[0], PUBLIC[1] | {"post_type": 4}, PUBLIC[2]]), {"7", "101", "103"}),
        (PUBLIC[1] | {"post_type": 4}, {"7", "101", "103"}),
        (PUBLIC[1] | {"hidden": True}, {"7", "101", "102", "103"}),
    ],
    ids=["private", "its first page", "one loose post of it", "deleted", "whisper", "loose whisper", "hidden"],
)
def test_what_discourse_withdraws_is_unpublished_and_an_old_dump_does_not_undo_that(out, later, staying):
    night(out, OTHER, topic(PUBLIC))
    assert holders(out, MARKER)
    for documents in ([later], [OTHER, topic(PUBLIC)]):
        night(out, *documents)
        assert (posts_by_id(out).keys(), holders(out, MARKER)) == (staying, [])


@pytest.mark.parametrize("reply_comes_later", [False, True])
def test_a_thread_that_an_erased_author_opens_later_has_no_title_and_no_asker(out, reply_comes_later):
    tag([*forum(2), post("t0", "old", author="eve")], out)
    erase(out, "eve")
    opener = post("late", "opener", author="eve", title=MARKER, created_at=hour(1))
    reply = post("late", "reply", author="bo", title=MARKER, created_at=hour(2))
    for rows in [[opener], [reply]] if reply_comes_later else [[opener, reply]]:
        tag(rows, out)
    thread = next(row for row in read(out, "threads") if row["thread_id"] == "late")
    assert (thread["title"], thread["asker"], posts_by_id(out)["reply"]["is_asker"]) == (None, None, False)
    assert holders(out, MARKER) == []


def test_an_erased_authors_later_reply_leaves_the_thread_its_title(out):
    tag([post(1, "old", author="eve")], out)
    erase(out, "eve")
    tag([post(2, "a", author="bo", title="Kettle", position=1), post(2, "b", author="eve", position=2)], out)
    assert [(row["title"], row["asker"]) for row in read(out, "threads")] == [("Kettle", "bo")]


@pytest.mark.parametrize("lose", [Path.unlink, lambda file: file.write_bytes(b"torn")], ids=["lost", "damaged"])
def test_no_run_goes_on_without_the_list_of_erased_authors(out, lose):
    tag(rows := [*forum(2), post("t0", "hers", MARKER, author="eve")], out)
    erase(out, "eve")
    lose(Path(out, layout.ERASED))
    with pytest.raises(DarError, match=r"erased\.arrow is .* would come back"):
        tag(rows, out)
    erase(out, "eve", "accept_lost_erasures=true")
    assert tag(rows, out)["left_out"] == {"erased": 1}
    assert holders(out, MARKER) == []


def test_an_address_is_erased_in_any_capitals_and_from_the_ids_of_others(out):
    mails = [
        mail(1, "Eve <eve@example.org>", MARKER, subject=MARKER),
        mail(2, "Bo <bo@example.org>", "Reset it.", "1.eve@example.org", f"Re: {MARKER}"),
        mail(3, "Cy <cy@example.org>", "Why?", subject="Kettle"),
        mail(4, "Eve <eve@example.org>", MARKER, "3.cy@example.org"),
        mail(5, "Cy <cy@example.org>", "Thanks.", "4.eve@example.org"),
    ]
    (archive := Path(f"{out}.mbox")).write_text("".join(mails))
    tag([archive], out, forum="f")
    assert erase(out, "Eve@Example.ORG")["posts_deleted"] == 2
    assert holders(out, MARKER, "eve@") == []
    late = mail(6, "Cy <cy@example.org>", "Same here.", "2.bo@example.org", f"Re: {MARKER}")
    for text in (late, "".join([*mails, late])):
        archive.write_text(text)
        tag([archive], out, forum="f")
        assert holders(out, MARKER, "eve@") == []
        assert [row["n_posts"] for row in read(out, "threads")] == [2, 2]


def test_a_name_erases_the_posts_without_an_id_and_only_those(out, caplog):
    nameless = post("t0", "guest", MARKER, author_name="Eve")
    tag(rows := [*forum(2), nameless, post("t1", "member", author="17", author_name="Eve")], out)
    assert erase(out, "Eve")["posts_deleted"] == 1
    assert "Not erased: the author ids '17'" in caplog.text
    assert tag([*rows, nameless | {"post_id": "later"}], out)["left_out"] == {"erased": 2}
    assert ("member" in posts_by_id(out), holders(out, MARKER)) == (True, [])
