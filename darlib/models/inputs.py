"""What the network is given besides text: each post's role, and threads cut into windows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from darlib.columns import filled, ranges
from darlib.models.settings import ModelSettings
from darlib.threads import Threads

ROLES = 15
REPLY_ROLES = slice(10, ROLES)
TIMES = slice(ROLES, ROLES + 3)
_LOUDNESS = 3  # or the hundreds of text features beside them drown them out


def roles(threads: Threads, tokens: np.ndarray) -> np.ndarray:
    """[posts, ROLES and then TIMES], from each post and those before it alone. `tokens` counts each post's tokens."""
    rows, speaker, parent = np.arange(len(tokens)), threads.speaker, threads.parent
    later, replies = threads.position > 0, parent >= 0
    time = filled(threads.posts["created_at"], 0)
    before = time[rows - later], time[rows - threads.position]
    is_timed = (time != 0) & (before[0] != 0) & (before[1] != 0)
    columns = [
        threads.is_opener,
        threads.is_asker,
        threads.position == 1,
        np.log1p(np.minimum(threads.position, 30)) / 2,
        np.log1p(tokens) / 3,
        ~threads.has_author,
        ~threads.is_debut,
        later & (speaker == speaker[rows - 1]),
        later & threads.is_asker[rows - 1],
        (threads.position > 1) & (speaker == speaker[np.maximum(rows - 2, 0)]),
        replies,
        replies & threads.is_opener[parent],
        replies & threads.is_asker[parent],
        replies & (speaker == speaker[parent]),
        replies & (parent == rows - 1),
        is_timed / 2,
        *(is_timed * np.log1p(np.maximum(time - earlier, 0) / 6e7) / 6 for earlier in before),  # from minutes
    ]
    return np.stack(columns, 1, dtype=np.float32) * _LOUDNESS


class Batch(NamedTuple):
    """B windows of at most N posts."""

    thread_B: np.ndarray
    rows_BN: np.ndarray
    real_BN: np.ndarray
    """False on padding."""
    owned_BN: np.ndarray
    """True where this window tags the post, and does not only read it as context."""


class Windows:
    """A thread's first post and a run of its others. Exactly one window tags each post.

    Which one, and what comes before the post in it, depends on the post's position alone.
    """

    def __init__(self, threads: Threads, settings: ModelSettings) -> None:
        self.threads = threads
        sizes = np.diff(threads.offsets)
        stride = settings.window - 1 - 2 * settings.margin
        first_end = settings.window - settings.margin
        counts = 1 + np.maximum(-((first_end - sizes) // stride), 0)
        self.thread = np.repeat(np.arange(len(sizes)), counts)
        number = ranges(np.zeros_like(counts), counts)
        self.skipped = number * stride
        self.own_end = first_end + self.skipped
        self.own_start = np.where(number > 0, self.own_end - stride, 0)
        self.lengths = np.minimum(sizes[self.thread] - self.skipped, settings.window)

    def __len__(self) -> int:
        return len(self.thread)

    def batch(self, chosen: np.ndarray) -> Batch:
        steps = np.arange(self.lengths[chosen].max())
        real = steps < self.lengths[chosen, None]
        position = np.where(real & (steps > 0), steps + self.skipped[chosen, None], 0)
        owned = real & (position >= self.own_start[chosen, None]) & (position < self.own_end[chosen, None])
        return Batch(self.thread[chosen], self.threads.offsets[self.thread[chosen], None] + position, real, owned)

    def batches(self, posts: int = 1024) -> Iterator[Batch]:
        """All windows, in batches of one length, which need no padding and fit the CPU's cache."""
        for length in np.unique(self.lengths):
            chosen = np.flatnonzero(self.lengths == length)
            for part in np.array_split(chosen, min(len(chosen), 1 + len(chosen) * (length + 2) // posts)):
                yield self.batch(part)
