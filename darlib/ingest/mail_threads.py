"""Puts mail into threads, as mail programs do: by the reply headers first, and then by subject."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib import hashing, schema
from darlib.columns import Column, filled, whole

_TEXT, _FLAG = pa.string(), pa.bool_()
MESSAGES = pa.schema(
    {"forum": _TEXT, "post_id": _TEXT, "references": _TEXT, "subject": pa.int64(), "created_at": schema.TIME}
    | {"says_reply": _FLAG, "has_quote": _FLAG, "source": _TEXT}
)
PLACED = pa.schema({"forum": _TEXT, "thread_id": _TEXT, "is_opener": _FLAG})
KNOWN = ("forum", "post_id", "thread_id", "subject", "created_at")
"""The columns of messages that were put into threads on earlier nights."""

RECENT = 30 * 86_400_000_000
"""For how many microseconds after its last message a thread takes replies by subject alone."""
_TAG = r"\[[^\]]*\]"
_REPLY = r"(re|aw|sv|vs|antw|odp|res|rif|r|ynt|回复|答复|回覆|ответ)\s*(\[\d+\]|\(\d+\)|\^\d+)?\s*[:：]"


def is_mail(raw: pa.Table) -> np.ndarray:
    return filled(raw["references"].is_valid(), False)


def subject_keys(titles: Column) -> pa.Array:
    """Equal for subjects that differ only in Re:, list tags, capitals or wrapping. Null for an empty one."""
    distinct = whole(titles).dictionary_encode()
    bare = pc.replace_substring_regex(pc.utf8_lower(distinct.dictionary), rf"^(\s*({_TAG}|{_REPLY}))*|\s+", "")
    return pa.array(hashing.key(bare), mask=filled(pc.binary_length(bare), 0) == 0).take(distinct.indices)


def messages(mail: pa.Table) -> pa.Table:
    """What threading needs of rows of schema.RAW."""
    says_reply = pc.match_substring_regex(mail["title"], rf"(?i)^(\s*{_TAG})*\s*{_REPLY}").fill_null(False)
    found = {"subject": subject_keys(mail["title"]), "says_reply": says_reply}
    return schema.conform(schema.columns_of(mail) | found, MESSAGES)


class _Message(NamedTuple):
    forum: str | None
    id: str
    references: str
    subject: int | None
    time: int
    says_reply: bool
    has_quote: bool


@dataclass
class _Threads:
    """One list's threads so far."""

    of_message: dict[str, str] = field(default_factory=dict)
    subjects: dict[str, set[int | None]] = field(default_factory=dict)
    """By thread."""
    by_subject: dict[int | None, list[tuple[int, str]]] = field(default_factory=dict)
    """The time and thread of each message."""
    by_absent_ancestor: dict[tuple[str, int | None], str] = field(default_factory=dict)

    def add(self, message_id: str, thread: str, subject: int | None, time: int) -> None:
        self.of_message[message_id] = thread
        self.subjects.setdefault(thread, set()).add(subject)
        self.by_subject.setdefault(subject, []).append((time, thread))

    def _recent(self, message: _Message) -> str | None:
        if message.subject is None or not (message.says_reply or message.has_quote):
            return None
        for time, thread in reversed(self.by_subject.get(message.subject, [])[-500:]):
            if 0 <= message.time - time <= RECENT:
                return thread
        return None

    def place_without_ancestor(self, message: _Message) -> tuple[str, bool]:
        """The thread of a message none of whose ancestors is here, and whether it opens that thread."""
        keys = [(ancestor, message.subject) for ancestor in message.references.split()]
        thread = next(filter(None, map(self.by_absent_ancestor.get, keys)), None) or self._recent(message)
        opens = not (thread or message.says_reply or (message.has_quote and len(keys) > 1))
        if not thread:
            # Named after the first message, the thread is whole if that comes later. But unrelated questions that
            # were sent as replies to one digest are not one thread.
            thread = keys[0][0] if keys else message.id
            if self.subjects.get(thread, {None}).isdisjoint((None, message.subject)):
                thread = message.id
        self.by_absent_ancestor |= dict.fromkeys(keys, thread)
        return thread, opens


def _with_lists(mail: pa.Table, found: list[_Message]) -> list[_Message]:
    """A message without List-Id, such as one's own copy, is on its ancestors' list or else on most of its file's."""
    lists = {message.id: message.forum for message in found if message.forum}
    sources = mail["source"].to_pylist()
    counts = Counter((source, message.forum) for source, message in zip(sources, found, strict=True) if message.forum)
    usual, named = dict(pair for pair, _ in reversed(counts.most_common())), []
    for message, source in zip(found, sources, strict=True):
        ancestors = (lists.get(ancestor) for ancestor in reversed(message.references.split()))
        named.append(message._replace(forum=message.forum or next(filter(None, ancestors), usual.get(source))))
    return named


def place(mail: pa.Table, known: pa.Table | None = None, forum: str | None = None) -> pa.Table:
    """A row of PLACED for each of MESSAGES. `forum` is for those whose list cannot be told."""
    columns = [mail[name].to_pylist() for name in ("forum", "post_id", "references", "subject")]
    columns.append(filled(mail["created_at"], 0).tolist())
    columns += [filled(mail[name], False).tolist() for name in ("says_reply", "has_quote")]
    found = list(map(_Message._make, zip(*columns, strict=True)))
    if 0 < mail["forum"].null_count < len(mail):
        found = _with_lists(mail, found)
    forums = [message.forum or forum for message in found]
    keys = list(zip(forums, columns[1], strict=True))
    row_of = {key: row for row, key in enumerate(keys)}
    lists = {name: _Threads() for name in set(forums)}
    if known is not None:
        stored = [known[name].to_pylist() for name in KNOWN[:-1]]
        for name, stored_id, *rest in zip(*stored, filled(known["created_at"], 0).tolist(), strict=True):
            if name in lists and (name, stored_id) not in row_of:
                lists[name].add(stored_id, *rest)

    openers: set[tuple[str | None, str]] = set()
    for row in np.argsort(filled(mail["created_at"], 0), kind="stable").tolist():
        name, threads = forums[row], lists[forums[row]]
        message = found[row]
        thread = threads.of_message.get(message.references.rpartition(" ")[2])
        if thread and message.id not in threads.of_message:  # as with most: its parent came before it
            threads.add(message.id, thread, message.subject, message.time)
            continue
        # Up to the nearest ancestor that has a thread. A wrong clock may have put a reply before its parent.
        chain: dict[str, _Message] = {}
        message_id: str | None = found[row].id
        while message_id and message_id not in threads.of_message and message_id not in chain:
            message = chain[message_id] = found[row_of[name, message_id]]
            ancestors = (one for one in reversed(message.references.split()) if one != message.id)
            message_id = next((one for one in ancestors if (name, one) in row_of or one in threads.of_message), None)
        if not (thread := threads.of_message.get(message_id or "")):
            thread, opens = threads.place_without_ancestor(message)
            if opens:
                openers.add((name, message.id))
        for message in reversed(chain.values()):
            threads.add(message.id, thread, message.subject, message.time)
    thread_ids = [lists[name].of_message[message_id] for name, message_id in keys]
    return pa.table([forums, thread_ids, [key in openers for key in keys]], schema=PLACED)


def with_threads(raw: pa.Table, placed: pa.Table) -> pa.Table:
    """`placed` has a row for each mail among the rows of schema.RAW."""
    mask = pa.array(is_mail(raw))
    found = {name: pc.replace_with_mask(whole(raw[name]), mask, whole(placed[name])) for name in PLACED.names}
    return schema.changed(raw, **found)
