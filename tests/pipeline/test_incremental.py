import shutil

import pytest

from darlib import storage
from darlib.errors import DarError
from darlib.output import layout
from darlib.output.catalog import read_catalog
from darlib.pipeline import steps
from tests import tiny
from tests.pipeline.outputs import (
    FULL,
    SMALL,
    assert_same_history,
    assert_same_tables,
    correct,
    data_versions,
    edited,
    history_store,
    versions,
    without,
)
from tests.support import forum, hour, post, posts_by_id, read, tag, write_jsonl

ROWS = forum(12)


def counts(run):
    return run["posts_new"], run["posts_changed"], run["posts_deleted"], run["threads_retagged"]


def test_a_repeated_run_rewrites_no_data_file(place):
    first = tag(ROWS, place, "mode=full")
    before = data_versions(place)
    again = tag(ROWS[::-1], place, "mode=full")
    assert (counts(first), counts(again)) == ((len(ROWS), 0, 0, 12), (0, 0, 0, 0))
    assert data_versions(place) == before
    assert [run["rows_tagged"] for run in read(place, "runs")] == [len(ROWS)] * 2
    assert not versions(place, layout.STAGING, layout.COMMIT, layout.LOCK)


def test_a_delta_joins_its_thread_and_rewrites_only_its_files(out):
    first = tag(ROWS, out, *SMALL)
    before = versions(out, "posts", "threads")
    run = tag([post("t0", "reply", author="user1", created_at=hour(5000))], out, *SMALL)
    rewritten = [uri for uri, version in versions(out, "posts", "threads").items() if before[uri] != version]
    assert len(before) > 4
    assert rewritten == [f"{out}/{table}/forum=f/part-000000.parquet" for table in ("posts", "threads")]
    assert counts(run) == (1, 0, 0, 1)
    posts = posts_by_id(out)
    assert posts["reply"]["position"] == sum(row["thread_id"] == "t0" for row in ROWS) + 1
    assert posts["reply"]["history_posts"] > 0
    for row in posts.values():
        assert row["run_id"] == (run if row["thread_id"] == "t0" else first)["run_id"]


def test_only_full_mode_deletes_an_absent_post(out):
    tag(ROWS, out)
    assert counts(tag(without(ROWS, "p0-1"), out)) == (0, 0, 0, 0)
    assert counts(tag(without(ROWS, "p0-1"), out, *FULL)) == (0, 0, 1, 1)
    assert "p0-1" not in posts_by_id(out)


def test_full_mode_spares_a_thread_that_arrives_without_its_opener(out):
    rows = [post(1, "q"), post(1, "a", parent_id="q"), post(1, "b", parent_id="q"), post(2, "gone")]
    tag(rows, out)
    tag(without(rows, "q", "b", "gone"), out, *FULL)
    assert posts_by_id(out).keys() == {"q", "a", "b"}
    assert [row["thread_id"] for row in read(out, "threads")] == ["1"]


def test_an_unreadable_row_is_not_an_absent_post(out, caplog):
    def night(number, broken, *absent):
        rows = [*without(ROWS, *absent), *(post("new", f"new{n}", created_at=hour(5000 + n)) for n in range(number))]
        rows = edited(rows, broken, created_at="soon") if broken else rows
        tag(rows, out, *FULL, "brake.set_aside=1")
        return {row["post_id"] for row in ROWS} - posts_by_id(out).keys()

    assert night(0, None) == set()
    assert night(1, "p0-1", "p1-1") == night(1, "p0-1", "p1-1") == set()
    assert "2 absent posts are kept" in caplog.text
    assert night(2, "p2-0", "p1-1") == {"p1-1"}
    assert night(3, "p0-1", "p1-1") == {"p1-1"}, "a post that came back in between starts afresh"


def test_full_mode_refuses_a_dump_that_changes_while_it_is_read(out, monkeypatch):
    tag(ROWS, out)
    ingest = steps.read_input

    def overtaken(*arguments):
        write_jsonl(f"{out}-input.jsonl", ROWS[1:])
        return ingest(*arguments)

    monkeypatch.setattr(steps, "read_input", overtaken)
    with pytest.raises(DarError, match="changed while it was being read"):
        tag(ROWS, out, *FULL, "read.split_bytes=4000")
    assert len(read(out)) == len(ROWS)


def test_edits_and_deletions_reach_the_history_store(out):
    rows = forum(6, labelled=True)
    tag(rows, out)
    before = {row["post_id"]: row for row in history_store(out).to_pylist()}
    tag([rows[0] | {"body": "Same problem here"}, {"forum": "f", "post_id": "p1-0", "deleted": True}], out)
    after = {row["post_id"]: row for row in history_store(out).to_pylist()}
    assert before.keys() - after.keys() == {"p1-0"}
    assert [name for name in after if after[name]["vector"] != before[name]["vector"]] == ["p0-0"]


def test_other_forums_are_untouched(out):
    tag(forum(3, seed=1), out, forum="other")
    folders = [f"{table}/forum=other" for table in ("posts", "threads", layout.INPUT)]
    before = versions(out, *folders)
    tag(ROWS, out, *FULL)
    tag(ROWS[:5], out, *FULL)
    assert len(before) == 3
    assert versions(out, *folders) == before
    assert len(read(out)) == len(forum(3, seed=1)) + 5


def test_growth_divides_the_buckets(place):
    rows = forum(6, longest=4)
    tag(rows[:3], place, "bucket_posts=4")
    assert read_catalog(place).buckets == 1
    tag(rows[2:], place, "bucket_posts=4")
    assert read_catalog(place).buckets == 8
    assert counts(tag(rows, place, "mode=full")) == (0, 0, 0, 0)
    tag(rows, f"{place}-fresh")
    assert_same_history(place, f"{place}-fresh")


def test_the_sizes_of_splits_parts_and_buckets_do_not_change_the_result(out):
    tag(ROWS, out)
    tag(ROWS, f"{out}2", *SMALL, "read.split_bytes=2000")
    assert_same_tables(out, f"{out}2")


def test_a_dry_run_counts_what_the_run_then_does(place):
    tag(ROWS, place)
    before = versions(place, "posts", "threads", "runs", "set_aside", "_state")
    lost = post("t0", "lost", parent_id="none") | {"thread_id": None}
    night = [*edited(without(ROWS, "p1-1"), "p0-0", body="New"), post("t2", "new"), lost]
    dry = tag(night, place, *FULL, dry_run=True)
    assert versions(place, "posts", "threads", "runs", "set_aside", "_state") == before
    real = tag(night, place, *FULL)
    assert counts(dry) == counts(real) == (1, 1, 1, 3)
    assert dry["set_aside"] == real["set_aside"] == {"missing_parent": 1}


def test_a_dry_first_run_leaves_nothing(out, tmp_path):
    assert tag(ROWS, out, dry_run=True)["posts_new"] == len(ROWS)
    assert not (tmp_path / "out").exists()


def test_a_model_or_history_changes_only_under_rebuild(out, other_model):
    old = tag(ROWS, out, *SMALL)["model_id"]
    for change in ({"model": other_model}, {"history": False}):
        with pytest.raises(DarError, match="Add --rebuild"):
            tag(ROWS, out, **change)
    run = tag([], out, rebuild=True, model=other_model)
    assert run["posts_retagged"] == len(ROWS)
    tag(ROWS, f"{out}2", model=other_model)
    assert_same_tables(out, f"{out}2")
    assert_same_history(out, f"{out}2")
    assert {row["model_id"] for row in read(out, "labels")} == {old, run["model_id"]}

    tag([], out, rebuild=True, history=False)
    tag([post("t0", "later", author="user1")], out)
    assert not versions(out, "_state/history")
    assert {(row["history_posts"], row["model_id"]) for row in read(out)} == {(0, run["model_id"])}
    tag([{"forum": "f", "post_id": "later", "deleted": True}], out, rebuild=True, history=True, model="default")
    tag(ROWS, f"{out}3")
    assert_same_tables(out, f"{out}3")


def test_an_output_outlives_its_models_folder(out, other_model):
    shutil.copytree(other_model, f"{out}-model")
    first = tag(ROWS, out, model=f"{out}-model")
    shutil.rmtree(f"{out}-model")
    assert tag([post("t0", "later")], out)["model_id"] == first["model_id"]


def test_a_model_with_other_acts_needs_a_new_output(out):
    tag(ROWS, out)
    tiny.model(acts=["yes", "no"]).save(f"{out}-model")
    with pytest.raises(DarError, match="Use a new output"):
        tag([], out, rebuild=True, model=f"{out}-model")


def test_a_lost_or_damaged_published_file_is_written_anew(out):
    tag(ROWS, out, *SMALL)
    shutil.copytree(out, f"{out}2")
    storage.delete(f"{out}/{layout.part_file('posts', 'f', 1)}")
    tag(ROWS[:1], out)
    assert_same_tables(out, f"{out}2")
    storage.write(f"{out}/{layout.part_file('posts', 'f', 0)}", b"torn")
    with pytest.raises(DarError, match=r"part-000000.parquet is missing or damaged.*Delete it"):
        tag([post("t0", "later")], out)
    tag([], out, rebuild=True)
    assert_same_tables(out, f"{out}2")


def test_a_correction_follows_its_post_until_it_is_withdrawn(place):
    def acts():
        row = posts_by_id(place)["p0-1"]
        return row["acts"], row["acts_source"]

    rows = forum(3, labelled=True)
    tag(rows, place)
    given = acts()
    assert counts(correct(place, [("p0-1", ["original_question"])])) == (0, 1, 0, 1)
    assert acts() == (["original_question"], "correction")
    assert [row["acts"] for row in history_store(place).to_pylist() if row["post_id"] == "p0-1"] == [b"\x01"]
    tag(edited(rows, "p0-1", body="Edited", thread_id="t1"), place, rebuild=True)
    assert acts() == (["original_question"], "correction")
    correct(place, [("p0-1", None)])
    assert acts() == given


def test_a_correction_that_changes_nothing_rewrites_nothing(out):
    tag(ROWS, out)
    correct(out, [("p0-0", [])])
    before = data_versions(out)
    assert posts_by_id(out)["p0-0"]["acts"] == []
    assert counts(correct(out, [("p0-0", []), ("p0-1", None)])) == (0, 0, 0, 0)
    assert data_versions(out) == before


@pytest.mark.parametrize(
    ("corrections", "message"),
    [
        ([("p0-0", []), ("nobody", [])], "does not hold, such as 'nobody'"),
        ([("p0-0", []), ("p0-0", None)], "corrects a post twice"),
        ([("p0-0", ["shrug"])], "'shrug'"),
    ],
)
def test_a_bad_correction_changes_nothing(out, corrections, message):
    tag(ROWS, out)
    before = versions(out)
    with pytest.raises(DarError, match=message):
        correct(out, corrections)
    assert versions(out) == before
