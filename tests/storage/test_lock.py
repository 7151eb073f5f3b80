import subprocess
import sys
import threading

import pytest

from darlib import storage
from darlib.errors import DarError, UnavailableError
from darlib.storage import s3

LEASE = 2.0
HOLDER = f"""
import sys
from darlib import storage
from darlib.storage import s3
s3.LEASE_SECONDS, s3.BEATS_PER_LEASE = {LEASE}, 4
with storage.lock(sys.argv[1]):
    print("held", flush=True)
    sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def short_lease(monkeypatch, s3_endpoint):
    s3.client(False)  # made now, it keeps the usual timeouts, which a busy machine needs
    monkeypatch.setattr(s3, "LEASE_SECONDS", LEASE)


@pytest.fixture
def died(monkeypatch):
    event = threading.Event()
    monkeypatch.setattr(s3, "_die", lambda why: event.set())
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
    call, renewals = s3._call, threading.Semaphore(0)
    failures = iter([True])

    def flaky(method, uri, *arguments, **options):
        if "IfMatch" not in options:
            return call(method, uri, *arguments, **options)
        if arrives:
            call(method, uri, *arguments, **options)
            if not next(failures, False):
                return renewals.release()
        raise UnavailableError("timed out")

    monkeypatch.setattr(s3, "_call", flaky)
    with storage.lock(f"{bucket}/lock"):
        assert renewals.acquire(timeout=30) if arrives else died.wait(30)
    assert died.is_set() != arrives
