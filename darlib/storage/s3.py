"""Storage on S3, through boto3: its credential chain and its transfers, and AWS_ENDPOINT_URL for other servers."""

import io
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import batched
from typing import Any, BinaryIO

from botocore.exceptions import BotoCoreError

from darlib.errors import UnavailableError
from darlib.storage.disk import THREADS, File
from darlib.storage.s3_client import BUSY, TRANSFERS, attempts, call, client, explained, locate, refusal
from darlib.storage.s3_lease import lock

__all__ = ["lock"]
_WINDOW = 32 << 20


def _get(uri: str, **arguments: str) -> bytes:
    """Asks again if the body is cut midway, which boto3 does only within its transfers."""
    for _ in attempts():
        answer = call("get_object", uri, None, **arguments)
        if not arguments and answer["ContentLength"] > TRANSFERS.multipart_threshold:
            answer["Body"].close()
            with explained(uri):
                client().download_fileobj(*locate(uri), content := io.BytesIO(), Config=TRANSFERS)
            return content.getvalue()
        try:
            return answer["Body"].read()
        except BotoCoreError as error:
            cause = error
    raise UnavailableError(f"{uri}: the download broke off each time ({cause}). Check the network")


class _Ranges(io.RawIOBase):
    """One version of an object, read by ranged requests."""

    def __init__(self, file: File, ahead: range) -> None:
        self.file, self.ahead, self.at = file, ahead, 0
        self.fetched, self.content = range(0), memoryview(b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self.at = offset + (0, self.at, self.file.size)[whence]
        return self.at

    def readinto(self, buffer: Any) -> int:
        if self.at >= self.file.size:
            return 0
        if self.at not in self.fetched:
            stop = max(self.at + len(buffer), min(self.ahead.stop, self.at + _WINDOW) if self.at in self.ahead else 0)
            self.fetched = range(self.at, min(stop, self.file.size))
            span = f"bytes={self.at}-{self.fetched[-1]}"
            self.content = memoryview(_get(self.file.uri, Range=span, IfMatch=self.file.version))
        data = self.content[self.at - self.fetched.start :][: len(buffer)]
        buffer[: len(data)] = data
        self.at += len(data)
        return len(data)

    def readall(self) -> bytes:
        self.ahead = range(self.file.size)
        return super().readall()


def absolute(uri: str) -> str:
    return uri.rstrip("/")


def open_file(uri: str, ahead: range) -> BinaryIO:
    head = call("head_object", uri)
    return io.BufferedReader(_Ranges(File(uri, head["ContentLength"], head["ETag"]), ahead), buffer_size=1 << 20)


def read(uri: str, span: range | None) -> bytes:
    return _get(uri, Range=f"bytes={span.start}-{span.stop - 1}") if span else _get(uri)


@contextmanager
def create(uri: str, durable: bool) -> Iterator[BinaryIO]:
    yield (content := io.BytesIO())
    content.seek(0)
    with explained(uri):
        client().upload_fileobj(content, *locate(uri), Config=TRANSFERS)


def _list(uri: str, suffix: str, **options: Any) -> Iterator[File]:
    bucket, key = locate(uri)
    with explained(uri):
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


def _copy(source: str, target: str) -> None:
    call("copy_object", target, CopySource=dict(zip(("Bucket", "Key"), locate(source), strict=True)))


def move(sources: Sequence[str], targets: Sequence[str]) -> None:
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(_copy, sources, targets))
    _delete(sources)


def delete(uri: str) -> None:
    _delete([file.uri for file in walk(uri)])


def _delete(uris: Sequence[str]) -> None:
    """S3 takes 1,000 keys a request, and may fail for some of them while it answers that the request succeeded."""
    for some in batched(uris, 1000, strict=False):
        bucket, keys = locate(some[0])[0], [{"Key": locate(uri)[1]} for uri in some]
        for _ in attempts():
            with explained(some[0]):
                failures = client().delete_objects(Bucket=bucket, Delete={"Objects": keys}).get("Errors", [])
            keys = [{"Key": failure["Key"]} for failure in failures if failure["Code"] in BUSY]
            if not keys or len(keys) < len(failures):
                break
        for failure in failures:
            raise refusal(f"s3://{bucket}/{failure['Key']}", failure["Code"], failure["Message"])
