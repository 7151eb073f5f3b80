"""Tagging in memory, for notebooks and services."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from darlib import readers, schema
from darlib.columns import filled
from darlib.config import ReadSettings
from darlib.errors import DarError
from darlib.inference.passes import predict
from darlib.inference.rows import post_rows
from darlib.ingest import mail_threads
from darlib.models.model import Model
from darlib.models.settings import locate
from darlib.threads import Threads, latest_copies, normalise


def to_threads(pieces: Sequence[readers.Parsed]) -> Threads:
    """There is no table to set rows aside in, so a row that cannot be used is an error."""
    for parsed in pieces:
        for reject in parsed.rejects.filter(~filled(parsed.rejects["left_out"], False))[:1].to_pylist():
            raise DarError("{source}, position {source_position}: cannot use the row: {reason}".format(**reject))
    raw = pa.concat_tables([schema.RAW.empty_table(), *(parsed.posts for parsed in pieces)])
    if (is_mail := mail_threads.is_mail(raw)).any():
        raw = mail_threads.with_threads(raw, mail_threads.place(mail_threads.messages(raw.filter(is_mail))))
    raw = raw.append_column("sequence", pa.array(np.arange(len(raw))))
    kept = (latest_copies(raw) == np.arange(len(raw))) & ~filled(raw["deleted"], False)
    raw = raw if kept.all() else raw.filter(kept)
    for row in raw.filter(raw["thread_id"].is_null())[:1].to_pylist():
        raise DarError("{source}, position {source_position}: the row has no thread_id".format(**row))
    return Threads.ordered(normalise(raw))


class Tagger:
    """A loaded model. `Tagger.load().tag(posts)` gives the rows that `dar tag` would write for the same posts."""

    def __init__(self, model: Model) -> None:
        self.model = model

    @classmethod
    def load(cls, uri: Any = None, device: str | None = None) -> Tagger:
        """The model at a path or s3:// URI, or the packaged one; on `device`, or a GPU if there is one."""
        return cls(Model.load(locate(uri and str(uri))).tuned(device))

    @property
    def acts(self) -> list[str]:
        return self.model.info.acts

    def tag(self, posts: Any, history: bool = True, columns: dict[str, str] | None = None) -> pa.Table:
        """Tags an Arrow table or a DataFrame with the generic columns; `columns` maps them to other names.

        Returns `forum` and the columns of the posts table, in the input's order. History comes from `posts` alone.
        """
        try:
            table = pa.table(posts)
        except (TypeError, ValueError) as error:
            raise DarError(f"posts must be an Arrow table or a DataFrame with one type a column: {error}") from error
        threads = to_threads([readers.from_table(table, ReadSettings(columns=columns or {}))])
        if not len(threads):
            return schema.posts(self.acts).insert(0, schema.RAW.field("forum")).empty_table()
        predicted = predict(self.model, threads, history, states=False)
        rows = post_rows(threads, predicted, self.model.info, self.model.id, None)
        rows = rows.add_column(0, schema.RAW.field("forum"), threads.posts["forum"])
        return rows.take(np.argsort(filled(threads.posts["sequence"], 0)))
