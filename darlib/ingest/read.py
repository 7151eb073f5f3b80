"""The stages over the input's own order: parse it, take each row's key, and later send changed rows to their parts."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib import exchanges as messages
from darlib import hashing, readers, schema
from darlib.columns import Column, among, filled, whole
from darlib.errors import DarError
from darlib.ingest import mail_threads, resolve
from darlib.output.erasure import Erased
from darlib.output.run import Job, Tally
from darlib.storage import tables
from darlib.threads import may_open, normalise

SAMPLE_SIZE = 128
_CONTENT = [
    *("thread_id", "post_id", "parent_id", "author", "author_name", "created_at", "title", "category", "url", "body"),
    *("markup", "is_accepted", "accepted_id", "deleted", "rank", "is_opener", "thread_size"),
]
_FLAGS = ("is_bot", "is_staff", "is_closed")


class ChunkFile(NamedTuple):
    name: str
    first_sequence: int
    has_mail: bool


def chunk_of(chunks: Sequence[ChunkFile], rows: Column) -> np.ndarray:
    """`rows` are sequence numbers."""
    return np.searchsorted([chunk.first_sequence for chunk in chunks], filled(rows, 0), "right") - 1


def read(job: Job, splits: Sequence[readers.Split], split: int) -> Tally:
    tally = Tally()
    for number, (posts, rejects, names) in enumerate(readers.read(splits[split], job.settings.read)):
        if len(names):
            job.staging.keep("names", f"{split}-{number}", names)
            tally.note("names", "all", [f"{split}-{number}"])
        tally.count("rows", "in", len(posts) + len(rejects))
        left_out = filled(rejects["left_out"], False)
        tally.count_values("left_out", rejects["reason"].filter(left_out))
        _set_aside(job, f"split-{split}-{number}", rejects.filter(~left_out), tally)
        if not len(posts):
            continue
        tally.count_values("named_forums", posts["forum"].drop_null())
        tally.count_values("given_acts", pc.list_flatten(posts["acts"]).drop_null())
        tally.count("unnamed_rows", "all", posts["forum"].null_count)
        is_mail = mail_threads.is_mail(posts)
        if is_mail.any():  # a message may yet get its forum from another
            job.staging.keep(
                "mail", f"{split}-{number}", mail_threads.messages(posts.drop_columns("body").filter(is_mail))
            )
        elif job.settings.forum is None:
            _require_forums(posts)
        job.staging.keep("raw", f"{split}-{number}", posts)
        tally.note("chunks", "all", [[split, number, len(posts), bool(is_mail.any())]])
    return tally


def _require_forums(posts: pa.Table) -> None:
    for row in posts.filter(posts["forum"].is_null())[:1].to_pylist():
        raise DarError(f"{row['source']} does not name its forum. Name it with --forum, the same in every run")


def _raw(job: Job, chunk: ChunkFile) -> pa.Table:
    """A chunk's rows with what other files say of them: a mail's thread, and an author's name."""
    raw = job.staging.kept("raw", chunk.name)
    if job.name_files:
        authors = whole(raw["author"]).unique()
        lists = (job.staging.kept("names", name) for name in job.name_files)
        names = pa.concat_tables(names.filter(among(names["author"], authors)) for names in lists)
        found = names["author_name"].take(pc.index_in(raw["author"], whole(names["author"])))
        raw = schema.changed(raw, author_name=pc.coalesce(found, raw["author_name"]))
    if chunk.has_mail:
        raw = mail_threads.with_threads(raw, job.staging.kept("mail_threads", chunk.name))
    raw = schema.changed(raw, forum=job.forums(raw["forum"]))
    _require_forums(raw)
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


def _set_aside(job: Job, name: str, rows: pa.Table, tally: Tally) -> None:
    if len(rows):
        rows = schema.conform(schema.columns_of(rows) | {"run_id": pa.repeat(job.run_id, len(rows))}, schema.SET_ASIDE)
        tables.write_parquet(job.staged(f"set_aside/{job.run_id}-{name}.parquet"), rows)
        tally.count_values("set_aside", rows["reason"])
        for row in rows.take(pc.index_in(rows["reason"].unique(), rows["reason"])).to_pylist():
            tally.note("examples", row["reason"], [f"{row['source']}, position {row['source_position']}"])


def take_keys(job: Job, chunks: Sequence[ChunkFile], chunk: int) -> Tally:
    """Sends each row's key and a hash of its content to the post's bucket. Bodies stay behind."""
    raw, tally = _raw(job, chunks[chunk]), Tally()
    content, (erased, newly_erased) = _content(raw), Erased.load(job).screen(raw, tally)
    created_at, updated_at = _unless_future(raw["created_at"]), _unless_future(raw["updated_at"])
    columns = schema.columns_of(raw) | {
        "updated_at": updated_at,
        "post_key": hashing.key(raw["forum"], raw["post_id"]),
        "author_key": _author_keys(raw, "author"),
        "former_author_key": _author_keys(raw, "former_author"),
        "content": content,
        "sequence": chunks[chunk].first_sequence + np.arange(len(raw)),
        "erased": erased,
        "newly_erased": newly_erased,
        "may_open": may_open(raw),
        "weight": filled(pc.binary_length(raw["body"]), 0) + messages.POST_WEIGHT,
    }
    if chunks[chunk].has_mail:
        columns["subject"] = mail_threads.subject_keys(raw["title"])
    for forum, thread, reason in _deleted_threads(raw):
        tally.note("deleted_threads", forum, [[thread, reason]])
    keys = schema.conform(columns, messages.KEYS)
    job.staging.send("keys", chunk, keys, job.bucket_of(columns["post_key"]))
    resolve.ask(job, 0, chunk, keys, tally)
    _describe_forums(raw, content, filled(created_at, 0), filled(updated_at, 0), tally)
    return tally


def _deleted_threads(raw: pa.Table) -> set[tuple[str, str, str | None]]:
    rows = raw.select(["forum", "thread_id", "withdrawn"]).filter(filled(raw["thread_deleted"], False))
    return {tuple(row.values()) for row in rows.to_pylist()}


def _unless_future(times: pa.ChunkedArray) -> pa.ChunkedArray:
    """One mistyped year must not make every later edit or dump look old."""
    return pc.if_else(filled(times, 0) > (time.time() + 86_400) * 1e6, None, times)


def _describe_forums(
    raw: pa.Table, content: np.ndarray, created_at: np.ndarray, updated_at: np.ndarray, tally: Tally
) -> None:
    identity = hashing.key(raw["post_id"], raw["body"])
    rows = pa.table({"forum": raw["forum"], "row": np.arange(len(raw))}).group_by("forum").aggregate([("row", "list")])
    for forum, members in zip(rows["forum"].to_pylist(), rows["row_list"], strict=True):
        at = members.values.to_numpy()
        tally.count("forum_rows", forum, len(at))
        tally.note("fingerprint", forum, [int((content[at] ^ updated_at[at]).sum())])
        tally.note("newest", forum, [int(max(created_at[at].max(), updated_at[at].max()))])
        tally.note("newest_post", "all", [int(created_at[at].max())])
        tally.note("sample", forum, np.unique(identity[at])[:SAMPLE_SIZE].tolist())


def route(job: Job, chunks: Sequence[ChunkFile], chunk: int) -> Tally:
    """Only new and changed rows get this far, so only they cost the time of turning markup into text."""
    tally, first = Tally(), chunks[chunk].first_sequence
    routes = job.staging.receive("routes", chunk, messages.ROUTES)
    refused = job.staging.receive("refused", chunk, messages.REFUSED).sort_by("row")
    if not len(routes) and not len(refused):
        return tally
    raw = _raw(job, chunks[chunk])
    origins = raw.select(["source", "source_position"]).take(filled(refused["row"], 0) - first)
    _set_aside(job, f"chunk-{chunk}", origins.append_column("reason", refused["reason"]), tally)
    if len(routes):
        routes = routes.sort_by([("part", "ascending"), ("row", "ascending")])
        rows = schema.columns_of(raw.take(filled(routes["row"], 0) - first)) | schema.columns_of(routes)
        job.staging.send("posts", chunk, normalise(pa.table(rows)), filled(routes["part"], 0))
    return tally
