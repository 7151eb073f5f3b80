"""What S3 does on an ordinary day. The pauses between attempts are a hundred times shorter here."""

import itertools
import time

import numpy as np
import pytest

from benchmarks.proxy import CUT, Proxy, answer
from darlib import storage
from darlib.errors import UnavailableError
from darlib.storage import s3_client
from tests.support import forum, read, tag, write_jsonl

pytestmark = pytest.mark.s3
CONTENT = np.random.default_rng(0).bytes(100_000)
SLOW_DOWN = answer(503, "<Error><Code>SlowDown</Code><Message>Please reduce your request rate.</Message></Error>")


def forget_settings():
    s3_client.client.cache_clear()
    s3_client._attempts.cache_clear()


@pytest.fixture
def proxy(s3_endpoint, bucket, monkeypatch):
    with Proxy().before(s3_endpoint) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        monkeypatch.setattr(s3_client, "FIRST_PAUSE", s3_client.FIRST_PAUSE / 100)
        forget_settings()
        yield proxy
    forget_settings()


def first(count, fault, wanted="GET"):
    seen = itertools.count()
    return lambda method, path: fault if method == wanted and next(seen) < count else None


def test_a_body_that_is_cut_midway_is_fetched_again(proxy, bucket):
    storage.write(uri := f"{bucket}/file", CONTENT)
    for fetch in (storage.read, lambda uri: storage.open_file(uri).read()):
        proxy.fault, before = first(3, CUT), proxy.requests["GET"]
        assert fetch(uri) == CONTENT
        assert proxy.requests["GET"] - before == 4
    proxy.fault = lambda *_: CUT
    with pytest.raises(UnavailableError, match=r"broke off each time.*Check the network$"):
        storage.read(uri)


def test_a_large_object_travels_in_parts_and_survives_a_cut(proxy, bucket):
    storage.write(f"{bucket}/file", content := CONTENT * 350)
    assert (proxy.requests["PUT"], proxy.requests["POST"]) == (3, 2)
    proxy.fault = first(3, CUT)
    assert storage.read(f"{bucket}/file") == content


def test_a_connection_that_is_closed_without_an_answer_is_opened_again(proxy, bucket):
    storage.write(f"{bucket}/file", CONTENT)
    proxy.fault = first(6, b"")
    assert storage.read(f"{bucket}/file") == CONTENT


def test_the_pauses_outlast_a_minute():
    assert sum(s3_client._pause(attempt) for attempt in range(1, s3_client._ATTEMPTS)) > 90


def test_many_requests_at_once_wait_out_a_busy_server(proxy, bucket):
    """Together they are refused more often than boto3's own budget of retries allows."""
    proxy.fault = first(12 * storage.THREADS, SLOW_DOWN, "PUT")
    list(storage.overlapped(bucket, lambda name: storage.write(f"{bucket}/{name}", b"x"), range(storage.THREADS)))
    assert len(list(storage.walk(bucket))) == storage.THREADS


@pytest.mark.parametrize("after", [3, 30, 60])
def test_a_run_waits_out_a_busy_server(proxy, bucket, after):
    dump, seen, began = write_jsonl(f"{bucket}/dump.jsonl", rows := forum()), itertools.count(), []

    def busy(*_):
        if next(seen) == after:
            began.append(time.monotonic())
        return SLOW_DOWN if began and time.monotonic() - began[0] < 0.6 else None

    proxy.fault = busy
    tag([dump], f"{bucket}/out")
    assert began
    assert len(read(f"{bucket}/out")) == len(rows)


def test_aws_max_attempts_is_obeyed_and_a_busy_server_is_not_blamed_on_credentials(proxy, bucket, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")
    forget_settings()
    proxy.fault = lambda *_: SLOW_DOWN
    with pytest.raises(UnavailableError, match=r"SlowDown.*It is busy") as raised:
        storage.read(f"{bucket}/file")
    assert proxy.requests["GET"] == 2
    assert "credentials" not in str(raised.value)


@pytest.mark.parametrize("code", ["InternalError", "AccessDenied"])
def test_a_key_that_a_bulk_delete_fails_on(proxy, bucket, code):
    storage.write(f"{bucket}/folder/a", b"")
    error = f"<Error><Key>folder/a</Key><Code>{code}</Code><Message>No</Message></Error>"
    proxy.fault = first(2, answer(200, f"<DeleteResult>{error}</DeleteResult>"), "POST")
    if code == "AccessDenied":
        with pytest.raises(UnavailableError, match=r"folder/a.*AccessDenied.*policy"):
            storage.delete(f"{bucket}/folder")
        assert proxy.requests["POST"] == 1
    else:
        storage.delete(f"{bucket}/folder")
        assert not list(storage.walk(bucket))
