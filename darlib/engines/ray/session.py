"""The connection to a Ray cluster, or a one-node Ray of the run's own."""

import logging
import os
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from darlib.config import JobSettings
from darlib.engines import loopback, reach, remote
from darlib.engines.cores import cores
from darlib.errors import DarError, UnavailableError

_OBJECT_STORE_BYTES = 256 << 20
"""Only the tasks and their reports pass through it."""


class Ray:
    """Ray reads its environment when it is imported, so nothing imports it before `connect`."""

    def __init__(self, settings: JobSettings, started: ExitStack) -> None:
        self.settings, self.started, self.is_connected = settings, started, False
        address = settings.cluster.ray_address or os.environ.get("RAY_ADDRESS")
        self.address = None if address == "local" else address or None
        if self.address and "://" in self.address:
            raise DarError(
                f"a run cannot attach to Ray at {self.address}. Send it there with `make submit-tag` or "
                "`make submit-train`, or set cluster.ray_address to the head's HOST:PORT, or to local"
            )

    @property
    def code_version(self) -> str | None:
        """What the workers must have."""
        return remote.code_version() if self.address else None

    def connect(self) -> None:
        if not self.is_connected:
            self._attach(self.address) if self.address else self._start()
            self.is_connected = True

    def capacity(self) -> tuple[int, int]:
        """The cluster's CPUs and GPUs."""
        import ray

        resources = ray.cluster_resources()
        return int(resources.get("CPU", 0)), int(resources.get("GPU", 0))

    def _start(self) -> None:
        scratch = Path(self.started.enter_context(tempfile.TemporaryDirectory("", "dar", "/tmp", True)))
        self.started.enter_context(loopback.environment(loopback.RAY | loopback.ray_token()))
        import ray

        self.started.callback(ray.shutdown)
        with loopback.environment(loopback.ray_home(scratch / "home")):
            ray.init(
                "local",
                num_cpus=self.settings.workers or cores(),
                object_store_memory=_OBJECT_STORE_BYTES,
                include_dashboard=False,
                logging_level=logging.ERROR,
                _temp_dir=str(scratch),  # in /tmp, since a socket's path has at most 107 characters
            )

    def _attach(self, address: str) -> None:
        seconds = self.settings.cluster.connect_seconds
        if address != "auto":
            reach.require_listener("the Ray head", [address], seconds)
            self.started.enter_context(loopback.environment(loopback.RAY if reach.is_loopback(address) else {}))
        import ray

        message = (
            f"the Ray head at {address} did not accept the job in {seconds} s. "
            "Check the port, which is 6379 by default, and that this machine is one of the cluster's nodes"
        )
        try:
            reach.within(seconds, partial(ray.init, address, logging_level=logging.ERROR), message)
        except (ConnectionError, RuntimeError, ray.exceptions.RayError) as error:
            raise UnavailableError(f"the Ray head at {address} refused the job: {error}") from None
        self.started.callback(ray.shutdown)
