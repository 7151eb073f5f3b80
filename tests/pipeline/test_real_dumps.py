"""One site, six years apart, with the packaged model."""

import pytest

from darlib.models.settings import DEFAULT_MODEL
from tests.pipeline.outputs import assert_same_history, data_versions, structure
from tests.support import SHARED, needs_shared, posts_by_id, tag


@needs_shared
@pytest.mark.parametrize(("history", "agreement"), [(True, 0.99), (False, 1)])
def test_an_updated_output_equals_a_fresh_one(out, history, agreement):
    def night(year, output):
        dump = SHARED / f"dumps/stackexchange/beer-{year}.tar.gz"
        return tag([dump], output, forum="beer", mode="full", model=DEFAULT_MODEL, history=history)

    night(2014, out)
    update = night(2020, out)
    assert min(update[f"posts_{change}"] for change in ("new", "changed", "deleted")) > 0
    night(2020, fresh := f"{out}-fresh")
    assert structure(out) == structure(fresh)
    if history:
        assert_same_history(out, fresh)
    ours, theirs = posts_by_id(out), posts_by_id(fresh)
    same = sum(ours[name]["acts"] == theirs[name]["acts"] for name in ours)
    print(f"the same acts on {same} of {len(ours)} posts")
    assert same >= agreement * len(ours)

    before = data_versions(out)
    night(2020, out)
    night(2014, out)
    assert data_versions(out) == before
