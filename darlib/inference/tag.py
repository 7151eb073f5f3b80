"""The two stages that run the network. torch is imported where they run, not where they are scheduled."""

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib import schema
from darlib.columns import among, filled, unpack
from darlib.history.select import Selection
from darlib.inference.rows import post_rows, thread_rows
from darlib.models.settings import read_info
from darlib.output import layout, migration
from darlib.output.run import Job, Tally
from darlib.storage import tables
from darlib.threads import Threads

if TYPE_CHECKING:
    from darlib.models.model import Model


@lru_cache(1)
def _model(uri: str, model_id: str) -> Model:
    from darlib.models.model import Model

    return Model.load(uri).tuned()


def first_pass(job: Job, part: int) -> Tally:
    from darlib.inference import passes

    model, threads = _model(job.model, job.model_id), Threads(job.staging.kept("threads", part))
    first = passes.first_pass(model, threads)
    job.staging.keep("first_pass", part, first.to_table())
    if job.history:
        vectors = unpack(job.staging.kept("vectors", part)["vector"], np.int8, model.glove.vectors.shape[1])
        entries = passes.history_entries(model, threads, first, vectors)
        job.staging.send("entries", part, entries, job.bucket_of(filled(entries["author_key"], 0)))
    return Tally()


def _tagged(job: Job, threads: Threads, part: int) -> tuple[pa.Table, pa.Table]:
    if not len(threads):
        acts = read_info(job.model).acts
        return schema.posts(acts).empty_table(), schema.threads(acts).empty_table()
    from darlib.inference import passes

    model, first = _model(job.model, job.model_id), passes.FirstPass.from_table(job.staging.kept("first_pass", part))
    selection, bank = None, None
    if job.history:
        selection = Selection.from_table(job.staging.kept("selection", part), model.info)
        bank = passes.Bank.from_table(job.staging.kept("selected_states", part), model.info)
    predicted = passes.second_pass(model, threads, first, selection, bank)
    posts = post_rows(threads, predicted, model.info, job.model_id, job.run_id)
    return posts, thread_rows(threads, posts, predicted, model.info)


def second_pass(job: Job, forums: dict[int, str], part: int) -> Tally:
    """Stages the part's files: the published rows of its untouched threads, and new rows for the others."""
    tally, forum = Tally(), forums[part]
    stale, moved = job.staging.kept("stale", part)["thread_id"], job.staging.kept("moved", part)["post_id"]
    tagged = _tagged(job, Threads(job.staging.kept("threads", part)), part)
    tally.count_values("acts", pc.list_flatten(tagged[0]["acts"]))
    for table, rows in zip(layout.PART_TABLES, tagged, strict=True):
        path, loses_posts = layout.part_file(table, forum, part), table == "posts" and len(moved) > 0
        published = job.published(table, forum, part) if loses_posts or not job.settings.rebuild else None
        if published is not None:
            if loses_posts:
                tables.write_parquet(job.staged(path, "interim"), published.filter(~among(published["post_id"], moved)))
            if not job.settings.rebuild:
                published = migration.upgraded(published, job.catalog.format, table, rows.schema)
                rows = pa.concat_tables([published.filter(~among(published["thread_id"], stale)), rows])
        tables.write_parquet(job.staged(path), rows)
        tally.count("written", table, len(rows))
    return tally
