import inspect
import re
from pathlib import Path

import pytest

import darlib
from darlib.exchange import DRIVER
from darlib.pipeline.plan import PLAN
from tests.pipeline.pages import pages

LAYERS = [
    "cli",
    "engines",
    "training",
    "pipeline tagger",
    "analytics",
    "inference",
    "ingest",
    "output",
    "models readers",
    "history",
    "text storage",
]
"""Each may import only those after it, and the modules at the top of the package."""


def test_the_picture_and_the_jobs_describe_the_plan():
    for path, text in pages():
        assert path.read_text() == text, "run: python -m tests.pipeline.pages"
        assert "top_k_by_thread" in text or path.stem not in ("architecture", "spark_history")


@pytest.mark.parametrize("stage", PLAN, ids=lambda stage: stage.name)
def test_a_stage_takes_what_it_declares_and_all_that_it_writes_is_read(stage):
    parameters = inspect.signature(stage.function).parameters.values()
    assert sum(one.kind == one.POSITIONAL_OR_KEYWORD for one in parameters) == 2 + len(stage.reads)
    at = PLAN.index(stage)
    assert all(any(one in earlier.writes for earlier in PLAN[: at + 1]) for one in stage.reads)
    assert all(one.by == DRIVER or any(one in later.reads for later in PLAN[at:]) for one in stage.writes)


def test_imports_run_one_way():
    top, depth = Path(darlib.__file__).parent, {name: at for at, names in enumerate(LAYERS) for name in names.split()}
    upward = set()
    for path in top.rglob("*.py"):
        own, source = path.relative_to(top).parts[0].removesuffix(".py"), path.read_text()
        imported = re.findall(r"from darlib\.(\w+)", source)
        upward |= {(own, name) for name in imported if depth.get(name, 99) < depth.get(own, 0)}
        assert own == "engines" or not re.search(r"(from|import) (ray|pyspark)\b", source)
    assert upward == {("history", "models")}  # for the settings of a model, which import nothing
