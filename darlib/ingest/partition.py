"""Gives each thread its part. New threads are cut into parts by start time, from a sample, and then stay there."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib import exchanges as messages
from darlib import schema
from darlib.columns import among, filled, whole
from darlib.exchanges import ABSENT, KEPT_OUT, MISSED, STILL_KEPT_OUT
from darlib.ingest.compare import Input
from darlib.ingest.read import chunk_of
from darlib.output import layout
from darlib.output.erasure import Erased
from darlib.output.index import PostIndex
from darlib.output.run import Job, Tally

_SAMPLES_A_PART = 256
_PLACE = np.dtype([("start", "i8"), ("thread_key", "i8")])
type Renamed = list[list[int]] | None
"""The new key and the part of each thread that takes a pseudonym; None in a run that erases no Message-ID."""


class Cuts(NamedTuple):
    """For one forum's new threads: parts[i + 1] begins at the thread places[i], by start time and key."""

    parts: list[int]
    places: list[tuple[int, int]]


def _thread_index(job: Job, renamed: Renamed, bucket: int) -> tuple[pa.Table, bool]:
    """The stored one, with the new names of threads that stay in their parts; and whether there are such."""
    keys, parts = np.array(renamed or [], np.int64).reshape(-1, 2).T
    added = pa.table([keys, parts], schema=messages.THREAD_INDEX).filter(job.bucket_of(keys) == bucket)
    return pa.concat_tables([job.stored_bucket("thread_index", bucket, messages.THREAD_INDEX), added]), len(added) > 0


def locate(job: Job, renamed: Renamed, bucket: int) -> Tally:
    """Spares absent posts whose thread came incomplete, and samples the new threads."""
    tally = Tally()
    arrivals = job.staging.receive("arrivals", bucket, messages.ARRIVALS)
    edits = job.staging.receive("thread_edits", bucket, messages.EDITS)
    measures = {"created_at": "min", "weight": "sum", "may_open": "any", "thread_size": "max", "row": "count"}
    by_thread = arrivals.group_by(["thread_key", "forum"], use_threads=False)
    threads = by_thread.aggregate([*measures.items(), ([], "count_all")])
    index, written = _thread_index(job, renamed, bucket)[0], threads.filter(filled(threads["row_count"], 0) > 0)
    _settle_absences(job, bucket, _settle_kept_out(job, edits, written, index, tally), threads, tally)

    new = written.filter(~among(written["thread_key"], index["thread_key"]))
    job.staging.keep("new_threads", bucket, new.select(["thread_key", "forum", "created_at_min"]))
    tally.count_values("new_threads", new["forum"])
    _sample(new, job.settings.part_bytes / _SAMPLES_A_PART, tally)
    return tally


def _settle_kept_out(job: Job, edits: pa.Table, written: pa.Table, index: pa.Table, tally: Tally) -> pa.Table:
    """An erased author's post that has no thread yet opened one. One that came before changes no thread by itself."""
    kind = filled(edits["kind"], 0)
    is_alone = (kind == KEPT_OUT) & filled(edits["may_open"], False)
    if is_alone.any():
        is_alone &= ~among(edits["thread_key"], written["thread_key"], index["thread_key"])
        Erased(job.catalog.secret).note(tally, "thread_id", edits.filter(is_alone))
    return edits.filter((kind != STILL_KEPT_OUT) | among(edits["thread_key"], written["thread_key"]))


def _settle_absences(job: Job, bucket: int, edits: pa.Table, threads: pa.Table, tally: Tally) -> None:
    has_all_posts = filled(threads["count_all"], 0) >= filled(threads["thread_size_max"], 0)
    incomplete = threads["thread_key"].filter(~(filled(threads["may_open_any"], False) & has_all_posts))
    kind = filled(edits["kind"], 0)
    absent = np.isin(kind, (ABSENT, MISSED))
    gone = absent & ~among(edits["thread_key"], incomplete)
    deleted = gone & (kind == ABSENT)
    buckets = job.bucket_of(filled(edits["post_key"], 0)[gone])
    job.staging.send("gone", bucket, edits.select(messages.GONE.names).filter(gone), buckets)
    job.staging.keep("located_edits", bucket, edits.filter(~absent | deleted))
    tally.count_values("absent", edits["forum"].filter(gone))
    tally.count_values("deleted_as_absent", edits["forum"].filter(deleted))
    tally.count("posts", "deleted", deleted.sum())


def _sample(threads: pa.Table, unit: float, tally: Tally) -> None:
    """A thread is drawn with a chance in proportion to its weight, and then stands for at least one `unit`."""
    start, key, weight = (filled(threads[name], 0) for name in ("created_at_min", "thread_key", "weight_sum"))
    draw = (key.view(np.uint64) >> 40) / (1 << 24)
    for row in np.flatnonzero(draw < weight / unit):
        place = [int(start[row]), int(key[row]), int(max(weight[row], unit))]
        tally.note("places", threads["forum"][row].as_py(), [place])


def cut(job: Job, located: Tally) -> dict[str, Cuts]:
    """New threads fill their forum's last part, and then new ones."""
    last = {part.forum: number for number, part in sorted(job.catalog.parts.items())}
    free, cuts = max(job.catalog.parts, default=-1) + 1, {}
    for forum in sorted(located.counted("new_threads")):
        if forum in last and job.catalog.parts[last[forum]].weight < job.settings.part_bytes:
            parts, load = [last[forum]], job.catalog.parts[last[forum]].weight
        else:
            parts, load, free = [free], 0, free + 1
        places = []
        for start, key, weight in sorted(map(tuple, located.noted("places").get(forum, []))):
            if load and load + weight > job.settings.part_bytes:
                parts, load, free = [*parts, free], 0, free + 1
                places.append((start, key))
            load += weight
        cuts[forum] = Cuts(parts, places)
    return cuts


def _parts_of_new_threads(new: pa.Table, cuts: dict[str, Cuts]) -> np.ndarray:
    places = np.rec.fromarrays([filled(new["created_at_min"], 0), filled(new["thread_key"], 0)], _PLACE)
    parts, forums = np.empty(len(new), np.int64), whole(new["forum"]).dictionary_encode()
    for code, forum in enumerate(forums.dictionary.to_pylist()):
        members = forums.indices.to_numpy() == code
        stretch = np.searchsorted(np.array(cuts[forum].places, _PLACE), places[members], "right")
        parts[members] = np.take(cuts[forum].parts, stretch)
    return parts


def assign(job: Job, given: Input, cuts: dict[str, Cuts], drafted: set[int], renamed: Renamed, bucket: int) -> Tally:
    """Tells each input chunk and each part what is theirs, and stages both indexes."""
    tally, new = Tally(), job.staging.kept("new_threads", bucket)
    added = {"thread_key": new["thread_key"], "part": _parts_of_new_threads(new, cuts)}
    stored, has_new_names = _thread_index(job, renamed, bucket)
    index = pa.concat_tables([stored, schema.conform(added, messages.THREAD_INDEX)])
    if job.rewrites_bucket(changed=len(new) > 0 or has_new_names):
        job.stage_bucket("thread_index", bucket, index)

    def part_of(rows: pa.Table) -> pa.ChunkedArray:
        part = index["part"].take(pc.index_in(rows["thread_key"], whole(index["thread_key"])))
        for number in part.unique().to_pylist():
            tally.count("touched", number)
        return part

    arrivals = job.staging.receive("arrivals", bucket, messages.ARRIVALS)
    arrivals = arrivals.filter(arrivals["row"].is_valid())
    routes = schema.conform(schema.columns_of(arrivals) | {"part": part_of(arrivals)}, messages.ROUTES)
    job.staging.send("routes", bucket, routes, chunk_of(given.chunks, routes["row"]))
    edits = job.staging.kept("located_edits", bucket)
    edits = edits.filter(
        among(edits["thread_key"], index["thread_key"])
    )  # a deletion may name a thread that never came
    job.staging.send("edits", bucket, edits, filled(part_of(edits), 0))
    PostIndex(job, bucket).stage(given.dumps, bucket in drafted, renamed is not None)
    return tally


def forums_of_parts(catalog: layout.Catalog, cuts: dict[str, Cuts]) -> dict[int, str]:
    stored = {number: part.forum for number, part in catalog.parts.items()}
    return stored | {number: forum for forum, one in cuts.items() for number in one.parts}
