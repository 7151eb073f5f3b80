"""The stage that puts a run's mail into threads. One task does it for all files, from their headers alone."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from darlib import exchanges as messages
from darlib import schema
from darlib.columns import among, filled
from darlib.ingest import mail_threads
from darlib.output.run import Job, Tally


def _known(job: Job, mail: pa.Table) -> pa.Table:
    """The stored messages that this mail names or shares a subject with."""
    ancestors = pc.list_flatten(pc.split_pattern(mail["references"], " ")).unique()
    subjects, found = mail["subject"].drop_null().unique(), []
    for bucket in range(job.buckets):
        index = job.stored_bucket("post_index", bucket, messages.POST_INDEX)
        wanted = among(index["post_id"], ancestors) | among(index["thread_id"], ancestors)
        wanted = (wanted | among(index["subject"], subjects)) & filled(index["thread_id"].is_valid(), False)
        found.append(index.select(mail_threads.KNOWN).filter(wanted))
    return pa.concat_tables(found).sort_by([("created_at", "ascending"), ("post_id", "ascending")])


def thread_mail(job: Job, chunks: Sequence[str], _: int) -> Tally:
    pieces = [job.staging.kept("mail", chunk) for chunk in chunks]
    mail = pa.concat_tables(pieces)
    if not job.keeps_named_forums:
        mail = schema.changed(mail, forum=job.forums(mail["forum"]))
    placed, start = (
        mail_threads.place(mail, _known(job, mail) if job.catalog.generation else None, job.settings.forum),
        0,
    )
    for chunk, piece in zip(chunks, pieces, strict=True):
        job.staging.keep("mail_threads", chunk, placed[start : (start := start + len(piece))])
    return Tally()
