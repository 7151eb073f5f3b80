"""Settings for a Spark or a Ray that darlib starts on this machine, which must contact no other."""

import os
import secrets
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

SPARK = {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "127.0.0.1"}
RAY = {
    # Despite its name it holds on Linux too. Without it Ray finds its address by a route to a public name server.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "nowhere",  # `ray start` still reports that reporting is off
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
}
LIGHT_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
"""Spark's JVMs only schedule and copy bytes here, so the optimising compiler would cost more than it saves."""
_BOOTSTRAP = "ray_bootstrap_config.yaml"


def ray_token() -> dict[str, str]:
    """A new one, so that other users of this machine stay out and none is left in the home folder."""
    return {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}


def ray_home(folder: Path) -> dict[str, str]:
    """A home with the file without which Ray asks cloud metadata addresses, and links to all in the real one."""
    folder.mkdir(mode=0o700)
    (folder / _BOOTSTRAP).write_text("{}")
    for entry in Path.home().glob("*"):
        if entry.name != _BOOTSTRAP:
            (folder / entry.name).symlink_to(entry)
    return {"HOME": str(folder)}


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Spark and Ray take no environment for the processes that they start but this one's."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
