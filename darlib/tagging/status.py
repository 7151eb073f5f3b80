"""Where a thread stands, from its posts' acts and the forum's accepted mark."""

from typing import NamedTuple

import numpy as np

from darlib.compiled import compiled
from darlib.threads import Threads

STATUSES = ["discussion", "unanswered", "waiting_on_asker", "answered", "answer_rejected", "confirmed"]
DISCUSSION, UNANSWERED, WAITING, ANSWERED, REJECTED, CONFIRMED = range(len(STATUSES))
NEEDED_ACTS = [
    "original_question",
    "potential_answer",
    "positive_feedback",
    "negative_feedback",
    "information_request",
    "clarifying_question",
]


class Outcome(NamedTuple):
    """An entry a thread: its index in STATUSES, then rows of posts, or -1."""

    status: np.ndarray
    first_answer: np.ndarray
    confirmation: np.ndarray
    answer: np.ndarray
    accepted: np.ndarray


def outcomes(threads: Threads, acts: np.ndarray, names: list[str]) -> Outcome:
    """All -1 for a model without NEEDED_ACTS."""
    found = np.full((len(Outcome._fields), len(threads)), -1)
    if set(NEEDED_ACTS) <= set(names):
        needed = np.ascontiguousarray(acts[:, [names.index(act) for act in NEEDED_ACTS]])
        _walk(threads.offsets, needed, threads.is_opener, threads.is_asker, threads.is_accepted, threads.parent, found)
    return Outcome(*found)


@compiled
def _walk(
    offsets: np.ndarray,
    acts: np.ndarray,
    is_opener: np.ndarray,
    is_asker: np.ndarray,
    is_accepted: np.ndarray,
    parent: np.ndarray,
    found: np.ndarray,
) -> None:
    for thread in range(len(offsets) - 1):
        first = offsets[thread]
        status = DISCUSSION if is_opener[first] and not acts[first, 0] else UNANSWERED
        waiting, first_answer, latest_answer, confirmation, answer, accepted = False, -1, -1, -1, -1, -1
        for post in range(first + is_opener[first], offsets[thread + 1]):
            _, answers, positive, negative, requests, clarifies = acts[post]
            if is_accepted[post] and accepted < 0:
                accepted = post
            if first_answer < 0 and not is_asker[post] and (answers or is_accepted[post]):
                first_answer = post
            if status in (DISCUSSION, CONFIRMED):
                continue
            if is_asker[post] and negative and status == ANSWERED:
                status = REJECTED
            if answers:
                status, latest_answer = ANSWERED, post
            if is_asker[post] and positive and (answers or not negative):
                status, confirmation = CONFIRMED, post
                answer = parent[post] if parent[post] >= 0 and not is_opener[parent[post]] else latest_answer
            waiting = not is_asker[post] and status in (UNANSWERED, REJECTED) and (waiting or requests or clarifies)
        if accepted >= 0:
            status, answer, confirmation = CONFIRMED, accepted, confirmation if confirmation >= 0 else accepted
        elif waiting:
            status = WAITING
        elif status == DISCUSSION:
            first_answer = -1
        found[:, thread] = status, first_answer, confirmation, answer, accepted
