"""Where a thread stands: by the model's thread states or by rules over its acts, and by the forum's accepted mark."""

from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from darlib.acts import STATES, to_matrix
from darlib.columns import filled
from darlib.compiled import compiled
from darlib.threads import Threads

STATUSES = STATES[:-1]
DISCUSSION, UNANSWERED, WAITING, ANSWERED, REJECTED, CONFIRMED, FOLLOW_UP = range(len(STATES))
NEEDS_REPLY = [UNANSWERED, REJECTED, FOLLOW_UP]
SOURCES = ["acts", "model", "accepted"]
NEEDED_ACTS = [
    "original_question",
    "potential_answer",
    "positive_feedback",
    "negative_feedback",
    "information_request",
    "clarifying_question",
]
_BARE_BYTES = 40


class Course(NamedTuple):
    """How each post leaves its thread."""

    state: np.ndarray
    """An index in STATES, or -1 where it cannot be told."""
    is_solved: np.ndarray
    """1 where that is CONFIRMED, or where the rules met a confirmation and then a follow-up."""
    answer: np.ndarray
    """There, the row of the post that solved it, or -1."""


class Outcome(NamedTuple):
    """An entry a thread. Each is an index in STATUSES or SOURCES, or the row of a post; -1 is none."""

    status: np.ndarray
    source: np.ndarray
    first_answer: np.ndarray
    confirmation: np.ndarray
    answer: np.ndarray
    has_open_follow_up: np.ndarray
    p_needs_reply: np.ndarray
    """NaN without learned states, as is the next."""
    p_solved: np.ndarray


def _marks(threads: Threads, acts: np.ndarray, names: list[str]) -> np.ndarray:
    """The columns of NEEDED_ACTS and of follow_up_question, as the rules read them."""

    def having(act: str) -> np.ndarray:
        return acts[:, names.index(act)] if act in names else np.zeros(len(acts), bool)

    marks = np.column_stack([having(act) for act in (*NEEDED_ACTS, "follow_up_question")])
    # A model may take a bare "Same here." for an answer too. Of 219 labelled ones under 40 bytes, one was.
    is_bare = filled(pc.binary_length(threads.posts["text"]), 0) < _BARE_BYTES
    marks[is_bare & having("repeat_question") & ~threads.is_labelled, 1] = False
    return marks


def by_rules(threads: Threads, acts: np.ndarray, names: list[str]) -> Course:
    """All -1 without NEEDED_ACTS."""
    course = np.full((len(Course._fields), len(acts)), -1)
    if set(NEEDED_ACTS) <= set(names):
        marks = _marks(threads, acts, names)
        _walk(threads.offsets, marks, threads.is_opener, threads.is_asker, threads.is_bot, threads.parent, course)
    return Course(*course)


@compiled
def _walk(
    offsets: np.ndarray,
    marks: np.ndarray,
    is_opener: np.ndarray,
    is_asker: np.ndarray,
    is_bot: np.ndarray,
    parent: np.ndarray,
    course: np.ndarray,
) -> None:
    for thread in range(len(offsets) - 1):
        first = offsets[thread]
        status = DISCUSSION if is_opener[first] and not marks[first, 0] else UNANSWERED
        waiting, follows_up, latest_answer, answer = False, False, -1, -1
        for post in range(first, offsets[thread + 1]):
            _, offers, positive, negative, requests, clarifies, asks_more = marks[post]
            is_read = not (is_opener[post] or is_bot[post] or status == DISCUSSION)
            if is_read and status != CONFIRMED:
                if is_asker[post] and negative and status == ANSWERED:
                    status = REJECTED
                if offers:
                    status, latest_answer = ANSWERED, post
                if is_asker[post] and positive and (offers or not negative):
                    replies_to_answer = parent[post] >= 0 and not (is_opener[parent[post]] or is_bot[parent[post]])
                    status, answer = CONFIRMED, parent[post] if replies_to_answer else latest_answer
                is_open = status in (UNANSWERED, REJECTED)
                waiting = not is_asker[post] and is_open and (waiting or requests or clarifies)
            if is_read:
                is_replied_to = offers or requests or (is_asker[post] and positive)
                follows_up = status in (ANSWERED, CONFIRMED) and (asks_more or (follows_up and not is_replied_to))
            course[0, post] = WAITING if waiting else FOLLOW_UP if follows_up else status
            course[1, post], course[2, post] = status == CONFIRMED, answer


def _first(threads: Threads, wanted: np.ndarray) -> np.ndarray:
    rows = np.minimum.reduceat(np.where(wanted, np.arange(len(wanted)), len(wanted)), threads.firsts)
    return np.where(rows < len(wanted), rows, -1)


def _last(threads: Threads, wanted: np.ndarray) -> np.ndarray:
    return np.maximum.reduceat(np.where(wanted, np.arange(len(wanted)), -1), threads.firsts)


def _labels_decide(threads: Threads, ruled: Course, predicted: np.ndarray, names: list[str]) -> np.ndarray:
    """The threads in which a known label made the rules' last move, or without which the rules would end otherwise."""
    if not threads.is_labelled.any():
        return np.zeros(len(threads), bool)
    mover = _last(threads, (threads.position == 0) | (ruled.state != np.roll(ruled.state, 1)))
    is_changed = by_rules(threads, predicted, names).state[threads.lasts] != ruled.state[threads.lasts]
    return (ruled.state[threads.lasts] >= 0) & (threads.is_labelled[mover] | is_changed)


def outcomes(
    threads: Threads, predicted: np.ndarray, names: list[str], learned: tuple[np.ndarray, np.ndarray] | None = None
) -> Outcome:
    """`predicted` are the model's acts. `learned` has each post's probabilities of STATES, and its Course.answer."""
    acts = np.where(threads.is_labelled[:, None], to_matrix(threads.known_acts, names), predicted)
    state, solved, answer = ruled = by_rules(threads, acts, names)
    is_learned, p_TC = np.zeros(len(threads), bool), np.full((len(threads), len(STATES)), np.nan, np.float32)
    if learned:
        is_learned = ~_labels_decide(threads, ruled, predicted, names)
        likeliest = learned[0].argmax(1)
        course = Course(likeliest, likeliest == CONFIRMED, learned[1])
        state, solved, answer = np.where(is_learned[threads.thread], course, ruled)
        p_TC = np.where(is_learned[:, None], learned[0][threads.lasts], np.eye(len(STATES))[state[threads.lasts]])
    status, rows = state[threads.lasts], np.arange(len(state))

    # A follow-up leaves a thread as confirmed as it was.
    is_solved = (solved == 1) & (rows > _last(threads, (state != CONFIRMED) & (state != FOLLOW_UP))[threads.thread])
    confirmation, has_follow_up = _first(threads, is_solved), status == FOLLOW_UP
    answer = np.where(confirmation >= 0, answer[_last(threads, is_solved)], -1)
    status = np.where(confirmation >= 0, CONFIRMED, np.where(has_follow_up, ANSWERED, status))

    accepted = np.where(status >= 0, _first(threads, threads.is_accepted & ~threads.is_opener), -1)
    is_marked, by_helper = accepted >= 0, ~(threads.is_asker | threads.is_bot)
    status = np.where(is_marked, CONFIRMED, status)
    first_answer = _first(threads, by_helper & (_marks(threads, acts, names)[:, 1] | threads.is_accepted))
    made_answered = _first(threads, by_helper & (state == ANSWERED) & (np.roll(state, 1) != ANSWERED))
    first_answer = np.where(first_answer >= 0, first_answer, made_answered)
    return Outcome(
        status,
        np.where(is_marked, SOURCES.index("accepted"), np.where(status >= 0, is_learned, -1)),
        np.where(status > UNANSWERED, first_answer, -1),
        np.where(confirmation >= 0, confirmation, accepted),
        np.where(is_marked, np.where(threads.is_bot[accepted], -1, accepted), answer),
        has_follow_up,
        np.where(is_marked, p_TC[:, FOLLOW_UP], p_TC[:, NEEDS_REPLY].sum(1)),
        np.maximum(p_TC[:, CONFIRMED], is_marked),
    )
