import os

import pytest

from darlib.engines.local.engine import LocalEngine
from darlib.models import settings
from darlib.storage import blocks
from tests import tiny


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    tiny.model().save(uri := str(tmp_path_factory.mktemp("model")))
    return uri


@pytest.fixture(scope="session")
def other_model(tmp_path_factory):
    """With the same acts."""
    tiny.model(hidden=4).save(uri := str(tmp_path_factory.mktemp("other")))
    return uri


@pytest.fixture(autouse=True)
def packaged_model_is_tiny(monkeypatch, tiny_model):
    monkeypatch.setattr(settings, "DEFAULT_MODEL", tiny_model)


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "_ROWS_A_BLOCK", 8)


@pytest.fixture
def out(tmp_path):
    return str(tmp_path / "out")


@pytest.fixture
def tasks(monkeypatch):
    """Every task that runs, with its shard."""
    seen, run = [], LocalEngine.map

    def watched(self, task, shards):
        seen.extend((task, shard) for shard in shards)
        return run(self, task, shards)

    monkeypatch.setattr(LocalEngine, "map", watched)
    return seen
