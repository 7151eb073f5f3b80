"""The stages that parse the input."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from darlib import readers
from darlib.columns import filled
from darlib.errors import DarError
from darlib.exchange import Count, Output, OutputFile, count_values
from darlib.ingest import mail_threads
from darlib.ingest.exchanges import EXAMPLES, MAIL, NAMES, RAW, SPLITS, UNPACKED
from darlib.output.run import Run
from darlib.storage import tables


def read(run: Run, split: int, *, splits: Sequence[readers.Split]) -> Iterator[Output]:
    """Parses a split of the input. Of a large compressed file it parses the start, and only unpacks the rest."""
    # A file that cannot be divided gives many splits' worth of rows. Their numbers keep the input's order.
    numbers = itertools.count(split << 40, 1 << 16)
    return _numbered(run, readers.read_or_unpack(splits[split], run.settings.read), numbers)


def parse(run: Run, split: int, unpacked: pa.Table) -> Iterator[Output]:
    """Parses a piece of a file that `read` unpacked."""
    piece = readers.Unpacked(**unpacked.drop_columns("split").to_pylist()[0])
    return _numbered(run, readers.read_unpacked(piece, run.settings.read), itertools.count(split))


def _numbered(run: Run, found: Iterable[readers.Parsed | readers.Unpacked], numbers: Iterator[int]) -> Iterator[Output]:
    for piece, split in zip(found, numbers, strict=False):
        if isinstance(piece, readers.Unpacked):
            yield UNPACKED.rows(split=[split], **{name: [value] for name, value in piece._asdict().items()})
            continue
        posts, rejects, names = piece
        yield NAMES.rows(names, split=pa.repeat(split, len(names)))
        yield Count("rows", {"in": len(posts) + len(rejects)})
        left_out = filled(rejects["left_out"], False)
        yield count_values("left_out", rejects["reason"].filter(left_out))
        yield from set_aside(run, f"read-{split}", rejects.filter(~left_out))
        if not len(posts):
            continue
        yield count_values("given_acts", pc.list_flatten(posts["acts"]).drop_null())
        if (is_mail := mail_threads.is_mail(posts)).any():  # a message may yet get its forum from another
            messages = mail_threads.messages(posts.drop_columns("body").filter(is_mail))
            yield MAIL.rows(messages, split=pa.repeat(split, len(messages)))
        elif run.settings.forum is None:
            require_forums(posts)
        yield RAW.rows(posts, split=pa.repeat(split, len(posts)))
        yield SPLITS.rows(split=[split], rows=[len(posts)], forums=[posts["forum"].unique().to_pylist()])


def require_forums(posts: pa.Table) -> None:
    for row in posts.filter(posts["forum"].is_null())[:1].to_pylist():
        raise DarError(f"{row['source']} does not name its forum. Name it with --forum, the same in every run")


def set_aside(run: Run, name: str, rejects: pa.Table) -> Iterator[Output]:
    if len(rejects):
        rows = EXAMPLES.rows(rejects, run_id=pa.repeat(run.id, len(rejects))).table
        yield OutputFile(f"set_aside/{run.id}-{name}.parquet", tables.to_parquet(rows))
        yield count_values("set_aside", rows["reason"])
        yield EXAMPLES.rows(rows.take(pc.index_in(rows["reason"].unique(), rows["reason"])))
