import pytest

from darlib import acts
from darlib.sources.msdialog import NAMES
from darlib.tagging.status import STATUSES, outcomes
from tests import tiny
from tests.support import post


def outcome(script, **changes):
    """A script is posts such as "a:OQ b:PA+GG", by author and acts. Posts are named by their place, from 0."""
    rows = [
        post(1, i, author=step[0], acts=[NAMES[code] for code in step[2:].split("+")]) | changes.get(f"p{i}", {})
        for i, step in enumerate(script.split())
    ]
    threads, names = tiny.threads_of(rows), list(acts.DEFINITIONS)
    return outcomes(threads, acts.to_matrix(threads.known_acts, names), names)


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
        ("a:OQ a:PA+PF", "confirmed", -1, 1),
    ],
)
def test_the_walk(script, status, first_answer, answer):
    found = outcome(script)
    assert (STATUSES[found.status[0]], found.first_answer[0], found.answer[0]) == (status, first_answer, answer)


def test_a_bot_moves_no_thread():
    found = outcome("a:OQ b:PA c:IR", p1={"is_bot": True}, p2={"is_bot": True})
    assert (STATUSES[found.status[0]], found.first_answer[0]) == ("unanswered", -1)


def test_the_answer_is_the_accepted_post_else_the_one_replied_to():
    assert outcome("a:OQ b:PA c:PA a:PF", p3={"parent_id": "1"}).answer[0] == 1
    accepted = outcome("a:OQ b:PA c:PA a:NF", p2={"is_accepted": True})
    assert (STATUSES[accepted.status[0]], accepted.answer[0]) == ("confirmed", 2)
