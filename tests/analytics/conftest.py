import json

import pytest

from darlib.acts import DEFINITIONS
from darlib.cli.main import main
from tests import support
from tests.analytics.known import ROWS


@pytest.fixture(scope="session")
def forum_model(tmp_path_factory):
    """Untrained, with the forum acts."""
    from tests import tiny

    tiny.model(DEFINITIONS).save(folder := str(tmp_path_factory.mktemp("model")))
    return folder


@pytest.fixture(scope="session")
def known(tmp_path_factory, forum_model):
    """An output of known.ROWS, which no test changes."""
    support.tag(ROWS, out := str(tmp_path_factory.mktemp("known") / "out"), model=forum_model)
    return out


@pytest.fixture
def tagged(tmp_path, forum_model):
    """Tags rows into the test's own output, and returns its path."""

    def tag(rows, out=None, **flags):
        support.tag(rows, out := str(out or tmp_path / "out"), **{"model": forum_model} | flags)
        return out

    return tag


@pytest.fixture
def dar(capsys):
    """Runs a command, checks its exit status, and returns what it printed: for status 1, its error."""

    def run(*arguments, status=0):
        capsys.readouterr()
        found = main(list(map(str, arguments)))
        printed = capsys.readouterr()
        assert found == status, printed
        return printed.err if status == 1 else printed.out

    return run


@pytest.fixture
def rows(dar):
    return lambda out, *arguments: json.loads(dar("query", out, *arguments, "--format", "json"))
