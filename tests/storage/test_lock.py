import signal
import subprocess
import sys
import threading

import pytest

from darlib import storage
from darlib.errors import DarError, UnavailableError
from darlib.output import commit, layout
from darlib.storage import s3_lease
from tests.support import forum, read, tag

LEASE = 2.0
HOLDER = f"""
import sys
from darlib import storage
from darlib.storage import s3_lease
s3_lease.LEASE_SECONDS, s3_lease.RENEWAL_SECONDS = {LEASE}, {LEASE} / 4
with storage.lock(sys.argv[1]):
    print("held", flush=True)
    if sys.stdin.readline():
        storage.write(sys.argv[1] + "-late", b"")
"""


@pytest.fixture(autouse=True)
def short_lease(monkeypatch, s3_endpoint):
    monkeypatch.setattr(s3_lease, "LEASE_SECONDS", LEASE)
    monkeypatch.setattr(s3_lease, "RENEWAL_SECONDS", LEASE / 6)


@pytest.fixture
def died(monkeypatch):
    event = threading.Event()
    monkeypatch.setattr(s3_lease, "_stop_process", lambda why: event.set())
    return event


def holder(uri):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = subprocess.Popen([sys.executable, "-c", HOLDER, uri], text=True, **pipes)
    assert process.stdout.readline() == "held\n"
    return process


def test_a_second_writer_is_refused_until_the_first_has_ended(place, died):
    with storage.lock(f"{place}/lock"), pytest.raises(DarError, match="another run"), storage.lock(f"{place}/lock"):
        pass
    with storage.lock(f"{place}/lock"):
        assert storage.exists(f"{place}/lock")
    assert not list(storage.walk(place))
    assert not died.is_set()


def test_a_killed_writers_lock_expires(place, died):
    with holder(f"{place}/lock") as process:
        process.kill()
    assert storage.exists(f"{place}/lock")
    with storage.lock(f"{place}/lock"):
        pass
    assert not storage.exists(f"{place}/lock")


def test_a_lock_removes_only_the_empty_folders_that_it_made(tmp_path):
    with storage.lock(f"{tmp_path}/out/_state/lock"):
        pass
    assert not list(tmp_path.iterdir())
    with storage.lock(f"{tmp_path}/out/_state/lock"):
        storage.write(f"{tmp_path}/out/file", b"")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["file"]


@pytest.mark.s3
def test_a_writer_whose_lease_is_taken_stops_and_leaves_it(bucket):
    with holder(f"{bucket}/lock") as process:
        while process.poll() is None:
            storage.write(f"{bucket}/lock", b"another's")
        assert process.returncode == 1
        assert "lost the lock" in process.stderr.read()
    assert storage.read(f"{bucket}/lock") == b"another's"


@pytest.mark.s3
@pytest.mark.parametrize("arrives", [True, False])
def test_a_lost_answer_is_survived_but_not_a_lost_server(bucket, monkeypatch, died, arrives):
    call, renewals = s3_lease.call, threading.Semaphore(0)
    failures = iter([True])

    def flaky(method, uri, *arguments, **options):
        if "IfMatch" not in options:
            return call(method, uri, *arguments, **options)
        if arrives:
            call(method, uri, *arguments, **options)
            if not next(failures, False):
                return renewals.release()
        raise UnavailableError("timed out")

    monkeypatch.setattr(s3_lease, "call", flaky)
    with storage.lock(f"{bucket}/lock"):
        assert renewals.acquire(timeout=30) if arrives else died.wait(30)
    assert died.is_set() != arrives


@pytest.mark.s3
def test_a_frozen_writer_that_wakes_after_its_lease_writes_nothing(bucket):
    with holder(f"{bucket}/lock") as process:
        process.send_signal(signal.SIGSTOP)
        with storage.lock(f"{bucket}/lock"):
            print("write", file=process.stdin, flush=True)
            process.send_signal(signal.SIGCONT)
            assert process.wait(30) == 1
    assert not list(storage.walk(bucket))


@pytest.mark.s3
def test_a_run_whose_lease_is_taken_never_publishes(bucket, monkeypatch):
    def take_over(*arguments):
        storage.write(f"{bucket}/out/{layout.LOCK}", b"another's")
        return own_files(*arguments)

    own_files = commit.own_files
    monkeypatch.setattr(commit, "own_files", take_over)
    monkeypatch.setattr(s3_lease, "_stop_process", sys.exit)
    for name in ("LEASE_SECONDS", "RENEWAL_SECONDS"):  # so that no renewal notices it first
        monkeypatch.setattr(s3_lease, name, 600)
    with pytest.raises(SystemExit, match="taken over"):
        tag(forum(), f"{bucket}/out")
    assert read(f"{bucket}/out") == []
    assert not storage.exists(f"{bucket}/out/{layout.COMMIT}")
