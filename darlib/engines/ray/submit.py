"""Runs a script of jobs/ through the Ray Jobs API, with this copy of darlib and the user's config file."""

import argparse
import asyncio
import logging
import os
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from darlib import storage
from darlib.config import ClusterSettings
from darlib.engines import loopback, reach, remote
from darlib.errors import DarError, UnavailableError


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="submit", description=__doc__, allow_abbrev=False)
    parser.add_argument("script", type=Path)
    parser.add_argument("--out", required=True, metavar="URI")
    parser.add_argument("--config", metavar="FILE")
    known, others = parser.parse_known_args(argv)
    try:
        if not storage.is_s3(known.out):
            raise DarError(f"the output must be on s3://. {known.out!r} would be written on a node, and lost with it")
        with tempfile.TemporaryDirectory() as folder:
            command = _pack(Path(folder), known.script, known.config, [*map(_anchored, others), "--out", known.out])
            client = _connect(os.environ.get("RAY_ADDRESS", ""))
            job = client.submit_job(entrypoint=shlex.join(command), runtime_env={"working_dir": folder})
        return _follow(client, job)
    except (DarError, OSError, RuntimeError) as error:
        print(f"dar: {error}", file=sys.stderr)
        return 1


def _anchored(argument: str) -> str:
    """A job runs in a folder of its own, so a path, alone or as in glove=PATH, must be absolute."""
    key, equals, value = argument.rpartition("=")
    looks_like_path = "/" in value or (not equals and "." in value)
    return key + equals + os.path.abspath(value) if looks_like_path and os.path.exists(value) else argument


def _pack(folder: Path, script: Path, config: str | None, arguments: list[str]) -> list[str]:
    """Fills the job's working folder, and returns its command. No credential goes along: nodes have their own."""
    shutil.copytree(remote.PACKAGE, folder / "darlib", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(script, folder)
    if config:
        (folder / "config.yaml").write_bytes(storage.read(config))
    return ["python", script.name, *arguments, *(["--config", "config.yaml"] if config else [])]


def _connect(address: str) -> Any:
    if not address:
        raise DarError("set RAY_ADDRESS, as in http://HEAD:8265, or start a practice cluster with `make cluster-up`")
    seconds = ClusterSettings().connect_seconds
    reach.require_listener("Ray", [address], seconds)
    os.environ.update(loopback.RAY if reach.is_loopback(address) else {})
    from ray.job_submission import JobSubmissionClient

    logging.disable(logging.WARNING)  # the client narrates the upload, and advises leaving out the model's weights
    message = f"Ray at {address} did not answer in {seconds} s. Check the port: the Jobs API's is 8265 by default"
    try:
        return reach.within(seconds, partial(JobSubmissionClient, address), message)
    except (OSError, RuntimeError, ValueError) as error:
        raise UnavailableError(f"Ray at {address} refused the job: {error}") from None


def _follow(client: Any, job: str) -> int:
    from aiohttp import ClientError

    async def stream() -> None:
        async for lines in client.tail_job_logs(job):
            print(lines, end="", flush=True)

    print(f"Submitted {job}", flush=True)
    try:
        with suppress(ClientError, RuntimeError):  # a proxy may cut a long stream, and the job goes on
            asyncio.run(stream())
        while not (info := client.get_job_info(job)).status.is_terminal():
            time.sleep(2)
    except KeyboardInterrupt:
        print(f"The job goes on. `ray job logs -f {job}` follows it, and `ray job stop {job}` ends it", file=sys.stderr)
        return 130
    if info.status == "SUCCEEDED":
        return 0
    print(f"dar: job {job} {info.status.lower()}: {(info.message or '').partition(', last')[0]}", file=sys.stderr)
    return info.driver_exit_code or 1
