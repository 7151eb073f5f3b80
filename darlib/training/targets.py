"""What each post teaches: its own acts, and what came next."""

from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from darlib.columns import filled
from darlib.threads import Threads

_MICROSECONDS_A_DAY = 86_400e6


class ForumFacts(msgspec.Struct):
    newest: int = 0
    has_unanswered: bool = False
    """An archive without one-post threads has dropped them, and says nothing of whether an opener gets a reply."""

    def __or__(self, other: ForumFacts) -> ForumFacts:
        return ForumFacts(max(self.newest, other.newest), self.has_unanswered or other.has_unanswered)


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
    times = filled(threads.posts["created_at"], 0)
    last = np.zeros(len(times), bool)
    last[threads.lasts] = True
    active = (times != 0) & (newest - times < quiet_days * _MICROSECONDS_A_DAY)
    reply_known = ~(last & active) & (has_unanswered | (threads.position > 0))
    return Targets(acts, known, np.roll(acts, -1, 0), np.roll(known, -1) & ~last, last, reply_known)
