"""What each post teaches: its own acts, what came next, and where it leaves its thread."""

from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from darlib.acts import STATES, to_matrix
from darlib.columns import filled, unpack
from darlib.inference.thread_status import CONFIRMED, by_rules
from darlib.threads import Threads
from darlib.training.states import Labelled

_MICROSECONDS_A_DAY = 86_400e6
_LABELLED_STATE_WEIGHT = 4


class ForumFacts(msgspec.Struct):
    newest: int = 0
    has_unanswered: bool = False
    """An archive without one-post threads has dropped them, and says nothing of whether an opener gets a reply."""
    is_cut: bool = False


def forum_facts(threads: Threads) -> dict[str, ForumFacts]:
    alone = (np.diff(threads.offsets) == 1)[threads.thread]
    table = pa.table({"forum": threads.posts["forum"], "time": filled(threads.posts["created_at"], 0), "alone": alone})
    rows = table.group_by("forum").aggregate([("time", "max"), ("alone", "any")]).to_pylist()
    return {row["forum"]: ForumFacts(row["time_max"], row["alone_any"]) for row in rows}


class Targets(NamedTuple):
    """A row a post."""

    acts: np.ndarray
    acts_known: np.ndarray
    next_acts: np.ndarray
    next_known: np.ndarray
    no_reply: np.ndarray
    reply_known: np.ndarray


def targets(
    threads: Threads, acts: np.ndarray, known: np.ndarray, facts: dict[str, ForumFacts], quiet_days: float
) -> Targets:
    names = threads.posts["forum"].combine_chunks().dictionary_encode(null_encoding="encode")
    forums = [facts[name] for name in names.dictionary.to_pylist()]
    newest = np.array([forum.newest for forum in forums])[names.indices]
    has_unanswered = np.array([forum.has_unanswered for forum in forums])[names.indices]
    is_cut = np.array([forum.is_cut for forum in forums])[names.indices]
    times = filled(threads.posts["created_at"], 0)
    last = np.zeros(len(times), bool)
    last[threads.lasts] = True
    active = (times != 0) & (newest - times < quiet_days * _MICROSECONDS_A_DAY)
    reply_known = ~(last & active) & (has_unanswered | (threads.position > 0)) & ~is_cut
    return Targets(acts, known, np.roll(acts, -1, 0), np.roll(known, -1) & ~last, last, reply_known)


class StateTargets(NamedTuple):
    """A row a post."""

    implied: np.ndarray
    """The state that the rules give for the labelled acts so far, or -1."""
    states: np.ndarray
    """Probabilities, times the example's weight; zeros where nothing is known."""
    answer: np.ndarray
    """The answer's row. It is the thread's first where there is none."""
    answer_weight: np.ndarray


def state_targets(threads: Threads, names: list[str], labelled: Labelled, taught: pa.Table) -> StateTargets:
    """A label comes before a teacher, and a teacher before the rules."""
    rows, first = np.arange(len(threads.posts)), threads.firsts[threads.thread]
    ruled = by_rules(threads, to_matrix(threads.known_acts, names), names)
    is_wholly_labelled = np.maximum.accumulate(np.where(threads.is_labelled, -1, rows)) < first
    implied, answer = np.where(is_wholly_labelled, ruled.state, -1), ruled.answer
    states, weight = np.zeros((len(rows), len(STATES)), np.float32), (implied == CONFIRMED) / _LABELLED_STATE_WEIGHT
    if taught["states"].null_count < len(taught):
        states, back = unpack(taught["states"], np.float32, len(STATES)).copy(), filled(taught["answer_back"], -1)
        answer, weight = np.where(back < 0, -1, rows - back), states[:, CONFIRMED] * (states[:, CONFIRMED] > 0.5)
    states[labelled.row] = np.eye(len(STATES))[labelled.state] * _LABELLED_STATE_WEIGHT
    answer[labelled.row], weight[labelled.row] = labelled.answer, states[labelled.row, CONFIRMED]
    return StateTargets(implied, states, np.where(answer < 0, first, answer), weight.astype(np.float32))
