"""Threads that are labelled with where they stand."""

from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib import storage
from darlib.acts import STATES
from darlib.columns import filled
from darlib.config import JobSettings, Positive
from darlib.errors import DarError
from darlib.readers import values
from darlib.threads import Threads, post_names

_TEXT = pa.string()
LABELS = pa.schema({"forum": _TEXT, "thread_id": _TEXT, "posts": pa.int64(), "state": _TEXT, "answer_post_id": _TEXT})


class _Line(msgspec.Struct):
    thread_id: str | int
    state: str
    forum: str | None = None
    posts: Positive | None = None
    answer_post_id: str | int | None = None


def read(uris: list[str], settings: JobSettings) -> pa.Table:
    """Files of JSON lines, perhaps gzipped, as LABELS."""
    lines: list[_Line] = []
    for uri in uris:
        try:
            stream = pa.input_stream(pa.py_buffer(storage.read(uri)), "gzip" if uri.endswith(".gz") else None)
            lines += msgspec.json.Decoder(_Line).decode_lines(stream.read().decode("utf-8-sig"))
        except (OSError, ValueError, msgspec.DecodeError) as error:
            raise DarError(f"{uri}: cannot read thread states, a JSON object a line: {error}") from error
    if not lines:
        return LABELS.empty_table()
    field = values.Fields(lines)
    labels = {name: values.name(field(name)) for name in LABELS.names} | {"posts": values.integers(field("posts"))}
    if settings.forum:
        labels["forum"] = pa.repeat(settings.forum, len(lines))
    for line in (line for line in lines if line.state not in STATES):
        raise DarError(f"{uris[0]}: thread {line.thread_id} has the state {line.state!r}. Use: {', '.join(STATES)}")
    table = pa.table(labels, schema=LABELS)
    for twice in post_names(table, "thread_id").value_counts().to_pylist():
        if twice["counts"] > 1:
            raise DarError(f"{uris[0]} has thread {twice['values'].partition('\0')[2]} twice. Keep one line a thread")
    return table


class Labelled(NamedTuple):
    """An entry for each label that is about one of the threads."""

    row: np.ndarray
    """Of the last post that was read."""
    state: np.ndarray
    answer: np.ndarray
    """A row, or -1."""


def matched(labels: pa.Table, threads: Threads) -> Labelled:
    firsts = threads.posts.select(["forum", "thread_id"]).take(threads.firsts)
    found = pc.index_in(post_names(firsts, "thread_id"), post_names(labels, "thread_id"))
    # A line that names no forum is about the thread of that id in any.
    found = pc.coalesce(found, pc.index_in(firsts["thread_id"], _without_forum(labels)))
    thread, labels = np.flatnonzero(filled(found.is_valid(), False)), labels.take(found.drop_null())
    sizes = np.diff(threads.offsets)[thread]
    for label in labels.filter(filled(labels["posts"], 0) > sizes)[:1].to_pylist():
        raise DarError("the state of thread {thread_id} is that after {posts} posts, but it has fewer".format(**label))
    last = threads.firsts[thread] + np.where(filled(labels["posts"], 0) > 0, filled(labels["posts"], 0), sizes) - 1
    named = pa.table({"forum": firsts["forum"].take(thread), "post_id": labels["answer_post_id"]})
    answer = filled(pc.index_in(post_names(named), post_names(threads.posts)), -1)
    is_reply = (threads.firsts[thread] < answer) & (answer <= last)
    return Labelled(last, filled(pc.index_in(labels["state"], pa.array(STATES)), 0), np.where(is_reply, answer, -1))


def _without_forum(labels: pa.Table) -> pa.Array:
    return pc.if_else(labels["forum"].is_null(), labels["thread_id"], None).combine_chunks()


def cut(labels: pa.Table, threads: Threads) -> Threads:
    """The labelled threads as their reader saw them: without later posts, labels or accepted marks."""
    ends, rows = np.full(len(threads), -1), matched(labels, threads).row
    ends[threads.thread[rows]] = rows
    posts = threads.posts.filter(np.arange(len(threads.posts)) <= ends[threads.thread]).combine_chunks()
    return Threads(posts).without("acts", "correction", "is_accepted", "accepted_id")
