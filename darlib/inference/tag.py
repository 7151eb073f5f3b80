"""The two stages that run the network. torch is imported where they run, not where they are scheduled."""

from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib import schema, storage
from darlib.columns import among, filled, grouped, unpack, whole
from darlib.exchange import Count, Output, OutputFile, count_values
from darlib.history.select import Selection
from darlib.inference.exchanges import ENTRIES, FIRST_SCORES
from darlib.inference.rows import post_rows, thread_rows
from darlib.output import layout, migration
from darlib.output.run import Run
from darlib.storage import tables
from darlib.threads import Threads

if TYPE_CHECKING:
    from darlib.models.model import Model


@lru_cache(1)
def _model(uri: str, model_id: str) -> Model:
    from darlib.models.model import Model

    return Model.load(uri).tuned()


def first_pass(run: Run, shard: int, posts: pa.Table, vectors: pa.Table) -> Iterator[Output]:
    """Computes each post's state, provisional acts and next act, and sends the post to its author's history."""
    if not len(threads := Threads(posts)):
        return
    from darlib.inference import passes

    model = _model(run.model.uri, run.model.id)
    first = passes.first_pass(model, threads)
    yield FIRST_SCORES.rows(first.to_table())
    if run.history:
        pooled = unpack(vectors["vector"], np.int8, model.glove.vectors.shape[1])
        yield ENTRIES.rows(passes.history_entries(model, threads, first, pooled))


def second_pass(
    run: Run, shard: int, posts: pa.Table, parts: pa.Table, first: pa.Table, chosen: pa.Table, states: pa.Table
) -> Iterator[Output]:
    """Tags the threads with their history, and writes the files of the changed parts."""
    info, threads = run.model.info, Threads(posts)
    tagged, of_threads = schema.posts(info.acts).empty_table(), schema.threads(info.acts).empty_table()
    if len(threads):
        from darlib.inference import passes

        selection, bank = None, None
        if run.history:
            selection, bank = Selection.of(threads, chosen, info), passes.Bank.from_table(states, info)
        model, scores = _model(run.model.uri, run.model.id), passes.FirstPass.from_table(first)
        predicted = passes.second_pass(model, threads, scores, selection, bank)
        tagged = post_rows(threads, predicted, info, run.model.id, run.id)
        of_threads = thread_rows(threads, tagged, predicted, info)
    yield count_values("acts", pc.list_flatten(tagged["acts"]))
    part = filled(posts["part"], 0)
    yield from _files(run, "posts", parts, tagged, part)
    yield from _files(run, "threads", parts, of_threads, part[threads.firsts])


def _files(run: Run, table: str, parts: pa.Table, new: pa.Table, part_of: np.ndarray) -> Iterator[Output]:
    """Each has the published rows of its part's unchanged threads, and the new rows of the others."""
    numbers, by_part = parts["part"].to_pylist(), grouped(new, part_of)
    moved = {part: ids.values for part, ids in zip(numbers, whole(parts["moved_post_ids"]), strict=True) if len(ids)}
    moved = moved if table == "posts" else {}

    def published(part: int) -> pa.Table | None:
        return run.published(table, part) if part in moved or not run.settings.rebuild else None

    stored = storage.overlapped(run.out, published, numbers)
    for part, outdated, old in zip(numbers, parts["thread_ids"], stored, strict=True):
        path, rows = layout.part_file(table, run.part_forums[part], part), by_part.get(part, new[:0])
        if old is not None and part in moved:  # a post leaves its old file before it enters its new one
            yield OutputFile(path, tables.to_parquet(old.filter(~among(old["post_id"], moved[part]))), "interim")
        if old is not None and not run.settings.rebuild:
            old = migration.upgraded(old, run.catalog.format, table, new.schema)
            rows = pa.concat_tables([old.filter(~among(old["thread_id"], outdated.values)), rows])
        yield OutputFile(path, tables.to_parquet(rows))
        yield Count("written", {table: len(rows)})
