"""The stages over the input's own order: parse it, take each row's key, and later send changed rows to their parts."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib import hashing, schema, sources
from darlib.columns import Column, filled
from darlib.errors import DarError
from darlib.pipeline import messages, resolve
from darlib.pipeline.erasure import Erased
from darlib.pipeline.job import Job, Tally
from darlib.storage import tables
from darlib.threads import may_open, normalise

SAMPLE_SIZE = 128
_NOT_CONTENT = {"forum", "updated_at", "acts", "source", "source_position"}
_CONTENT = [name for name in schema.RAW.names if name not in _NOT_CONTENT]


class ChunkFile(NamedTuple):
    name: str
    first_sequence: int


def chunk_of(chunks: Sequence[ChunkFile], rows: Column) -> np.ndarray:
    """`rows` are sequence numbers."""
    return np.searchsorted([chunk.first_sequence for chunk in chunks], filled(rows, 0), "right") - 1


def read(job: Job, splits: Sequence[sources.Split], split: int) -> Tally:
    tally = Tally()
    for number, (posts, rejects) in enumerate(sources.read(splits[split], job.settings.read)):
        tally.count("rows", "in", len(posts) + len(rejects))
        left_out = filled(rejects["left_out"], False)
        tally.count_values("left_out", rejects["reason"].filter(left_out))
        _set_aside(job, f"split-{split}-{number}", rejects.filter(~left_out), tally)
        if not len(posts):
            continue
        tally.count_values("named_forums", posts["forum"].drop_null())
        tally.count_values("given_acts", pc.list_flatten(posts["acts"]).drop_null())
        if job.settings.forum is not None:
            posts = posts.set_column(0, schema.RAW.field("forum"), pa.repeat(job.settings.forum, len(posts)))
        for row in posts.filter(posts["forum"].is_null())[:1].to_pylist():
            raise DarError(f"{row['source']} does not name its forum. Name it with --forum, the same in every run")
        job.staging.keep("raw", f"{split}-{number}", posts)
        tally.note("chunks", "all", [[split, number, len(posts)]])
    return tally


def _set_aside(job: Job, name: str, rows: pa.Table, tally: Tally) -> None:
    if len(rows):
        rows = schema.conform(schema.columns_of(rows) | {"run_id": pa.repeat(job.run_id, len(rows))}, schema.SET_ASIDE)
        tables.write_parquet(job.staged(f"set_aside/{job.run_id}-{name}.parquet"), rows)
        tally.count_values("set_aside", rows["reason"])
        for row in rows.take(pc.index_in(rows["reason"].unique(), rows["reason"])).to_pylist():
            tally.note("examples", row["reason"], [f"{row['source']}, position {row['source_position']}"])


def take_keys(job: Job, chunks: Sequence[ChunkFile], chunk: int) -> Tally:
    """Sends each row's key and a hash of its content to the post's bucket. Bodies stay behind."""
    raw, tally = job.staging.kept("raw", chunks[chunk].name), Tally()
    content = hashing.key(*raw.select(_CONTENT).columns, pc.binary_join(raw["acts"], " "), raw["acts"].is_null())
    created_at, updated_at = _unless_future(raw["created_at"]), _unless_future(raw["updated_at"])
    columns = schema.columns_of(raw) | {
        "updated_at": updated_at,
        "post_key": hashing.key(raw["forum"], raw["post_id"]),
        "author_key": pc.if_else(raw["author"].is_valid(), hashing.key(raw["forum"], raw["author"]), None),
        "content": content,
        "sequence": chunks[chunk].first_sequence + np.arange(len(raw)),
        "erased": Erased.load(job).screen(raw, tally),
        "may_open": may_open(raw),
        "weight": filled(pc.binary_length(raw["body"]), 0) + messages.POST_WEIGHT,
    }
    keys = schema.conform(columns, messages.KEYS)
    job.staging.send("keys", chunk, keys, job.bucket_of(columns["post_key"]))
    resolve.ask(job, 0, chunk, keys, tally)
    _describe_forums(raw, content, filled(created_at, 0), filled(updated_at, 0), tally)
    return tally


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
    raw = job.staging.kept("raw", chunks[chunk].name)
    origins = raw.select(["source", "source_position"]).take(filled(refused["row"], 0) - first)
    _set_aside(job, f"chunk-{chunk}", origins.append_column("reason", refused["reason"]), tally)
    if len(routes):
        routes = routes.sort_by([("part", "ascending"), ("row", "ascending")])
        rows = schema.columns_of(raw.take(filled(routes["row"], 0) - first)) | schema.columns_of(routes)
        job.staging.send("posts", chunk, normalise(pa.table(rows)), filled(routes["part"], 0))
    return tally
