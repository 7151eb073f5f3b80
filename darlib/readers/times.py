"""Times, however they are written, as UTC. Each value is read on its own, so where a file is cut changes nothing."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib.errors import DarError
from darlib.readers import values
from darlib.schema import TIME

_YEAR_LAST = re.compile(r"\s*(\d\d?)([/.-])(\d\d?)\2\d\d")
_COMPACT = r"^(19|20)\d\d[01]\d[0-3]\d(\d{6})?$"
_ZONE_HOURS = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "CET": 1, "CEST": 2}
_SERIAL_1970, _SERIAL_2100 = 25569, 73051  # spreadsheets count days
_YEAR_9999 = 2.5e17


def date_order(sample: Iterable[Any]) -> str | None:
    """dmy or mdy, if the sample's dates allow one only."""
    dates = [found for value in sample if isinstance(value, str) and (found := _YEAR_LAST.match(value))]
    orders = {order for date in dates for order, day in (("dmy", date[1]), ("mdy", date[3])) if int(day) > 12}
    return orders.pop() if len(orders) == 1 else None


def _from_epoch(numbers: pa.Array, serials: bool) -> pa.Array:
    """The unit follows from the size: 1e11 is the year 5138 in seconds, and 1973 in milliseconds."""
    counts = numbers.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    size = np.abs(counts)
    micros = counts * np.select([size < 1e11, size < 1e14, size < 1e17], [1e6, 1e3, 1], 1e-3)
    if serials:
        days = (counts >= _SERIAL_1970) & (counts < _SERIAL_2100)
        micros = np.where(days, np.round((counts - _SERIAL_1970) * 86400e3) * 1e3, micros)
    known = (micros > -_YEAR_9999 / 5) & (micros < _YEAR_9999)
    return pa.array(np.where(known, micros, 0).round().astype(np.int64), TIME, mask=~known)


def _zone(name: str | None, offset: int | None) -> int:
    return offset if offset is not None else _ZONE_HOURS[name] * 3600 if name else 0


def from_words(value: str, column: str, order: str | None) -> datetime | None:
    with suppress(ValueError, OverflowError):
        time = datetime.fromisoformat(value)
        return time.astimezone(UTC) if time.tzinfo else time
    from dateutil import parser

    day_first = False
    if date := _YEAR_LAST.match(value):
        first, second = int(date[1]), int(date[3])
        order = order or ("dmy" if date[2] == "." else None)
        if not order and first != second and max(first, second) <= 12:
            raise DarError(
                f"{column} holds {value[:40]!r}, which can be day first or month first. "
                "Set read.date_order=dmy or read.date_order=mdy"
            )
        day_first = order == "dmy"
        if order and (second if day_first else first) > 12:
            return None
    with suppress(ValueError, ArithmeticError, KeyError):
        # dateutil reads GMT+1 as POSIX does, as an hour behind; no forum means that.
        value = re.sub(r"(GMT|UTC)(?=[+-])|\(.*\)$", " ", value[:100])
        time = parser.parse(value, default=datetime.min, dayfirst=day_first, tzinfos=_zone)
        return time.astimezone(UTC) if time.year > 1 else None
    return None


def parse(given: pa.Array, column: str, order: str | None = None, serials: bool = False) -> pa.Array:
    """Null where a value is no time. `column` names the place in errors; a time without a zone is UTC."""
    given = values.plain(given)
    if given.null_count == len(given):
        return pa.nulls(len(given), TIME)
    if pa.types.is_timestamp(given.type) or pa.types.is_date(given.type):
        return given.cast(TIME, safe=False)
    if pa.types.is_integer(given.type) or pa.types.is_floating(given.type):
        return _from_epoch(given, serials)
    words = values.optional(given)
    for kind in (TIME, pa.timestamp("us")):
        with suppress(pa.ArrowInvalid):
            words.drop_null()[:1].cast(kind)  # a cast that fails on every row is slow
            return words.cast(kind).cast(TIME)
    numeric = pc.and_not(pc.match_substring_regex(words, values.NUMBER), pc.match_substring_regex(words, _COMPACT))
    others = pc.if_else(numeric, None, words).dictionary_encode()
    spelled = pa.array([from_words(value, column, order) for value in others.dictionary.to_pylist()], TIME)
    return pc.coalesce(_from_epoch(pc.if_else(numeric, words, None), serials), spelled.take(others.indices))
