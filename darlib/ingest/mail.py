"""The stage that puts a run's mail into threads. One task does it for all files, from their headers alone."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from darlib.columns import among, filled
from darlib.exchange import Output
from darlib.ingest import mail_threads
from darlib.ingest.exchanges import MAIL_THREADS
from darlib.ingest.keys import with_forum
from darlib.output.index import POST_INDEX
from darlib.output.run import Run


def _known(run: Run, mail: pa.Table) -> pa.Table:
    """The stored messages that this mail names or shares a subject with."""
    ancestors = pc.list_flatten(pc.split_pattern(mail["references"], " ")).unique()
    subjects, found = mail["subject"].drop_null().unique(), []
    for bucket in range(run.buckets):
        index = run.stored_bucket("post_index", bucket, POST_INDEX)
        wanted = among(index["post_id"], ancestors) | among(index["thread_id"], ancestors)
        wanted = (wanted | among(index["subject"], subjects)) & filled(index["thread_id"].is_valid(), False)
        found.append(index.select(mail_threads.KNOWN).filter(wanted))
    return pa.concat_tables(found).sort_by([("created_at", "ascending"), ("post_id", "ascending")])


def thread_mail(run: Run, _: int, mail: pa.Table) -> Iterator[Output]:
    """Finds each message's thread."""
    mail = (mail if run.keeps_named_forums else with_forum(run, mail)).sort_by("split")
    placed = mail_threads.place(mail, _known(run, mail) if run.catalog.generation else None, run.settings.forum)
    yield MAIL_THREADS.rows(placed, split=mail["split"])
