"""Where a thread stands, from its posts' acts and the forum's accepted mark."""

from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from darlib.columns import filled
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
_BARE_BYTES = 40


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
        # The model takes a bare "Same here." for an answer too. Of 219 labelled ones under 40 bytes, one was.
        if "repeat_question" in names:
            is_bare = filled(pc.binary_length(threads.posts["text"]), 0) < _BARE_BYTES
            needed[is_bare & acts[:, names.index("repeat_question")] & ~threads.is_labelled, 1] = False
        _walk(
            threads.offsets,
            needed,
            threads.is_opener,
            threads.is_asker,
            threads.is_accepted,
            threads.is_bot,
            threads.parent,
            found,
        )
    return Outcome(*found)


@compiled
def _walk(
    offsets: np.ndarray,
    acts: np.ndarray,
    is_opener: np.ndarray,
    is_asker: np.ndarray,
    is_accepted: np.ndarray,
    is_bot: np.ndarray,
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
            if is_bot[post]:
                continue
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
                replies_to_answer = parent[post] >= 0 and not (is_opener[parent[post]] or is_bot[parent[post]])
                answer = parent[post] if replies_to_answer else latest_answer
            waiting = not is_asker[post] and status in (UNANSWERED, REJECTED) and (waiting or requests or clarifies)
        if accepted >= 0:
            status, confirmation = CONFIRMED, confirmation if confirmation >= 0 else accepted
            answer = -1 if is_bot[accepted] else accepted
        elif waiting:
            status = WAITING
        elif status == DISCUSSION:
            first_answer = -1
        found[:, thread] = status, first_answer, confirmation, answer, accepted
