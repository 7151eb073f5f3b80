"""What readers yield, and its regrouping into pieces of an even size."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib import schema
from darlib.config import ReadSettings
from darlib.errors import DarError

ROW_BYTES = 64  # what a row weighs besides its body, so that rows without one also fill a split
BLOCK_BYTES = 4 << 20  # parsed at a time: enough to hide the cost of Arrow calls

Checks = Mapping[str, Any]
"""A reason, to a mask of the rows that it holds for."""

_NO_NAMES = pa.Table.from_batches([], schema.NAMES)


class Parsed(NamedTuple):
    posts: pa.Table
    rejects: pa.Table
    names: pa.Table = _NO_NAMES


class Batch(NamedTuple):
    """Parsed records that are not yet Arrow, so that those of many small files can be converted at once."""

    convert: Callable[[list[Any], pa.Table], Parsed]
    """Takes records and their origin. Only batches with an equal function are joined."""
    records: list[Any]
    source: str
    positions: Sequence[int] | np.ndarray
    size: int


def origin(source: str, positions: Sequence[int] | np.ndarray) -> pa.Table:
    return pa.table({"source": pa.repeat(source, len(positions)), "source_position": pa.array(positions, pa.int64())})


def _rejects(where: pa.Table, reason: Any, left_out: Any) -> pa.Table:
    return schema.conform({**schema.columns_of(where), "reason": reason, "left_out": left_out}, schema.REJECTS)


_NO_POSTS, _NO_REJECTS = pa.Table.from_batches([], schema.RAW), pa.Table.from_batches([], schema.REJECTS)


def rejected(where: pa.Table, reason: str, left_out: bool = False) -> Parsed:
    return Parsed(_NO_POSTS, _rejects(where, pa.repeat(reason, len(where)), pa.repeat(left_out, len(where))))


def named(names: pa.Table) -> Parsed:
    return Parsed(_NO_POSTS, _NO_REJECTS, names)


def withdraw(columns: Mapping[str, Any], reasons: Checks) -> dict[str, Any]:
    """Turns the rows that a reason holds for into deletions, so that what an earlier dump published of them goes."""
    why = pa.nulls(len(columns["post_id"]), pa.string())
    for reason, mask in reversed(list(reasons.items())):
        why = pc.if_else(pc.fill_null(mask, False), reason, why)
    if why.null_count == len(why):
        return dict(columns)
    gone = why.is_valid()
    blanks = {name: pc.if_else(gone, None, columns[name]) for name in ("body", "title", "url") if name in columns}
    return {**columns, **blanks, "withdrawn": why, "deleted": pc.or_(columns["deleted"], gone)}


def build(columns: Mapping[str, Any], where: pa.Table, unusable: Checks, left_out: Checks | None = None) -> Parsed:
    """Parts the rows into posts and rejects. The first reason that holds is the row's, `left_out` first."""
    posts = schema.conform({**schema.columns_of(where), **columns}, schema.RAW)
    left_out = left_out or {}
    checks = {**left_out, **unusable, "missing_post_id": posts["post_id"].is_null()}
    failed = {reason: np.asarray(pc.fill_null(mask, False)) for reason, mask in checks.items() if pc.any(mask).as_py()}
    if not failed:
        return Parsed(posts, _NO_REJECTS)
    masks = np.array(list(failed.values()))
    bad = masks.any(axis=0)
    reasons = np.array(list(failed))[masks.argmax(axis=0)[bad]]
    return Parsed(posts.filter(~bad), _rejects(where.filter(bad), reasons, np.isin(reasons, list(left_out))))


def too_long(source: str, position: int, settings: ReadSettings) -> DarError:
    return DarError(
        f"{source}: the record at {position} is longer than {settings.max_record_bytes:,} bytes. "
        "Remove it, or raise read.max_record_bytes"
    )


def body_sizes(posts: pa.Table, settings: ReadSettings) -> np.ndarray:
    sizes = np.asarray(pc.binary_length(posts["body"]).fill_null(0), np.int64)
    if sizes.max(initial=0) > settings.max_record_bytes:
        row = int(sizes.argmax())
        raise too_long(posts["source"][row].as_py(), posts["source_position"][row].as_py(), settings)
    return sizes


def _convert(batches: list[Batch]) -> Parsed:
    owners = np.repeat(np.arange(len(batches)), [len(batch.records) for batch in batches])
    where = {
        "source": pa.array([batch.source for batch in batches]).take(owners),
        "source_position": np.concatenate([batch.positions for batch in batches]).astype(np.int64),
    }
    return batches[0].convert(list(chain.from_iterable(batch.records for batch in batches)), pa.table(where))


def _converted(pieces: Iterable[Parsed | Batch]) -> Iterator[Parsed]:
    waiting: list[Batch] = []
    size = 0
    for piece in pieces:
        if isinstance(piece, Parsed) and not len(piece.posts):
            yield piece
            continue
        if waiting and (isinstance(piece, Parsed) or piece.convert != waiting[0].convert or size >= BLOCK_BYTES):
            yield _convert(waiting)
            waiting, size = [], 0
        if isinstance(piece, Parsed):
            yield piece
        elif piece.records:
            waiting.append(piece)
            size += piece.size
    if waiting:
        yield _convert(waiting)


def regroup(pieces: Iterable[Parsed | Batch], settings: ReadSettings) -> Iterator[Parsed]:
    """Gives pieces with `split_bytes` of text. The last may be a quarter over, which saves a tiny one after it."""
    posts, rejects, sizes, held = [_NO_POSTS], [_NO_REJECTS], [np.zeros(0, np.int64)], 0
    for parsed in _converted(pieces):
        if len(parsed.names):
            yield parsed
            continue
        posts.append(parsed.posts)
        rejects.append(parsed.rejects)
        sizes.append(body_sizes(parsed.posts, settings) + ROW_BYTES)
        held += int(sizes[-1].sum()) + ROW_BYTES * len(parsed.rejects)
        while held > settings.split_bytes * 1.25:
            table, weights = pa.concat_tables(posts), np.concatenate(sizes)
            cut = max(int(np.searchsorted(weights.cumsum(), settings.split_bytes, "right")), 1)
            yield Parsed(table[:cut], pa.concat_tables(rejects))
            posts, rejects, sizes, held = [table[cut:]], [_NO_REJECTS], [weights[cut:]], int(weights[cut:].sum())
    if held:
        yield Parsed(pa.concat_tables(posts), pa.concat_tables(rejects))
