"""Gives each thread its part. New threads are cut into parts by start time, from a sample, and then stay there."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib import layout, schema
from darlib.columns import filled, whole
from darlib.pipeline import messages
from darlib.pipeline.job import Job, Tally
from darlib.pipeline.match import Dump, chunk_of, per_forum
from darlib.pipeline.messages import ABSENT
from darlib.pipeline.read import ChunkFile
from darlib.threads import post_names

_SAMPLES_A_PART = 256
_PLACE = np.dtype([("start", "i8"), ("thread_key", "i8")])


class Cuts(NamedTuple):
    """For one forum's new threads: parts[i + 1] begins at the thread places[i], by start time and key."""

    parts: list[int]
    places: list[tuple[int, int]]


def locate(job: Job, bucket: int) -> Tally:
    """Spares absent posts whose thread came incomplete, and samples the new threads."""
    tally = Tally()
    arrivals = job.staging.receive("arrivals", bucket, messages.ARRIVALS)
    edits = job.staging.receive("thread_edits", bucket, messages.EDITS)
    measures = [
        ("created_at", "min"),
        ("weight", "sum"),
        ("may_open", "any"),
        ("thread_size", "max"),
        ("row", "count"),
        ([], "count_all"),
    ]
    threads = arrivals.group_by(["thread_key", "forum"], use_threads=False).aggregate(measures)

    complete = filled(threads["may_open_any"], False) & (
        filled(threads["count_all"], 0) >= filled(threads["thread_size_max"], 0)
    )
    absent = filled(edits["kind"], 0) == ABSENT
    spared = absent & filled(pc.is_in(edits["thread_key"], whole(threads["thread_key"].filter(~complete))), False)
    gone = edits.filter(absent & ~spared)
    job.staging.send("gone", bucket, gone.select(messages.GONE.names), job.bucket_of(filled(gone["post_key"], 0)))
    job.staging.keep("located_edits", bucket, edits.filter(~spared))
    tally.count_values("absent", gone["forum"])
    tally.count("posts", "deleted", len(gone))

    index = job.stored_bucket("thread_index", bucket, messages.THREAD_INDEX)
    new = threads.filter(
        ~filled(pc.is_in(threads["thread_key"], whole(index["thread_key"])), False)
        & (filled(threads["row_count"], 0) > 0)
    )
    job.staging.keep("new_threads", bucket, new.select(["thread_key", "forum", "created_at_min"]))
    tally.count_values("new_threads", new["forum"])
    # A thread is sampled with a chance in proportion to its weight, and then stands for at least one `unit`.
    unit, weight, key = (
        job.settings.part_bytes / _SAMPLES_A_PART,
        filled(new["weight_sum"], 0),
        filled(new["thread_key"], 0),
    )
    starts = filled(new["created_at_min"], 0)
    for row in np.flatnonzero((key.view(np.uint64) >> 40) / (1 << 24) < weight / unit):
        tally.note(
            "places", new["forum"][row].as_py(), [[int(starts[row]), int(key[row]), int(max(weight[row], unit))]]
        )
    return tally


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


def assign(
    job: Job, chunks: Sequence[ChunkFile], cuts: dict[str, Cuts], dumps: dict[str, Dump], drafted: set[int], bucket: int
) -> Tally:
    """Tells each input chunk and each part what is theirs, and stages both indexes."""
    tally, new = Tally(), job.staging.kept("new_threads", bucket)
    places = np.rec.fromarrays([filled(new["created_at_min"], 0), filled(new["thread_key"], 0)], _PLACE)
    parts, forums = np.empty(len(new), np.int64), whole(new["forum"]).dictionary_encode()
    for code, forum in enumerate(forums.dictionary.to_pylist()):
        members = forums.indices.to_numpy() == code
        parts[members] = np.take(
            cuts[forum].parts, np.searchsorted(np.array(cuts[forum].places, _PLACE), places[members], "right")
        )
    added = schema.conform({"thread_key": new["thread_key"], "part": parts}, messages.THREAD_INDEX)
    index = pa.concat_tables([job.stored_bucket("thread_index", bucket, messages.THREAD_INDEX), added])
    job.stage_bucket("thread_index", bucket, index, changed=len(new) > 0)

    def part_of(rows: pa.Table) -> pa.ChunkedArray:
        part = index["part"].take(pc.index_in(rows["thread_key"], whole(index["thread_key"])))
        for number in part.unique().to_pylist():
            tally.count("touched", number)
        return part

    arrivals = job.staging.receive("arrivals", bucket, messages.ARRIVALS)
    arrivals = arrivals.filter(arrivals["row"].is_valid())
    routes = schema.conform(schema.columns_of(arrivals) | {"part": part_of(arrivals)}, messages.ROUTES)
    job.staging.send("routes", bucket, routes, chunk_of(chunks, routes["row"]))
    edits = job.staging.kept("located_edits", bucket)
    job.staging.send("edits", bucket, edits, filled(part_of(edits), 0))
    _stage_post_index(job, dumps, bucket in drafted, bucket)
    return tally


def _stage_post_index(job: Job, dumps: dict[str, Dump], drafted: bool, bucket: int) -> None:
    index = (
        job.staging.kept("post_index", bucket)
        if drafted
        else job.stored_bucket("post_index", bucket, messages.POST_INDEX)
    )
    gone = job.staging.receive("gone", bucket, messages.GONE)
    if len(gone):
        marked = pc.is_in(post_names(index), post_names(gone))
        now = pa.array(per_forum(dumps, index["forum"]).high_water, schema.TIME)
        changes = {
            "gone": pc.if_else(marked, ABSENT, index["gone"]),
            "changed_at": pc.if_else(marked, now, index["changed_at"]),
        }
        index = schema.conform(schema.columns_of(index) | changes, messages.POST_INDEX)
    job.stage_bucket("post_index", bucket, index, changed=drafted or len(gone) > 0)


def forums_of_parts(catalog: layout.Catalog, cuts: dict[str, Cuts]) -> dict[int, str]:
    stored = {number: part.forum for number, part in catalog.parts.items()}
    return stored | {number: forum for forum, one in cuts.items() for number in one.parts}
