"""Requests to S3: boto3's client, how long it keeps trying, and what the user is told when it gives up."""

import itertools
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import boto3
import botocore.session
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, ConnectionClosedError, NoCredentialsError
from s3transfer.exceptions import RetriesExceededError, S3DownloadFailedError

from darlib.errors import UnavailableError

TRANSFERS = TransferConfig(16 << 20, 8, 16 << 20, io_chunksize=4 << 20, preferred_transfer_client="classic")
"""Objects above 16 MiB travel in parts of that size, eight at a time."""
BUSY = {"SlowDown", "ServiceUnavailable", "InternalError", "RequestTimeout", "500", "502", "503", "504"}
FIRST_PAUSE = 0.25
_ATTEMPTS = 20
"""The pauses between so many add up to at least 100 seconds."""
_DENIED = {"AccessDenied", "403", "InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken"}


class ChangedError(UnavailableError):
    """The object is not the version that the request was made for."""


@cache
def _attempts() -> int:
    """AWS_MAX_ATTEMPTS, or max_attempts in the AWS profile, if either is set."""
    return botocore.session.get_session().get_config_variable("max_attempts") or _ATTEMPTS


def _pause(attempt: int) -> float | None:
    """The seconds to wait after this attempt, counted from 1, or None if it was the last."""
    return FIRST_PAUSE * min(2 ** (attempt - 1), 32) * random.uniform(0.85, 1.15) if attempt < _attempts() else None


def attempts() -> Iterator[int]:
    """For a loop that repeats what boto3 does not. It pauses between turns, and ends when the attempts are used up."""
    for attempt in itertools.count(1):
        yield attempt
        if (seconds := _pause(attempt)) is None:
            return
        time.sleep(seconds)


def _pause_while_busy(response: Any, caught_exception: Any, attempts: int, **_: Any) -> float | None:
    """boto3 alone gives up within seconds, and sooner when many threads fail at once."""
    is_busy = response and response[1].get("Error", {}).get("Code") in BUSY
    return _pause(attempts) if is_busy or isinstance(caught_exception, ConnectionClosedError) else None


@cache
def client(timeout: float | None = None) -> Any:
    """With a `timeout`, a request is tried only once and for so long, as suits a caller with a deadline."""
    create = partial(boto3.session.Session().client, "s3")
    if timeout:
        return create(config=Config(connect_timeout=timeout, read_timeout=timeout, retries={"total_max_attempts": 1}))
    patient = create(config=Config(connect_timeout=5, retries={"mode": "standard"}, max_pool_connections=64))
    patient.meta.events.register_first("needs-retry.s3", _pause_while_busy)
    return patient


def locate(uri: str) -> tuple[str, str]:
    """The bucket and the key."""
    bucket, _, key = uri.removeprefix("s3://").partition("/")
    return bucket, key


def refusal(uri: str, code: str, message: str) -> Exception:
    if code in ("NoSuchKey", "404"):
        return FileNotFoundError(2, "No such object", uri)
    if code in ("PreconditionFailed", "ConditionalRequestConflict"):
        return ChangedError(f"{uri} changed while it was in use. Run the command again")
    advice = "Check the bucket's name and region"
    if code in BUSY:
        advice = "It is busy or down. Run the command again later, or raise AWS_MAX_ATTEMPTS"
    elif code in _DENIED:
        advice = "Check the AWS credentials and the bucket's policy"
    return UnavailableError(f"{uri}: S3 answered {code}: {message.rstrip('.')}. {advice}")


@contextmanager
def explained(uri: str) -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        raise refusal(uri, *(str(error.response["Error"].get(name)) for name in ("Code", "Message"))) from None
    except S3DownloadFailedError:
        raise refusal(uri, "PreconditionFailed", "") from None
    except (BotoCoreError, RetriesExceededError) as error:
        advice = "the AWS credentials" if isinstance(error, NoCredentialsError) else "the network and AWS_ENDPOINT_URL"
        raise UnavailableError(f"{uri}: {error}. Check {advice}") from None


def call(method: str, uri: str, timeout: float | None = None, **arguments: Any) -> dict[str, Any]:
    bucket, key = locate(uri)
    with explained(uri):
        return getattr(client(timeout) if timeout else client(), method)(Bucket=bucket, Key=key, **arguments)
