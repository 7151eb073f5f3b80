import pytest

from darlib.inference.thread_status import NEEDED_ACTS, STATUSES
from tests.analytics import pages


@pytest.mark.parametrize("name", pages.PAGES)
def test_a_generated_page_has_not_drifted(name):
    assert (pages.DOCS / name).read_text("utf-8") == pages.current(name), "run python -m tests.analytics.pages"


def test_the_status_rules_name_every_status_and_act():
    rules = (pages.DOCS / "tables.md").read_text("utf-8").partition(pages.MARK)[0]
    assert [name for name in (*STATUSES, *NEEDED_ACTS) if f"`{name}`" not in rules] == []
