"""The writer's lock on S3: an object that its holder renews by conditional PUTs, and that runs out otherwise."""

import itertools
import os
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any

from botocore.exceptions import BotoCoreError

from darlib.errors import DarError
from darlib.storage.disk import busy
from darlib.storage.s3_client import ChangedError, call, client

LEASE_SECONDS = 150.0
RENEWAL_SECONDS = 10.0
_SAFE_SHARE = 0.8
"""A holder stops when this share of its lease has passed without a renewal. That outlasts a minute's outage."""


class _Lease:
    """The object holds its owner's token and a count, so that each renewal gives it a new ETag."""

    def __init__(self, uri: str) -> None:
        self.uri, self.token, self.count = uri, uuid.uuid4().hex.encode(), itertools.count()
        self.released, self.renewed = threading.Event(), 0.0

    def _put(self, timeout: float | None = None, **condition: Any) -> None:
        began = time.time()  # unlike the monotonic clock, this one goes on while the machine sleeps
        call("put_object", self.uri, timeout, Body=b"%s %d" % (self.token, next(self.count)), **condition)
        self.renewed = began if timeout else time.time()

    def _own_version(self, timeout: float | None = None) -> str | None:
        """Asked anew each time, since a PUT may have arrived although its answer did not."""
        with suppress(FileNotFoundError):
            held = call("get_object", self.uri, timeout)
            if held["Body"].read().startswith(self.token):
                return held["ETag"]
        return None

    def acquire(self) -> None:
        """Watches a held lock: a live writer renews it, and a dead one's lease runs out by the server's clock."""
        with suppress(ChangedError):
            return self._put(IfNoneMatch="*")
        with suppress(ChangedError, FileNotFoundError):
            first = held = call("head_object", self.uri)
            is_own = self._own_version()
            while held["ETag"] == first["ETag"]:
                now = parsedate_to_datetime(held["ResponseMetadata"]["HTTPHeaders"]["date"].split(" GMT")[0] + " GMT")
                if is_own or (now - held["LastModified"]).total_seconds() > LEASE_SECONDS:
                    return self._put(IfMatch=held["ETag"])
                time.sleep(RENEWAL_SECONDS / 4)
                held = call("head_object", self.uri)
        raise busy(self.uri)

    def stop_if_overdue(self, **_: Any) -> None:
        if time.time() - self.renewed > LEASE_SECONDS * _SAFE_SHARE:
            _stop_process(f"{self.uri} could not be renewed for {LEASE_SECONDS * _SAFE_SHARE:.0f} seconds")

    def confirm(self, timeout: float | None = None) -> str | None:
        if not (version := self._own_version(timeout)):
            _stop_process(f"{self.uri} was removed or taken over")
        return version

    def renew_until_released(self) -> None:
        while not self.released.wait(RENEWAL_SECONDS):
            self.stop_if_overdue()
            with suppress(DarError, FileNotFoundError, BotoCoreError):
                self._put(RENEWAL_SECONDS, IfMatch=self.confirm(RENEWAL_SECONDS))
        with suppress(DarError, BotoCoreError):  # a lease that cannot be removed runs out
            if self._own_version(RENEWAL_SECONDS):
                call("delete_object", self.uri, RENEWAL_SECONDS)


def _stop_process(why: str) -> None:
    """Another writer may soon start. A run can be killed at any moment without harm, but it must not write on."""
    os.write(2, f"dar: lost the lock, so stopping at once: {why}\n".encode())
    os._exit(1)


@contextmanager
def lock(uri: str) -> Iterator[Callable[[], object]]:
    lease, events = _Lease(uri), client().meta.events
    lease.acquire()
    renewing = threading.Thread(target=lease.renew_until_released, daemon=True)
    renewing.start()
    # A process that was frozen may wake in the middle of publishing, before its thread notices the time.
    events.register("before-send.s3", check := lease.stop_if_overdue)
    try:
        yield lease.confirm
    finally:
        events.unregister("before-send.s3", check)
        lease.released.set()
        renewing.join()
