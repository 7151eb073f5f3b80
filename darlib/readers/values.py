"""Columns of whatever type a dump has, as the types of the schema."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from darlib.columns import apply_where
from darlib.schema import ACTS

NUMBER = r"^[+-]?\d+(\.\d*)?([eE][+-]?\d+)?$"
_BLANKS = ("", "NULL", "\\N", "NA", "N/A", "n/a", "#N/A", "NaN", "NaT")
_TRUE, _FALSE = ("true", "t", "yes", "y", "1", "1.0"), ("false", "f", "no", "n", "0", "0.0")


def _spell(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return msgspec.json.encode(value).decode()


def strings(items: Sequence[Any]) -> pa.Array:
    """JSON values as text, since a field can be a number in one record and a string in the next."""
    if items and items[0] is None and items.count(None) == len(items):
        return pa.nulls(len(items), pa.string())
    for kind in (pa.string(), pa.int64(), pa.bool_()):
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(items, kind, from_pandas=False).cast(pa.string())
    return pa.array(map(_spell, items), pa.string(), size=len(items))


class Fields:
    """The columns of some msgspec structs."""

    def __init__(self, records: Sequence[Any]) -> None:
        columns = zip(*map(msgspec.structs.astuple, records), strict=False)
        self.raw: dict[str, Sequence[Any]] = defaultdict(tuple)
        self.raw.update(zip(records[0].__struct_fields__ if records else (), columns, strict=False))

    def __call__(self, name: str) -> pa.Array:
        return strings(self.raw[name])


def plain(values: pa.Array) -> pa.Array:
    """Without dictionary encoding, extension types or NaN."""
    if pa.types.is_dictionary(values.type):
        return plain(plain(values.dictionary).take(values.indices))
    if isinstance(values.type, pa.BaseExtensionType):
        return pa.array([None if value is None else str(value) for value in values.to_pylist()], pa.string())
    if pa.types.is_floating(values.type):
        return pc.if_else(pc.is_finite(values), values, None)
    return values.cast(pa.string()) if pa.types.is_string_view(values.type) else values


def _is_whole(numbers: pa.Array) -> pa.Array:
    return pc.and_(pc.equal(pc.floor(numbers), numbers), pc.less(pc.abs(numbers), 2.0**63))


def text(values: pa.Array) -> pa.Array:
    values = plain(values)
    if pa.types.is_floating(values.type):  # pandas holds whole numbers with gaps as floats
        digits = pc.if_else(_is_whole(values), values, None).cast(pa.int64()).cast(pa.string())
        return pc.coalesce(digits, values.cast(pa.string()))
    if pa.types.is_nested(values.type):
        return strings(values.to_pylist())
    return values.cast(pa.string())


def _without(values: pa.Array, *nothing: str) -> pa.Array:
    absent = one_of(values, *nothing)
    return pc.if_else(absent, None, values) if absent.true_count else values


def name(values: pa.Array) -> pa.Array:
    """An id or a label as typed, but for spaces around it; null if empty."""
    return _without(pc.utf8_trim_whitespace(text(values)), "")


def optional(values: pa.Array) -> pa.Array:
    """A name, where the ways in which databases and spreadsheets write "no value" are null too."""
    return _without(pc.utf8_trim_whitespace(text(values)), *_BLANKS)


def person(values: pa.Array) -> pa.Array:
    return _without(name(values), "", "[deleted]")


def composed(names: pa.Array) -> pa.Array:
    """An accented letter can be written as one character or as two, and both must be one author."""
    return apply_where(names, pc.invert(pc.string_is_ascii(names)), _compose)


def _compose(names: pa.Array) -> pa.Array:
    return pa.array([unicodedata.normalize("NFC", name) for name in names.to_pylist()], pa.string())


def prefixed(prefix: str | pa.Array, values: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(prefix, values, "")


def one_of(values: pa.Array, *choices: str) -> pa.Array:
    return pc.is_in(values, pa.array(choices))


def lost(given: pa.Array, parsed: pa.Array) -> pa.Array:
    """Where there was a value and it could not be read."""
    if given.null_count == parsed.null_count:
        return pa.repeat(False, len(given))
    return pc.and_(optional(given).is_valid(), parsed.is_null())


def flags(values: pa.Array) -> pa.Array:
    if pa.types.is_boolean(values.type):
        return values
    words = pc.ascii_lower(name(values))
    return pc.if_else(one_of(words, *_TRUE, *_FALSE), one_of(words, *_TRUE), None)


def integers(values: pa.Array) -> pa.Array:
    if pa.types.is_signed_integer(values.type):
        return values.cast(pa.int64())
    words = name(values)
    with suppress(pa.ArrowInvalid):
        words[:9].cast(pa.int64())  # a cast that fails on every row is slow
        return words.cast(pa.int64())
    numbers = pc.if_else(pc.match_substring_regex(words, NUMBER), words, None).cast(pa.float64())
    return pc.if_else(_is_whole(numbers), numbers, None).cast(pa.int64())


def counts(values: pa.Array) -> pa.Array:
    """A count has no fraction, so a comma, point or space before three digits can only part its thousands."""
    if pa.types.is_integer(values.type):
        return integers(values)
    words = pc.utf8_normalize(name(values), "NFKC")
    is_grouped = pc.match_substring_regex(words, r"^\d{1,3}([,. '’]\d{3})+$")
    return integers(pc.if_else(is_grouped, pc.replace_substring_regex(words, r"\D", ""), words))


def acts(values: pa.Array) -> pa.Array:
    """From lists, or from text such as `a|b`, `a, b` or `["a", "b"]`."""
    values = plain(values)
    if pa.types.is_list(values.type) or pa.types.is_large_list(values.type):
        return values.cast(ACTS)
    words = pc.ascii_trim_whitespace(pc.replace_substring_regex(optional(values), r"""[\s,;|\[\]{}"']+""", " "))
    return pc.if_else(pc.equal(words, ""), pa.scalar([], ACTS), pc.split_pattern(words, " "))


def labels(items: Sequence[Any]) -> pa.Array:
    """The acts of JSON records: lists where all are, else text."""
    if str in set(map(type, items)):  # Arrow would take a string for a list of letters
        return strings(items)
    try:
        return pa.array(items, ACTS)
    except pa.ArrowException:
        return strings(items)
