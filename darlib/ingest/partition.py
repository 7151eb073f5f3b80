"""Gives each thread its part. New threads are cut into parts by start time, from a sample, and then stay there."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib import schema
from darlib.columns import among, filled, whole
from darlib.exchange import Count, Output, count_values
from darlib.ingest.exchanges import (
    ABSENCES,
    CHECKED_EDITS,
    ERASURES,
    NEW_THREADS,
    PART_EDITS,
    ROUTES,
    THREAD_SAMPLE,
    Edit,
)
from darlib.output.index import THREAD_INDEX
from darlib.output.run import Run, bucket_file

_SAMPLES_A_PART = 256
_MOST_PARTS_A_SHARD = 256
_START = np.dtype([("forum", "i8"), ("created_at", "i8"), ("thread_key", "i8")])
_EARLIEST = np.iinfo(np.int64).min


class Boundaries(NamedTuple):
    """Where the parts that take new threads begin."""

    forums: list[str]
    starts: np.ndarray
    """Sorted. Each has a forum's number in `forums`, and the start time and key of the part's first new thread."""
    parts: list[int]


def locate(run: Run, bucket: int, arrivals: pa.Table, edits: pa.Table, renamed: pa.Table) -> Iterator[Output]:
    """Finds and samples the new threads, and spares the absent posts of threads that came incomplete."""
    measures = {"created_at": "min", "weight": "sum", "may_open": "any", "thread_size": "max", "row": "count"}
    by_thread = arrivals.group_by(["thread_key", "forum"], use_threads=False)
    threads = by_thread.aggregate([*measures.items(), ([], "count_all")])
    stored = run.stored_bucket("thread_index", bucket, THREAD_INDEX)["thread_key"], renamed["thread_key"]
    written = threads.filter(filled(threads["row_count"], 0) > 0)

    # An erased author's post whose thread is unknown opened that thread.
    kind = filled(edits["kind"], 0)
    if (opens := (kind == Edit.KEPT_OUT) & filled(edits["may_open"], False)).any():
        opens &= ~among(edits["thread_key"], written["thread_key"], *stored)
        yield ERASURES.rows(run.erased.digests("thread_id", edits.filter(opens)))
    # One that was kept out before matters only to a thread that changes anyway.
    edits = edits.filter((kind != Edit.STILL_KEPT_OUT) | among(edits["thread_key"], written["thread_key"]))
    yield from _check_absences(edits, threads)

    new = written.filter(~among(written["thread_key"], *stored))
    new = NEW_THREADS.rows(new, created_at=new["created_at_min"], weight=new["weight_sum"]).table
    yield from (NEW_THREADS.rows(new), THREAD_SAMPLE.rows(forum=new["forum"].unique()))
    # A thread is drawn with a chance in proportion to its weight, and then stands for at least one unit of weight.
    unit, weight = run.settings.part_bytes / _SAMPLES_A_PART, filled(new["weight"], 0)
    drawn = (filled(new["thread_key"], 0).view(np.uint64) >> 40) / (1 << 24) < weight / unit
    yield THREAD_SAMPLE.rows(new.filter(drawn), weight=np.maximum(weight[drawn], int(unit)))


def _check_absences(edits: pa.Table, threads: pa.Table) -> Iterator[Output]:
    has_all_posts = filled(threads["count_all"], 0) >= filled(threads["thread_size_max"], 0)
    incomplete = threads["thread_key"].filter(~(filled(threads["may_open_any"], False) & has_all_posts))
    kind = filled(edits["kind"], 0)
    absent = np.isin(kind, (Edit.ABSENT, Edit.MISSED))
    gone = absent & ~among(edits["thread_key"], incomplete)
    deleted = gone & (kind == Edit.ABSENT)
    yield from (ABSENCES.rows(edits.filter(gone)), CHECKED_EDITS.rows(edits.filter(~absent | deleted)))
    yield count_values("absent", edits["forum"].filter(gone))
    yield count_values("deleted_as_absent", edits["forum"].filter(deleted))
    yield Count("posts", {"deleted": deleted.sum()})


def plan_parts(run: Run, sample: pa.Table) -> tuple[Run, Boundaries]:
    """New threads fill their forum's last part, and then new ones. The run comes back knowing all its parts."""
    forum_of = {number: part.forum for number, part in sorted(run.catalog.parts.items())}
    weights = {number: part.weight for number, part in run.catalog.parts.items()}
    last, most = {forum: number for number, forum in forum_of.items()}, run.settings.part_bytes
    forums, starts, parts = sorted(sample["forum"].unique().to_pylist()), [], []
    drawn = sample.filter(sample["weight"].is_valid())
    by_forum: dict[str, list[tuple[int, ...]]] = {}
    columns = (filled(drawn[name], 0).tolist() for name in ("created_at", "thread_key", "weight"))
    for forum, *thread in sorted(zip(drawn["forum"].to_pylist(), *columns, strict=True)):
        by_forum.setdefault(forum, []).append(tuple(thread))

    def new_part(forum: str) -> int:
        part = next(reversed(forum_of), -1) + 1
        forum_of[part], weights[part] = forum, 0
        return part

    for number, forum in enumerate(forums):
        starts.append((number, _EARLIEST, _EARLIEST))
        parts.append(last[forum] if forum in last and weights[last[forum]] < most else new_part(forum))
        for created_at, key, weight in by_forum.get(forum, []):
            if weights[parts[-1]] and weights[parts[-1]] + weight > most:
                starts.append((number, created_at, key))
                parts.append(new_part(forum))
            weights[parts[-1]] += weight
    run = replace(run, part_forums=forum_of, part_shards=_shards(weights, most))
    return run, Boundaries(forums, np.array(starts, _START), parts)


def _shards(weights: dict[int, int], most: int) -> list[int]:
    """Neighbouring parts share a shard while they weigh no more than one full part, so small forums share tasks."""
    shards: list[int] = []
    load = 0.0
    for part in range(max(weights, default=-1) + 1):
        weight = max(weights.get(part, 0), most / _MOST_PARTS_A_SHARD)
        fits = shards and load + weight <= most
        load = load + weight if fits else weight
        shards.append(shards[-1] if fits else part)
    return shards


def assign(
    run: Run, bucket: int, arrivals: pa.Table, edits: pa.Table, renamed: pa.Table, new: pa.Table, *, at: Boundaries
) -> Iterator[Output]:
    """Tells each split where its changed rows go, and each part its edits. Writes the bucket's thread index."""
    forum = filled(pc.index_in(new["forum"], pa.array(at.forums, pa.string())), 0)
    starts = np.rec.fromarrays([forum, filled(new["created_at"], 0), filled(new["thread_key"], 0)], _START)
    parts = np.array(at.parts, np.int64)[np.searchsorted(at.starts, starts, "right") - 1]
    added = schema.conform({"thread_key": new["thread_key"], "part": parts}, THREAD_INDEX)
    index = pa.concat_tables([run.stored_bucket("thread_index", bucket, THREAD_INDEX), renamed, added])
    if len(new) or len(renamed) or run.writes_every_bucket:
        yield bucket_file("thread_index", bucket, index)

    arrivals = arrivals.filter(arrivals["row"].is_valid())
    edits = edits.filter(among(edits["thread_key"], index["thread_key"]))  # a deletion's thread may never have come
    for exchange, rows in ((ROUTES, arrivals), (PART_EDITS, edits)):
        yield exchange.rows(rows, part=index["part"].take(pc.index_in(rows["thread_key"], whole(index["thread_key"]))))
