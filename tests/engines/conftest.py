import os
import socket
from pathlib import Path

import pytest

from darlib.engines import loopback


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    """Returns the hosts that the Python processes started from now on have named."""
    file = tmp_path_factory.mktemp("watch") / "hosts"
    path = os.pathsep.join(map(str, [Path(__file__).with_name("watch"), Path(__file__).parents[2]]))
    with loopback.environment({"PYTHONPATH": path, "DAR_TEST_HOSTS": str(file)}):
        yield lambda: set(file.read_text().split())


@pytest.fixture
def closed():
    """An address of ours that refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def silent():
    """An address of ours that takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"127.0.0.1:{server.getsockname()[1]}"
