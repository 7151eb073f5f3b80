"""The two stages that go over the parsed rows: one takes each row's key, and one later passes on the changed rows."""

import time
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib import hashing, schema
from darlib.columns import Column, among, filled, whole
from darlib.exchange import Output
from darlib.ingest import mail_threads, resolve
from darlib.ingest.exchanges import DELETED_THREADS, ERASURES, FORUMS, KEYS, POST_WEIGHT, POSTS
from darlib.ingest.read import require_forums, set_aside
from darlib.output import brake, layout
from darlib.output.catalog import Dump, Forum
from darlib.output.run import Run
from darlib.threads import may_open, normalise

_CONTENT = [
    *("thread_id", "post_id", "parent_id", "author", "author_name", "created_at", "title", "category", "url", "body"),
    *("markup", "is_accepted", "accepted_id", "deleted", "rank", "is_opener", "thread_size"),
]
_FLAGS = ("is_bot", "is_staff", "is_closed")


def with_forum(run: Run, rows: pa.Table) -> pa.Table:
    """Applies the setting `forum`."""
    if (forum := run.settings.forum) is None:
        return rows
    forums = rows["forum"].fill_null(forum) if run.keeps_named_forums else pa.repeat(forum, len(rows))
    return schema.changed(rows, forum=forums)


def _completed(run: Run, raw: pa.Table, names: pa.Table, placed_mail: pa.Table) -> pa.Table:
    """The rows with what other files say of them: a mail's thread, and an author's name."""
    if len(names):
        names = names.filter(among(names["author"], whole(raw["author"]).unique())).sort_by("split")
        found = names["author_name"].take(pc.index_in(raw["author"], whole(names["author"])))
        raw = schema.changed(raw, author_name=pc.coalesce(found, raw["author_name"]))
    raw = with_forum(run, mail_threads.with_threads(raw, placed_mail) if len(placed_mail) else raw)
    require_forums(raw)
    return raw


def _content(raw: pa.Table) -> np.ndarray:
    """A hash of each row's version. The flags count only where one is set, so that format 1's hashes still hold."""
    content = hashing.key(*raw.select(_CONTENT).columns, pc.binary_join(raw["acts"], " "), raw["acts"].is_null())
    flags = sum(filled(raw[name], False).astype(np.int64) << bit for bit, name in enumerate(_FLAGS))
    return content + flags


def _author_keys(raw: pa.Table, column: str) -> Column:
    if raw[column].null_count == len(raw):
        return pa.nulls(len(raw), pa.int64())
    return pc.if_else(raw[column].is_valid(), hashing.key(raw["forum"], raw[column]), None)


def take_keys(run: Run, split: int, raw: pa.Table, names: pa.Table, placed_mail: pa.Table) -> Iterator[Output]:
    """Sends each row's key and a hash of its content to the post's bucket."""
    raw = _completed(run, raw, names, placed_mail)
    content, (erased, newly_erased, digests) = _content(raw), run.erased.screen(raw)
    created_at, updated_at = _unless_future(raw["created_at"]), _unless_future(raw["updated_at"])
    keys = KEYS.rows(
        raw,
        updated_at=updated_at,
        post_key=hashing.key(raw["forum"], raw["post_id"]),
        author_key=_author_keys(raw, "author"),
        former_author_key=_author_keys(raw, "former_author"),
        content=content,
        sequence=run.splits[split] + np.arange(len(raw)),
        erased=erased,
        newly_erased=newly_erased,
        may_open=may_open(raw),
        weight=filled(pc.binary_length(raw["body"]), 0) + POST_WEIGHT,
        subject=mail_threads.subject_keys(raw["title"]) if len(placed_mail) else pa.nulls(len(raw), pa.int64()),
    )
    yield from (keys, resolve.lookups(keys.table), ERASURES.rows(digests))
    deleted = raw.select(DELETED_THREADS.schema.names).filter(filled(raw["thread_deleted"], False))
    yield DELETED_THREADS.rows(deleted.group_by(deleted.column_names, use_threads=False).aggregate([]))
    yield FORUMS.rows(_describe_forums(raw, content, filled(created_at, 0), filled(updated_at, 0)))


def _unless_future(times: pa.ChunkedArray) -> pa.ChunkedArray:
    """One mistyped year must not make every later edit or dump look old."""
    return pc.if_else(filled(times, 0) > (time.time() + 86_400) * 1e6, None, times)


def _describe_forums(raw: pa.Table, content: np.ndarray, created_at: np.ndarray, updated_at: np.ndarray) -> pa.Table:
    identity, described = hashing.key(raw["post_id"], raw["body"]), []
    rows = pa.table({"forum": raw["forum"], "row": np.arange(len(raw))}).group_by("forum").aggregate([("row", "list")])
    for forum, members in zip(rows["forum"].to_pylist(), rows["row_list"], strict=True):
        at = members.values.to_numpy()
        fingerprint, sample = (content[at] ^ updated_at[at]).sum(), np.unique(identity[at])[: brake.SAMPLE_SIZE]
        described.append(
            (forum, fingerprint, max(created_at[at].max(), updated_at[at].max()), created_at[at].max(), sample)
        )
    return pa.table(list(zip(*described, strict=True)), schema=FORUMS.schema)


def dumps(run: Run, forums: pa.Table) -> dict[str, Dump]:
    """Adds up what the splits say of each forum."""
    by_forum: dict[str, list[dict]] = {}
    for row in forums.to_pylist():
        by_forum.setdefault(row["forum"], []).append(row)
    found = {}
    for name, rows in sorted(by_forum.items()):
        layout.forum_folder(name)  # refuses a name that no folder can have
        stored, newest = run.catalog.forums.get(name, Forum()), max(row["newest"] for row in rows)
        fingerprint = sum(row["fingerprint"] for row in rows) % (1 << 63)
        high_water, is_replay = max(newest, stored.newest or 0), fingerprint in stored.inputs[:-1]
        newest_post, sample = max(row["newest_post"] for row in rows), brake.sample(*(row["sample"] for row in rows))
        found[name] = Dump(fingerprint, newest, high_water, is_replay, newest_post, sample)
    return found


def route(
    run: Run, split: int, raw: pa.Table, names: pa.Table, placed_mail: pa.Table, routes: pa.Table, refused: pa.Table
) -> Iterator[Output]:
    """Sends the new and changed rows to their parts. Only they cost the time of turning markup into text."""
    raw, first, refused = _completed(run, raw, names, placed_mail), run.splits[split], refused.sort_by("row")
    origins = raw.select(["source", "source_position"]).take(filled(refused["row"], 0) - first)
    yield from set_aside(run, f"compare-{split}", origins.append_column("reason", refused["reason"]))
    if len(routes):
        routes = routes.sort_by([("part", "ascending"), ("row", "ascending")])
        rows = schema.columns_of(raw.take(filled(routes["row"], 0) - first)) | schema.columns_of(routes)
        yield POSTS.rows(normalise(pa.table(rows)), part=routes["part"])
