"""What surrounds a task on a Spark executor or a Ray worker."""

import hashlib
import pickle
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import darlib
from darlib.engines.cores import use_one_thread
from darlib.errors import DarError, UnavailableError
from darlib.pipeline.task import Report

ATTEMPTS = 4
PACKAGE = Path(darlib.__file__).parent


@cache
def code_version() -> str:
    """Tasks name their functions and do not carry them, so each node runs its own copy of darlib."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(PACKAGE.rglob("*.py")))).hexdigest()[:12]


def prepare_worker(version: str | None) -> None:
    use_one_thread()
    if version and version != code_version():
        raise UnavailableError(
            f"a worker has other darlib code ({code_version()}) than this job ({version}). Install the same on each"
        )


def reports(outcomes: Iterable[bytes]) -> list[Report]:
    """A task returns a DarError in place of its report, so that the error reaches the user as it was raised."""
    found = list(map(pickle.loads, outcomes))
    for error in (outcome for outcome in found if isinstance(outcome, DarError)):
        raise error
    return found


def failure(what: str, error: Exception) -> UnavailableError:
    """For what the cluster itself reports, such as a worker that keeps dying."""
    return UnavailableError(f"{what} failed. The same command goes on after the last finished job. The cause:\n{error}")
