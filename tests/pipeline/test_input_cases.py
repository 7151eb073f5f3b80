"""What real dumps do, where the right result takes more than a reader."""

import json
from pathlib import Path

import duckdb
import pytest

from darlib import storage
from darlib.errors import DarError
from tests.pipeline.outputs import FULL, SMALL
from tests.support import hour, post, posts_by_id, read, tag, write_jsonl


def reply(post_id, parent_id, **fields):
    return post("", post_id, parent_id=parent_id, **fields) | {"thread_id": None}


def threads_by_id(out):
    return {row["thread_id"]: row for row in read(out, "threads")}


def test_stack_exchange_rows_are_all_accounted_for(out, tmp_path):
    posts = """<posts>
        <row Id="1" PostTypeId="1" Body="Why does&#x0E; it beep?" />
        <row Id="2" PostTypeId="2" ParentId="1" Body="Because" />
        <row Id="3" PostTypeId="2" Body="No parent" />
        <row Id="4" PostTypeId="5" Body="Wiki" />
        <row Id="5" PostTypeId="2" ParentId="1" DeletionDate="2020-01-01T00:00:00" />
    </posts>"""
    comments = '<comments><row Id="1" PostId="2" Text="Thanks" /><row Id="2" PostId="99" Text="Lost" /></comments>'
    storage.write(f"{tmp_path}/site/Posts.xml", posts.encode())
    storage.write(f"{tmp_path}/site/Comments.xml", comments.encode())
    run = tag([tmp_path / "site"], out, forum="site")
    assert (run["rows_in"], run["rows_tagged"], run["left_out"]) == (7, 3, {"wiki": 1, "deleted": 1})
    assert [(row["post_id"], row["thread_id"], row["author"], row["is_asker"]) for row in read(out)] == [
        ("p1", "1", None, True),
        ("c1", "1", None, False),
        ("p2", "1", None, False),
    ]
    assert {(Path(row["source"]).name, row["source_position"], row["reason"]) for row in read(out, "set_aside")} == {
        ("Posts.xml", posts.index('<row Id="3"'), "missing_parent"),
        ("Comments.xml", comments.index('<row Id="2"'), "missing_parent"),
    }
    assert dict(read(out, "runs")[0]["set_aside"]) == {"missing_parent": 2}


def test_reddit_comments_without_their_submission(out):
    base = {"link_id": "t3_zz", "parent_id": "t3_zz", "subreddit": "help", "author": "ann", "created_utc": 1600000000}
    bodies = {"a": "Try the cable", "b": "[removed]", "c": "[deleted]", "d": ""}
    tag([base | {"id": name, "body": body} for name, body in bodies.items()], out)
    assert [(bool(row["acts"]), row["is_asker"]) for row in read(out)] == [(True, False), *[(False, False)] * 3]
    assert [(row["asker"], row["is_complete"]) for row in read(out, "threads")] == [(None, False)]


def test_a_discourse_topic_with_only_its_first_posts(out):
    def dump(count):
        posts = [
            {"id": n, "topic_id": 9, "post_number": n, "post_type": 1, "user_id": 1, "cooked": "<p>Hi</p>"}
            for n in range(1, count + 1)
        ]
        posts[1] |= {"reply_to_post_number": 1, "cooked": '<aside class="quote">Their words</aside><p>Mine</p>'}
        topic = {"id": 9, "title": "Help", "post_stream": {"posts": posts, "stream": list(range(1, 26))}}
        storage.write(f"{out}.json", json.dumps(topic).encode())
        tag([f"{out}.json"], out, *FULL, forum="f")
        return threads_by_id(out)["9"]["n_posts"], threads_by_id(out)["9"]["is_complete"]

    assert [dump(20), dump(25), dump(20)] == [(20, False), (25, True), (25, True)]
    second = posts_by_id(out)["2"]
    assert (second["parent_id"], second["text"].split()) == ("1", ["[quote]", "Mine"])


def test_one_id_twice(out):
    ann, bob = {"author": "ann", "created_at": hour(0)}, {"author": "bob", "created_at": hour(1)}
    rows = [
        *(post(1, "a", body) for body in ("first", "last")),
        *(post(1, "b", body, updated_at=hour(at)) for body, at in (("latest", 5), ("earlier", 4))),
        *(post(1, "c", who["author"], **who) for who in (ann, bob)),
    ]
    run = tag(rows, out, "brake.set_aside=1", "read.split_bytes=200")
    assert {name: row["text"] for name, row in posts_by_id(out).items()} == {"a": "last", "b": "latest", "c": "bob"}
    assert (run["left_out"], run["set_aside"]) == ({"duplicate": 2}, {"id_conflict": 1})


def test_a_reply_to_a_missing_post_stays_in_its_thread(out):
    tag([post(1, "q"), post(1, "a", parent_id="missing")], out)
    assert [(row["post_id"], row["position"]) for row in read(out)] == [("q", 1), ("a", 2)]


def test_threads_are_found_through_long_chains_of_parents_and_through_stored_posts(out, tasks):
    tag([post("stored", "s")], out, history=False)
    chain = [post("new", 0), *(reply(n, str(n - 1)) for n in range(1, 40))]
    circle = [reply("x", "y"), reply("y", "z"), reply("z", "x"), reply("self", "self"), reply("tail", "x")]
    others = [reply("s1", "s"), reply("s2", "s1"), reply("lost", "none"), reply("lost2", "lost")]
    run = tag([*chain[::-1], *circle, *others], out, "bucket_posts=30")
    assert {name: row["n_posts"] for name, row in threads_by_id(out).items()} == {"stored": 3, "new": 40}
    assert run["set_aside"] == {"missing_parent": 7}
    assert 5 <= len({task.step for task, _ in tasks if task.name == "resolve"}) <= 7


def test_any_forum_name_stays_a_name(place):
    names = ["..", "a/b c", "../../x", "é%41=*"]
    tag([post(1, 1, name, forum=name) for name in names], f"{place}/out")
    assert all(file.uri.startswith((f"{place}/out/", f"{place}/out-input")) for file in storage.walk(place))
    assert sorted(row["text"] for row in read(f"{place}/out")) == sorted(names)
    if not storage.is_s3(place):
        found = duckdb.sql(f"FROM read_parquet('{place}/out/posts/**/*.parquet', hive_partitioning = true)")
        assert sorted(found.select("forum, text").fetchall()) == sorted(zip(names, names, strict=True))


def test_an_empty_file_is_a_quiet_night_even_in_full_mode(out):
    tag([post(1, 1)], out)
    assert tag([write_jsonl(f"{out}.jsonl", [])], out, *FULL)["rows_tagged"] == 0
    assert len(read(out)) == 1


@pytest.mark.parametrize("row", [reply("a", "none"), post(1, "a", created_at="soon")])
def test_rows_of_which_none_is_a_post_are_an_error_however_they_are_split(out, row):
    tag([post(1, 1)], out)
    rows = [row | {"post_id": f"a{n}"} for n in range(20)]
    with pytest.raises(DarError, match=r"found no post to tag.*20 (missing_parent|bad_created_at), as at"):
        tag(rows, out, *SMALL, "read.split_bytes=1000", "brake.set_aside=1")
