import numpy as np
import pytest

from darlib.inference.passes import predict
from tests import tiny
from tests.support import forum, hour

THREAD = [row | {"thread_id": "t", "created_at": hour(i)} for i, row in enumerate(forum(40)[:80])]


def states(rows):
    return predict(tiny.model(state=6), tiny.threads_of(rows)).thread_states


@pytest.mark.parametrize("cut", [1, 5, 31, 58])
def test_a_state_depends_on_no_later_post(cut):
    for whole, shortened in zip(states(THREAD), states(THREAD[:cut]), strict=True):
        np.testing.assert_allclose(whole[:cut], shortened, atol=1e-5)


def test_a_bots_post_leaves_the_state_as_it_was_and_is_no_answer():
    probabilities, answers = states([row | {"is_bot": i % 2 == 1} for i, row in enumerate(THREAD[:12])])
    np.testing.assert_array_equal(probabilities[1::2], probabilities[::2])
    assert len(np.unique(probabilities, axis=0)) == 6
    assert all(answer == -1 or (answer % 2 == 0 and answer <= row) for row, answer in enumerate(answers))
