import numpy as np
import pytest

from darlib.training import calibration, metrics
from tests import tiny
from tests.support import hour, post


def test_scores_by_hand():
    truth, chosen = np.array([[1, 1, 0], [1, 0, 0], [0, 1, 0]], bool), np.array([[1, 0, 0], [1, 0, 1], [0, 1, 0]], bool)
    scores = metrics.act_scores(truth, chosen, ["a", "b", "c"])
    assert (scores["hamming"], scores["micro_f1"]) == (66.67, 75.0)
    assert scores["macro_f1"] == pytest.approx((100 + 66.67) / 2, abs=0.01)
    assert scores["acts"]["b"] == {"precision": 100, "recall": 50, "f1": 66.67, "support": 2}


def test_a_thread_still_active_when_the_dump_was_made_is_no_example_of_no_reply():
    threads = tiny.threads_of([post(day, day, created_at=hour(24 * day), acts=["a"]) for day in (0, 95, 100)])
    known = metrics.labelled(threads, ["a"], 14).reply_known
    assert threads.posts["post_id"].filter(known).to_pylist() == ["0"]


def test_calibration_undoes_overconfidence():
    random = np.random.default_rng(0)
    scores = random.normal([-1, -3], 2, (20_000, 2))
    truth = random.random(scores.shape) < 1 / (1 + np.exp(-scores))
    scale, shifts = calibration.fit(truth, 1 / (1 + np.exp(-(1.5 * scores + [0.9, -0.6]))))
    np.testing.assert_allclose([scale, *shifts], [1 / 1.5, -0.6, 0.4], atol=0.08)


def test_the_markov_baseline_learns_from_the_other_threads_alone():
    state, thread = np.array([0, 0, 0, 1]), np.array([0, 0, 1, 1])
    outcome = np.array([[True], [True], [False], [False]])
    np.testing.assert_allclose(metrics.markov(state, thread, outcome)[:, 0], [0, 0, 1, 1])


def test_average_precision_by_hand():
    truth, scores = np.array([True, False, True, False]), np.array([0.9, 0.8, 0.5, 0.5])
    assert metrics.average_precision(truth, scores) == (1 + 2 / 4) / 2
