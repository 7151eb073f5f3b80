"""Bots, staff, links, names and views, and mail that comes in several files or nights."""

import random

import pytest

from darlib.errors import DarError
from tests.pipeline.outputs import history_store, structure
from tests.released.dumps import mail
from tests.support import post, posts_by_id, read, tag

ROWS = [
    post(1, "q", author="ann", acts=["original_question"], url="/t/1", views=5, is_closed="yes"),
    post(1, "a", author="7", author_name="HelpBot", acts=["potential_answer"]),
]


def thread(out, *columns):
    (row,) = read(out, "threads")
    return tuple(row[name] for name in columns)


def test_a_named_bot_is_tagged_but_is_no_answer_and_no_history(out):
    tag(ROWS, out)
    assert "a" in history_store(out)["post_id"].to_pylist()
    tag(ROWS, out, "bots=[helpbot]", "staff=[ann]")
    tag([ROWS[0] | {"body": "Reset the router"}], out)
    flags = {name: (row["is_bot"], row["is_staff"], bool(row["acts"])) for name, row in posts_by_id(out).items()}
    assert flags == {"q": (False, True, True), "a": (True, False, True)}
    assert history_store(out)["post_id"].to_pylist() == ["q"]
    tag(ROWS, out, "bots=[]")
    assert not posts_by_id(out)["a"]["is_bot"]


def test_the_base_url_is_remembered_and_views_only_grow(out):
    tag(ROWS, out, base_url="https://example.org/forum/")
    for views in (9, 6):
        tag([ROWS[0] | {"views": views}], out)
        assert thread(out, "url", "views", "is_closed") == ("https://example.org/forum/t/1", 9, True)


def test_stack_exchange_gets_its_names_from_the_table_of_users(out, tmp_path):
    (dump := tmp_path / "dump").mkdir()
    (dump / "Posts.xml").write_text(
        '<posts><row Id="4" PostTypeId="1" OwnerUserId="2" Body="Why?" ViewCount="31" ClosedDate="2020-01-02"/></posts>'
    )
    (dump / "Users.xml").write_text('<users><row Id="2" DisplayName="Ann &amp; Co" AboutMe="zebrafish" /></users>')
    run = tag([dump], out, forum="f", base_url="https://example.org")
    assert (run["rows_in"], posts_by_id(out)["p4"]["author_name"]) == (1, "Ann & Co")
    assert thread(out, "url", "views", "is_closed") == ("https://example.org/questions/4", 31, True)


def test_a_run_whose_threads_mostly_lack_their_opener_says_so(out, caplog):
    tag(ROWS, out)
    assert "lack their opening post" not in caplog.text
    tag([post(2, "reply", parent_id="absent")], out)
    assert "1 of the 1 threads in this run lack their opening post" in caplog.text


@pytest.mark.parametrize("seed", range(3))
def test_mail_is_threaded_alike_in_one_file_in_several_and_over_nights(tmp_path, seed):
    draw, mails, roots = random.Random(seed), [], {}
    for number in range(20):
        parent = draw.choice([None, *roots]) if number % 4 else None
        own = f"{number}.ann@example.org"
        roots[own] = roots.get(parent, own)
        mails.append(mail(number, "Ann <ann@example.org>", "Words", parent, f"Subject {draw.randrange(3)}"))
    files = [tmp_path / f"{start}.mbox" for start in (0, 7, 14)]
    for start, file in zip((0, 7, 14), files, strict=True):
        file.write_text("".join(draw.sample(some := mails[start : start + 7], len(some))))
        tag([file], nightly := str(tmp_path / "nightly"), forum="f")
    tag(files[::-1], at_once := str(tmp_path / "at-once"), "read.split_bytes=300", forum="f")
    assert {name: row["thread_id"] for name, row in posts_by_id(at_once).items()} == roots
    assert structure(nightly) == structure(at_once)


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("dump.json", "<!DOCTYPE html><html>Too many requests</html>", "web page"),
        ("dump.json", '{"post_stream": {"posts": [', "cut short"),
        ("dump.xml", "<rss><channel/></rss>", "root element"),
        ("dump.eml", "From: ann@example.org\nMessage-ID: <a@x>\n\nHello", "one mail without the From line"),
        ("dump.bin", "\x01\x02\x03\x04\x05\x06\x07", "binary data"),
    ],
)
def test_the_error_for_an_unreadable_file_names_it_the_reason_and_the_formats(out, tmp_path, name, content, reason):
    (path := tmp_path / name).write_text(content)
    with pytest.raises(DarError, match=f"{name}.*{reason}.*darlib reads Stack Exchange") as raised:
        tag([path], out, forum="f")
    assert "read.encoding" not in str(raised.value)
