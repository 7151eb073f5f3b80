"""What the design of stages and tasks promises: doubled tasks, small forums, compressed files and local scratch."""

import gzip
import os
import stat
from contextlib import suppress
from pathlib import Path

import pytest

from darlib import storage
from darlib.engines.local.engine import LocalEngine
from darlib.errors import DarError
from darlib.output import commit, layout
from darlib.output.catalog import read_catalog
from tests.pipeline.outputs import (
    FULL,
    SMALL,
    assert_same_history,
    assert_same_tables,
    edited,
    erase,
    holders,
    structure,
    without,
)
from tests.pipeline.test_kill import interrupt
from tests.support import forum, hour, post, read, tag, write_jsonl

ROWS = forum(12)
NIGHT = [*edited(without(ROWS, "p1-1"), "p0-0", body="Edited"), post("t99", "new", created_at=hour(9999))]
NIGHT.append(post(0, "reply", parent_id="new") | {"thread_id": None})


def run_again(tasks):
    """Returns how many got through. The others find their input gone, and must say so."""
    done = 0
    for task, shard in tasks:
        with suppress(DarError):
            done += bool(task(shard))
    return done


def test_every_task_run_a_second_time_and_late_changes_nothing(out, tasks, monkeypatch):
    for rows in (ROWS, NIGHT):
        tag(rows, once := f"{out}-once", *SMALL, *FULL)
    tasks.clear()
    repeated, run, publish = [], LocalEngine.map, commit.publish

    def with_stragglers(self, task, shards):
        reports = list(run(self, task, shards))
        repeated.append(run_again(tasks))  # this step's tasks, and all earlier ones
        return iter(reports)

    def after_stragglers(uri):
        repeated.append(run_again(tasks))
        return publish(uri)

    monkeypatch.setattr(LocalEngine, "map", with_stragglers)
    monkeypatch.setattr(commit, "publish", after_stragglers)
    for rows in (ROWS, NIGHT):
        tag(rows, out, *SMALL, *FULL)
        assert 0 < run_again(tasks) < len(tasks)
        tasks.clear()
    assert sum(repeated) > 50
    assert_same_tables(out, once)
    assert_same_history(out, once)
    assert tag(NIGHT, out, *SMALL, *FULL)["posts_retagged"] == 0


def test_a_staged_file_that_is_lost_stops_the_commit(out, monkeypatch):
    original = commit.commit

    def losing(run, staged, files, confirm):
        storage.delete(f"{staged.uri}/{files[0].name}")
        original(run, staged, files, confirm)

    monkeypatch.setattr(commit, "commit", losing)
    with pytest.raises(DarError, match="files went missing"):
        tag(ROWS, out)
    assert read(out) == []


def test_small_forums_share_tasks_and_keep_their_own_ids_apart(out, tasks):
    names = [f"f{number}" for number in range(30)]
    tag([row | {"forum": name} for name in names for row in ROWS[:9]], out)
    assert sum(task.stages[0].name == "merge" for task, _ in tasks) == 1
    assert len(read_catalog(out).parts) == len(names)
    changes = [ROWS[0] | {"forum": "f3", "body": "Edited"}, {"forum": "f4", "post_id": "p0-0", "deleted": True}]
    assert tag(changes, out)["threads_retagged"] == 2
    erase(out, ROWS[0]["author"], forum="f5")

    for name, change in (("f3", changes[:1]), ("f4", changes[1:]), ("f5", []), ("f6", [])):
        tag([row | {"forum": name} for row in ROWS[:9]], alone := f"{out}-{name}")
        if change:
            tag(change, alone)
        if name == "f5":
            erase(alone, ROWS[0]["author"], forum=name)
        for table in layout.PART_TABLES:
            storage.write(
                f"{out}-cut/{table}/0.parquet", storage.read(next(storage.walk(f"{out}/{table}/forum={name}")).uri)
            )
        assert_same_tables(f"{out}-cut", alone)


def test_one_compressed_file_is_parsed_by_many_tasks(out, tasks):
    rows = [row | {"padding": "x" * 30_000} for row in ROWS] + [ROWS[0] | {"body": "The last copy wins"}]
    plain = write_jsonl(f"{out}.jsonl", rows)
    Path(f"{plain}.gz").write_bytes(gzip.compress(Path(plain).read_bytes()))
    tag([f"{plain}.gz"], out, "read.split_bytes=300000")
    assert [task.name for task, _ in tasks].count("parse") >= 3
    tag([plain], f"{out}-plain")
    assert structure(out) == structure(f"{out}-plain")


class TestScratch:
    @pytest.fixture
    def scratch(self, tmp_path):
        (folder := tmp_path / "scratch").mkdir()
        return folder

    def kill(self, monkeypatch, place, scratch):
        interrupt(monkeypatch, [post("t", "p", "zebrafish", author="eve")], place, scratch=str(scratch))
        assert holders(str(scratch), "zebrafish")
        assert [stat.S_IMODE(folder.stat().st_mode) for folder in scratch.iterdir()] == [0o700]

    def test_it_is_gone_after_a_run_and_after_a_failed_one(self, place, scratch):
        tag(ROWS, place, scratch=str(scratch))
        with pytest.raises(DarError, match="brake"):
            tag(ROWS[:1], place, "mode=full", scratch=str(scratch))
        assert not list(scratch.iterdir())

    @pytest.mark.parametrize("command", ["tag", "erase"])
    def test_a_killed_runs_is_gone_after_the_next_even_under_another_setting(
        self, place, scratch, monkeypatch, command
    ):
        tag(ROWS, place)
        self.kill(monkeypatch, place, scratch)
        tag(ROWS, place) if command == "tag" else erase(place, "eve")
        assert not list(scratch.iterdir())

    def test_a_killed_run_starts_afresh_where_it_is_gone(self, out, scratch, monkeypatch):
        self.kill(monkeypatch, out, scratch)
        storage.delete(str(scratch))
        assert tag([f"{out}-input.jsonl"], out, scratch=str(scratch))["posts_new"] == 1

    def test_a_manifest_cannot_have_another_folder_deleted(self, out, scratch, monkeypatch):
        self.kill(monkeypatch, out, scratch)
        manifest = Path(out, layout.STAGING, layout.MANIFEST)
        manifest.write_text(manifest.read_text().replace(f"/{os.listdir(scratch)[0]}", ""))
        tag(ROWS, out)
        assert scratch.exists()
