"""Posts in thread order, and who is who among them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib import hashing, schema
from darlib.columns import filled, run_offsets, whole
from darlib.text.markup import is_placeholder, to_text

NEVER = -(1 << 62)
"""A time before all others, in place of null."""
_NO_PARENT = pa.array(["", "0", "-1"])


def normalise(raw: pa.Table) -> pa.Table:
    """Rows of schema.RAW, with `sequence` and perhaps `correction` added, as schema.STORED."""
    return schema.conform(schema.columns_of(raw) | {"text": to_text(raw["body"], raw["markup"])}, schema.STORED)


def post_names(table: pa.Table, column: str = "post_id") -> pa.Array:
    """Forum and id as one string, for joins that must not trust a hash."""
    return whole(pc.binary_join_element_wise(table["forum"].fill_null(""), table[column], "\0"))


def latest_copies(rows: pa.Table) -> np.ndarray:
    """For each row, the row that stands for its post: the last edited, else the last in the input.

    A deletion without a time beats every copy.
    """
    post = post_names(rows).dictionary_encode().indices.to_numpy()
    if post.max(initial=-1) + 1 == len(rows):
        return np.arange(len(rows))
    timeless = np.where(filled(rows["deleted"], False), np.iinfo(np.int64).max, NEVER)
    edited = np.where(filled(rows["updated_at"].is_valid(), False), filled(rows["updated_at"], 0), timeless)
    order = np.lexsort((filled(rows["sequence"], 0), edited, post))
    return order[run_offsets(post[order])[1:] - 1][post]


def may_open(rows: pa.Table) -> np.ndarray:
    """Where the source does not say, any post that replies to no other could be the opener."""
    parent = rows["parent_id"]
    replies = pc.and_(pc.invert(pc.is_in(parent, _NO_PARENT)), pc.not_equal(parent, rows["post_id"]))
    return filled(pc.coalesce(rows["is_opener"], pc.invert(replies)), True)


def thread_order(posts: pa.Table) -> np.ndarray:
    """The opener first; then by the source's position if all of a thread's posts have one, else likewise by time."""
    thread = np.unique(hashing.key(posts["forum"], posts["thread_id"]), return_inverse=True)[1]
    place = np.zeros(len(posts), np.int64)
    for name in ("created_at", "rank"):
        lacking = np.bincount(thread, filled(posts[name].is_null(), False)) > 0
        place = np.where(lacking[thread], place, filled(posts[name], 0))
    return np.lexsort((filled(posts["sequence"], 0), place, ~filled(posts["is_opener"], False), thread))


@dataclass(frozen=True)
class Threads:
    """Whole threads of schema.STORED, in thread_order. Arrays have one entry a post unless they say otherwise."""

    posts: pa.Table

    @classmethod
    def ordered(cls, posts: pa.Table) -> Threads:
        return cls(posts.take(thread_order(posts)).combine_chunks())

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def key(self, column: str) -> np.ndarray:
        return hashing.key(self.posts["forum"], self.posts[column])

    @cached_property
    def thread_key(self) -> np.ndarray:
        return self.key("thread_id")

    @cached_property
    def post_key(self) -> np.ndarray:
        return self.key("post_id")

    @cached_property
    def offsets(self) -> np.ndarray:
        """Thread i is rows offsets[i]:offsets[i + 1]."""
        return run_offsets(self.thread_key)

    @property
    def firsts(self) -> np.ndarray:
        return self.offsets[:-1]

    @property
    def lasts(self) -> np.ndarray:
        return self.offsets[1:] - 1

    @cached_property
    def thread(self) -> np.ndarray:
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    @cached_property
    def position(self) -> np.ndarray:
        """From 0."""
        return np.arange(len(self.posts)) - self.offsets[self.thread]

    @cached_property
    def has_author(self) -> np.ndarray:
        return filled(self.posts["author"].is_valid(), False)

    @cached_property
    def has_text(self) -> np.ndarray:
        """An opener's title counts."""
        return filled(pc.binary_length(self.model_text), 0) > len("\n")

    @cached_property
    def is_bot(self) -> np.ndarray:
        return filled(self.posts["is_bot"], False)

    @cached_property
    def speaker(self) -> np.ndarray:
        """The author's key. Each post by nobody has a speaker of its own."""
        return np.where(self.has_author, self.key("author"), ~self.post_key)

    @cached_property
    def is_debut(self) -> np.ndarray:
        """True on each speaker's first post in a thread."""
        debut = np.zeros(len(self.posts), bool)
        debut[np.unique(self.speaker ^ self.thread_key * 3, return_index=True)[1]] = True
        return debut

    @cached_property
    def is_opener(self) -> np.ndarray:
        return (self.position == 0) & may_open(self.posts)

    @cached_property
    def is_asker(self) -> np.ndarray:
        first = self.offsets[self.thread]
        return self.is_opener[first] & (self.speaker == self.speaker[first])

    def rows_named_by(self, column: str) -> np.ndarray:
        """The row of the post, in the same thread, whose id `column` holds; -1 if there is none."""
        rows = filled(pc.index_in(pa.array(self.key(column)), pa.array(self.post_key)), -1)
        return np.where((rows >= 0) & (self.thread[rows] == self.thread), rows, -1)

    @cached_property
    def parent(self) -> np.ndarray:
        """The row replied to, if it is an earlier one; else -1."""
        rows = self.rows_named_by("parent_id")
        return np.where(rows < np.arange(len(rows)), rows, -1)

    @cached_property
    def is_accepted(self) -> np.ndarray:
        accepted = filled(self.posts["is_accepted"], False).copy()
        named = self.rows_named_by("accepted_id")
        accepted[named[named >= 0]] = True
        return accepted

    @cached_property
    def known_acts(self) -> pa.ListArray:
        """Null where a post has no label."""
        return whole(pc.coalesce(self.posts["correction"], self.posts["acts"]))

    @cached_property
    def is_labelled(self) -> np.ndarray:
        return filled(self.known_acts.is_valid(), False)

    @cached_property
    def model_text(self) -> pa.Array:
        """What a model reads: the text, on an opener after the title."""
        title = pc.if_else(self.is_opener, whole(self.posts["title"]), None)
        title = pc.if_else(is_placeholder(title), None, title).fill_null("")
        return pc.binary_join_element_wise(title, whole(self.posts["text"]), "\n")

    def without(self, *columns: str) -> Threads:
        """With these columns null."""
        return Threads(schema.conform(schema.columns_of(self.posts.drop_columns(list(columns))), schema.STORED))

    def without_labels(self) -> Threads:
        return self.without("acts", "correction")
