"""A run is filmed: before each change that it makes to storage, the output is copied as a kill would leave it."""

import os
import random
import threading
from collections import Counter
from contextlib import contextmanager
from functools import cache

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from darlib import storage
from darlib.engines.local.engine import LocalEngine
from darlib.errors import DarError
from darlib.output import layout
from darlib.output.catalog import read_catalog
from darlib.pipeline.runner import Runner
from darlib.storage import s3_client
from tests.pipeline.outputs import FULL, assert_same_rows, edited, erase, holders, versions, without
from tests.support import forum, hour, post, read, tag, write_jsonl

S3_RESUMES = None if os.environ.get("DAR_TEST_EVERY_KILL") else 4
"""S3 is slow, so by default a seeded sample of its frames is resumed. The glob is checked in all."""
PARTS = "part_bytes=1800"


class Film:
    def __init__(self, out):
        self.out, self.frames, self.contents = out, [], {}

    def frame(self):
        """The files by name, without the lock, which a dead writer loses."""
        files = [file for file in storage.walk(self.out) if not file.uri.endswith(layout.LOCK)]
        self.contents |= {file: storage.read(file.uri) for file in files if file not in self.contents}
        return {file.uri.removeprefix(f"{self.out}/"): self.contents[file] for file in files}

    def shoot(self):
        if (frame := self.frame()) not in self.frames[-1:]:
            self.frames.append(frame)

    @contextmanager
    def rolling(self):
        one_at_a_time = threading.Lock()

        def filmed(call):
            def wrapper(*arguments, **options):
                with one_at_a_time:
                    self.shoot()
                    return call(*arguments, **options)

            return wrapper

        with pytest.MonkeyPatch.context() as patch:
            if storage.is_s3(self.out):
                for name in ("put_object", "copy_object", "delete_object", "delete_objects"):
                    patch.setattr(s3_client.client(), name, filmed(getattr(s3_client.client(), name)))
            else:
                for name in ("replace", "unlink"):
                    patch.setattr(os, name, filmed(getattr(os, name)))
            yield

    def rewind(self, frame):
        present = self.frame()
        for name in present.keys() - frame.keys():
            storage.delete(f"{self.out}/{name}")
        for name, content in frame.items():
            if present.get(name) != content:
                storage.write(f"{self.out}/{name}", content, durable=False)


@cache
def rows_of(content):
    return pq.ParquetFile(pa.py_buffer(content)).read().to_pylist()


def glob(frame, table):
    return [row for name, content in frame.items() if name.startswith(f"{table}/") for row in rows_of(content)]


def members(frame, moving):
    threads = {}
    for row in glob(frame, "posts"):
        if row["post_id"] not in moving:
            threads.setdefault(row["thread_id"], set()).add((row["post_id"], row["text"]))
    return threads


def assert_readable(frame, before, after, moving):
    """No post twice, each thread wholly old or wholly new, and everything new once the run has its row."""
    assert max(Counter(row["post_id"] for row in glob(frame, "posts")).values(), default=1) == 1
    assert max(Counter(row["thread_id"] for row in glob(frame, "threads")).values(), default=1) == 1
    now, old, new = (members(one, moving) for one in (frame, before, after))
    for thread in now.keys() | old.keys():
        assert now.get(thread) in (old.get(thread), new.get(thread))
    if len(glob(frame, "runs")) > len(glob(before, "runs")):
        assert all(glob(frame, table) == glob(after, table) for table in ("posts", "threads", "set_aside", "labels"))


def kill_everywhere(out, command, monkeypatch, moving=()):
    ran, run_step = [], Runner._run
    monkeypatch.setattr(Runner, "_run", lambda self, task, *rest: ran.append(task.name) or run_step(self, task, *rest))
    film = Film(out)
    before = film.frame()
    with film.rolling():
        expected = command()
    after = film.frame()
    film.frames = [frame for frame in film.frames if frame != after]
    assert len(film.frames) > 30
    for frame in film.frames:
        assert_readable(frame, before, after, moving)

    frames, steps = film.frames, list(ran)
    if storage.is_s3(out) and S3_RESUMES:
        draw = random.Random(0)
        halves = [[frame for frame in frames if (layout.COMMIT in frame) == late] for late in (False, True)]
        frames = [frame for half in halves for frame in draw.sample(half, S3_RESUMES // 2)]
    for frame in frames:
        film.rewind(frame)
        ran.clear()
        run = command()
        finished = sum(len(msgspec.msgpack.decode(frame[name])) for name in frame if name.endswith("/journal"))
        assert ran == ([] if layout.COMMIT in frame else steps[finished:])
        varying = dict.fromkeys(["run_id", "started_at", "finished_at", "stage_seconds"])
        assert run | varying == expected | varying
        resumed = film.frame()
        assert_same_rows(glob(resumed, "posts"), glob(after, "posts"), "post_id")
        assert_same_rows(glob(resumed, "threads"), glob(after, "threads"), "thread_id")
        assert [len(glob(resumed, t)) for t in ("runs", "set_aside")] == [
            len(glob(after, t)) for t in ("runs", "set_aside")
        ]
        state = [{name: one[name] for name in one if name.startswith("_state/")} for one in (resumed, after)]
        assert state[0].keys() == state[1].keys()
        assert all(state[0][name] == state[1][name] for name in state[0] if name.endswith((".arrow", ".blocks")))


ROWS = forum(4, longest=4, seed=3)
LOST = post(0, "lost", parent_id="none") | {"thread_id": None}


def test_a_night_killed_at_every_step(place, monkeypatch):
    tag(ROWS, place, PARTS)
    assert len(read_catalog(place).parts) == 2
    night = edited(edited(without(ROWS, "p1-1"), "p0-0", body="Edited"), "p3-1", thread_id="t0")
    night = [*edited(night, "p0-1", thread_id="t3"), post("t9", "new", created_at=hour(9999)), LOST]
    inputs = [write_jsonl(f"{place}-night.jsonl", night)]
    kill_everywhere(place, lambda: tag(inputs, place, PARTS, *FULL), monkeypatch, moving={"p3-1", "p0-1"})


def test_a_first_run_killed_at_every_step(out, monkeypatch):
    inputs = [write_jsonl(f"{out}.jsonl", ROWS[:3])]
    kill_everywhere(out, lambda: tag(inputs, out, history=False), monkeypatch)


def test_an_erasure_killed_at_every_step(out, monkeypatch):
    tag([*ROWS, post("t0", "hers", "zebrafish", author="eve-4711")], out)

    def command():
        run = erase(out, "eve-4711")
        assert holders(out, "zebrafish", "eve-4711") == []
        return run

    kill_everywhere(out, command, monkeypatch)


def interrupt(monkeypatch, inputs, out, **settings):
    def run(self, task, shards):
        if task.needs_model:
            raise KeyboardInterrupt
        return map(task, shards)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(LocalEngine, "map", run)
        tag(inputs, out, **settings)
    return versions(out, layout.STAGING)


def test_staged_work_is_not_used_for_a_changed_input(out, monkeypatch):
    interrupt(monkeypatch, ROWS, out)
    tag(edited(ROWS, "p0-0", body="Changed"), out)
    assert "Changed" in {row["text"] for row in read(out)}


def test_a_dry_run_or_a_mistyped_command_spares_staged_work(out, monkeypatch):
    staged = interrupt(monkeypatch, ROWS, out)
    tag([write_jsonl(f"{out}.jsonl", ROWS[:2])], out, dry_run=True)
    with pytest.raises(DarError, match="no such file"):
        tag([f"{out}.typo"], out)
    assert staged
    assert versions(out, layout.STAGING) == staged


def test_a_staged_file_torn_by_a_power_cut_costs_one_run(out, monkeypatch):
    inputs = [write_jsonl(f"{out}.jsonl", ROWS)]
    interrupt(monkeypatch, inputs, out)
    (torn,) = (uri for uri in versions(out, layout.STAGING) if "/posts-" in uri)
    storage.write(torn, b"")
    with pytest.raises(DarError, match="Run again"):
        tag(inputs, out)
    assert tag(inputs, out)["posts_new"] == len(ROWS)


def test_a_second_writer_is_refused_and_harms_nothing(out, monkeypatch):
    staged = interrupt(monkeypatch, ROWS, out)
    with storage.lock(f"{out}/{layout.LOCK}"), pytest.raises(DarError, match="another run is writing"):
        tag(ROWS, out)
    assert versions(out, layout.STAGING) == staged
