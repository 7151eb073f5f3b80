"""What surrounds a task on a Spark executor or a Ray worker."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

import pyarrow as pa

import darlib
from darlib.engines.cores import use_one_thread
from darlib.errors import DarError, UnavailableError

ATTEMPTS = 4
PACKAGE = Path(darlib.__file__).parent


@cache
def code_version() -> str:
    """Tasks name their functions and do not carry them, so each node runs its own copy of darlib."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(PACKAGE.rglob("*.py")))).hexdigest()[:12]


def attempt[A, T](task: Callable[[A], T], version: str | None, argument: A) -> T | Exception:
    """Returns an error that is the input's fault, so that it is not retried and reaches the user as it is."""
    use_one_thread()
    if version and version != code_version():
        return UnavailableError(
            f"a worker has other darlib code ({code_version()}) than this job ({version}). Install the same on each"
        )
    try:
        return task(argument)
    except UnavailableError:
        raise
    except (DarError, pa.ArrowInvalid) as error:
        return error


def result[T](outcome: T | Exception) -> T:
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def failure(what: str, error: Exception) -> UnavailableError:
    """Spark and Ray wrap a cause in pages of Java and Python frames."""
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    causes = re.findall(r"^[\w.]*(?:Error|Exception): .*", text.replace("\n: ", "\n"), re.MULTILINE)
    in_python = [cause for cause in causes if not cause.startswith(("org.", "java.", "ray."))]
    cause = (in_python[-1:] or causes or [" ".join(text.split())])[0].removeprefix("darlib.errors.")
    return UnavailableError(
        f"{what} failed: {cause[:600].rstrip('.')}. The same command goes on where this one stopped"
    )
