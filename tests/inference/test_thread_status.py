import numpy as np
import pyarrow as pa
import pytest

from darlib import acts
from darlib.inference.thread_status import SOURCES, STATUSES, outcomes
from darlib.readers.msdialog import NAMES
from tests import tiny
from tests.support import post


def outcome(script, learned=None, known=None, **changes):
    """A script is posts such as "a:OQ b:PA+GG", by author and acts. Posts are named by their place, from 0.

    The acts are the model's, and `known` has labels by place. `learned` has its likeliest state after each post.
    """
    rows = [
        post(1, i, author=step[0], acts=(known or {}).get(i)) | changes.get(f"p{i}", {})
        for i, step in enumerate(script.split())
    ]
    threads, names = tiny.threads_of(rows), list(acts.DEFINITIONS)
    said = pa.array([[NAMES[code] for code in step[2:].split("+")] for step in script.split()])
    if learned:
        learned = 0.65 * np.eye(7)[["DUWARSF".index(code) for code in learned]] + 0.05, np.ones(len(rows), int)
    return outcomes(threads, acts.to_matrix(said, names), names, learned)


@pytest.mark.parametrize(
    ("script", "status", "first_answer", "answer"),
    [
        ("a:O b:PA a:PF", "discussion", -1, -1),
        ("a:OQ", "unanswered", -1, -1),
        ("a:OQ b:RQ a:NF", "unanswered", -1, -1),
        ("a:OQ b:IR", "waiting_on_asker", -1, -1),
        ("a:OQ b:CQ a:FD", "unanswered", -1, -1),
        ("a:OQ b:PA c:IR c:NF c:PF", "answered", 1, -1),
        ("a:OQ b:PA a:NF", "answer_rejected", 1, -1),
        ("a:OQ b:PA a:NF b:IR", "waiting_on_asker", 1, -1),
        ("a:OQ b:PA a:PF+NF", "answer_rejected", 1, -1),
        ("a:OQ b:PA a:PF+NF+PA", "confirmed", 1, 2),
        ("a:OQ b:PA c:PA a:PF a:NF", "confirmed", 1, 2),
        ("a:OQ b:PA+RQ", "unanswered", -1, -1),
        ("a:OQ a:PA+PF", "confirmed", -1, 1),
    ],
)
def test_the_walk(script, status, first_answer, answer):
    found = outcome(script)
    assert (STATUSES[found.status[0]], found.first_answer[0], found.answer[0]) == (status, first_answer, answer)


@pytest.mark.parametrize(
    ("script", "status", "is_open"),
    [
        ("a:OQ b:PA a:FQ", "answered", True),
        ("a:OQ b:PA a:FQ b:PA", "answered", False),
        ("a:OQ b:PA a:PF+FQ", "confirmed", True),
        ("a:OQ a:FQ", "unanswered", False),
    ],
)
def test_a_follow_up_keeps_the_status(script, status, is_open):
    found = outcome(script)
    assert (STATUSES[found.status[0]], found.has_open_follow_up[0]) == (status, is_open)
    assert np.isnan(found.p_needs_reply[0])


@pytest.mark.parametrize(
    ("learned", "status", "first_answer", "confirmation", "needs_reply"),
    [
        ("UUUU", "unanswered", -1, -1, 0.8),
        ("UASS", "confirmed", 1, 2, 0.15),
        ("UASF", "confirmed", 1, 2, 0.8),
        ("USAF", "answered", 1, -1, 0.8),
        ("USRS", "confirmed", 1, 3, 0.15),
    ],
)
def test_learned_states_decide(learned, status, first_answer, confirmation, needs_reply):
    found = outcome("a:OQ b:PA a:GG a:FD", learned)
    assert (STATUSES[found.status[0]], SOURCES[found.source[0]]) == (status, "model")
    assert (found.first_answer[0], found.confirmation[0]) == (first_answer, confirmation)
    assert (found.answer[0], found.has_open_follow_up[0]) == (1 if confirmation > 0 else -1, learned.endswith("F"))
    assert found.p_needs_reply[0] == pytest.approx(needs_reply)


@pytest.mark.parametrize(
    ("script", "options", "status", "source", "p_solved"),
    [
        ("a:OQ b:PA a:GG", {"known": {2: ["positive_feedback"]}}, "confirmed", "acts", 1),
        ("a:OQ b:PA a:NF", {"known": {2: ["negative_feedback"]}}, "answer_rejected", "acts", 0),
        ("a:OQ b:PA a:PF", {"known": {2: ["junk"]}}, "answered", "acts", 0),
        ("a:OQ b:PA a:GG", {"known": {2: ["junk"]}}, "waiting_on_asker", "model", 0.05),
        ("a:OQ b:PA a:GG", {"p1": {"is_accepted": True}}, "confirmed", "accepted", 1),
    ],
)
def test_labels_that_bear_on_the_status_and_the_accepted_mark_come_first(script, options, status, source, p_solved):
    found = outcome(script, "UWW", **options)
    assert (STATUSES[found.status[0]], SOURCES[found.source[0]]) == (status, source)
    assert found.p_solved[0] == pytest.approx(p_solved)


def test_a_bot_moves_no_thread():
    found = outcome("a:OQ b:PA c:IR", p1={"is_bot": True}, p2={"is_bot": True})
    assert (STATUSES[found.status[0]], found.first_answer[0]) == ("unanswered", -1)


def test_the_answer_is_the_accepted_post_else_the_one_replied_to():
    assert outcome("a:OQ b:PA c:PA a:PF", p3={"parent_id": "1"}).answer[0] == 1
    accepted = outcome("a:OQ b:PA c:PA a:NF", p2={"is_accepted": True})
    assert (STATUSES[accepted.status[0]], accepted.answer[0]) == ("confirmed", 2)
