"""Storage on S3, through boto3 alone: its credential chain, and AWS_ENDPOINT_URL for other servers."""

import io
import itertools
import os
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any, BinaryIO

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from darlib.errors import DarError, UnavailableError
from darlib.storage.disk import File, busy

LEASE_SECONDS = 60.0
BEATS_PER_LEASE = 12


class _PreconditionError(UnavailableError):
    """The object is not the version that the call was made for."""


@cache
def client(patient: bool = True) -> Any:
    """A patient one tells of an unreachable server within half a minute, which is too long for renewing a lease."""
    beat = LEASE_SECONDS / BEATS_PER_LEASE
    config = Config(
        connect_timeout=5 if patient else beat,
        read_timeout=60 if patient else beat,
        retries={"mode": "standard", "total_max_attempts": 3 if patient else 1},
        max_pool_connections=32,
    )
    return boto3.session.Session().client("s3", config=config)


def _locate(uri: str) -> tuple[str, str]:
    bucket, _, key = uri.removeprefix("s3://").partition("/")
    return bucket, key


@contextmanager
def _explained(uri: str) -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        code, message = (error.response["Error"].get(name) for name in ("Code", "Message"))
        if code in ("NoSuchKey", "404"):
            raise FileNotFoundError(2, "No such object", uri) from None
        if code in ("PreconditionFailed", "ConditionalRequestConflict"):
            raise _PreconditionError(f"{uri} changed while it was in use. Run the command again") from None
        raise UnavailableError(
            f"{uri}: S3 answered {code}: {message}. Check the bucket and the AWS credentials"
        ) from None
    except BotoCoreError as error:
        raise UnavailableError(f"{uri}: {error}. Check AWS_ENDPOINT_URL and the AWS credentials") from None


def _call(method: str, uri: str, patient: bool = True, **arguments: Any) -> dict[str, Any]:
    bucket, key = _locate(uri)
    with _explained(uri):
        answer = getattr(client() if patient else client(False), method)(Bucket=bucket, Key=key, **arguments)
        return answer | {"Body": answer["Body"].read()} if "Body" in answer else answer


class _Ranges(io.RawIOBase):
    """One version of an object, read by ranged requests."""

    def __init__(self, uri: str) -> None:
        head = _call("head_object", uri)
        self.uri, self.size, self.version, self.at = uri, head["ContentLength"], head["ETag"], 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self.at = offset + (0, self.at, self.size)[whence]
        return self.at

    def readinto(self, buffer: Any) -> int:
        count = max(min(len(buffer), self.size - self.at), 0)
        if count:
            span = f"bytes={self.at}-{self.at + count - 1}"
            buffer[:count] = _call("get_object", self.uri, Range=span, IfMatch=self.version)["Body"]
            self.at += count
        return count

    def readall(self) -> bytes:
        return self.read(max(self.size - self.at, 0))


def absolute(uri: str) -> str:
    return uri.rstrip("/")


def open_file(uri: str) -> BinaryIO:
    return io.BufferedReader(_Ranges(uri), buffer_size=1 << 20)


def read(uri: str) -> bytes:
    return _call("get_object", uri)["Body"]


@contextmanager
def create(uri: str, durable: bool) -> Iterator[BinaryIO]:
    yield (content := io.BytesIO())
    _call("put_object", uri, Body=content.getvalue())


def _list(uri: str, suffix: str, **options: Any) -> Iterator[File]:
    bucket, key = _locate(uri)
    with _explained(uri):
        pages = (
            client().get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=key and key + suffix, **options)
        )
        for page in pages:
            for item in page.get("Contents", ()):
                yield File(f"s3://{bucket}/{item['Key']}", item["Size"], item["ETag"])


def _find(uri: str) -> list[File]:
    """Lists instead of asking HEAD, whose answer has no body to tell a missing key from a missing bucket."""
    return [file for file in _list(uri, "", PaginationConfig={"MaxItems": 1, "PageSize": 1}) if file.uri == uri]


def exists(uri: str) -> bool:
    return bool(_find(uri))


def walk(uri: str) -> Iterator[File]:
    uri = absolute(uri)
    return iter(_find(uri) or sorted(file for file in _list(uri, "/") if not file.uri.endswith("/")))


def move(source: str, target: str) -> None:
    bucket, key = _locate(source)
    _call("copy_object", target, CopySource={"Bucket": bucket, "Key": key})
    _call("delete_object", source)


def delete(uri: str) -> None:
    keys = [{"Key": _locate(file.uri)[1]} for file in walk(uri)]
    for start in range(0, len(keys), 1000):
        with _explained(uri):
            answer = client().delete_objects(Bucket=_locate(uri)[0], Delete={"Objects": keys[start : start + 1000]})
        for failure in answer.get("Errors", ()):
            raise UnavailableError(f"{uri}: S3 would not delete {failure['Key']}: {failure['Message']}")


class _Lease:
    """The lock's object holds its owner's token and a count, so that each renewal gives it a new ETag."""

    def __init__(self, uri: str) -> None:
        self.uri, self.token, self.count = uri, uuid.uuid4().hex.encode(), itertools.count()
        self.released = threading.Event()

    def _put(self, patient: bool = True, **condition: Any) -> None:
        _call("put_object", self.uri, patient, Body=b"%s %d" % (self.token, next(self.count)), **condition)

    def acquire(self) -> None:
        """Watches a held lock: a live writer renews it, and a dead one's lease runs out by the server's clock."""
        with suppress(_PreconditionError):
            return self._put(IfNoneMatch="*")
        with suppress(_PreconditionError, FileNotFoundError):
            first = held = _call("head_object", self.uri)
            while held["ETag"] == first["ETag"]:
                now = parsedate_to_datetime(held["ResponseMetadata"]["HTTPHeaders"]["date"].split(" GMT")[0] + " GMT")
                if (now - held["LastModified"]).total_seconds() > LEASE_SECONDS:
                    return self._put(IfMatch=held["ETag"])
                time.sleep(LEASE_SECONDS / BEATS_PER_LEASE / 4)
                held = _call("head_object", self.uri)
        raise busy(self.uri)

    def _own_version(self) -> str | None:
        """Asked anew each time, since a renewal may have arrived although its answer did not."""
        with suppress(FileNotFoundError):
            held = _call("get_object", self.uri, patient=False)
            if held["Body"].startswith(self.token):
                return held["ETag"]
        return None

    def keep(self) -> None:
        renewed = time.monotonic()
        while not self.released.wait(LEASE_SECONDS / BEATS_PER_LEASE):
            try:
                if not (version := self._own_version()):
                    return _die(f"{self.uri} was removed or taken over")
                self._put(patient=False, IfMatch=version)
                renewed = time.monotonic()
            except (DarError, FileNotFoundError) as error:
                if time.monotonic() - renewed > LEASE_SECONDS / 2:
                    return _die(str(error))
        with suppress(DarError):  # a lease that cannot be removed runs out
            if self._own_version():
                _call("delete_object", self.uri)
        return None


def _die(why: str) -> None:
    """Another writer may soon start. Dying at any moment is safe; writing on is not."""
    os.write(2, f"dar: lost the lock, so stopping at once: {why}\n".encode())
    os._exit(1)


@contextmanager
def lock(uri: str) -> Iterator[None]:
    """A lease, taken and renewed by conditional PUTs."""
    lease = _Lease(uri)
    lease.acquire()
    heartbeat = threading.Thread(target=lease.keep, daemon=True)
    heartbeat.start()
    try:
        yield
    finally:
        lease.released.set()
        heartbeat.join()
