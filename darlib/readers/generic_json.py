"""The generic columns as JSON objects."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import chain
from typing import Any

import msgspec
import pyarrow as pa

from darlib.columns import whole
from darlib.errors import DarError
from darlib.readers import generic, jsonfile, values
from darlib.readers.generic import Layout
from darlib.readers.parsing import Batch, Parsed
from darlib.readers.source import Source, UnrelatedError
from darlib.schema import ACTS, columns_of


def matches(source: Source) -> bool:
    return jsonfile.has(source, *(source.settings.columns.values() or ("thread_id", "post_id", "body")))


def _keys(layout: Layout) -> dict[str, str]:
    """A key that the file's first records lack may still come later, under its own name."""
    return {name: name for name in generic.COLUMNS} | dict(layout.columns)


@cache
def _by_record(layout: Layout) -> tuple[type, jsonfile.Convert]:
    keys = _keys(layout)
    attributes = {key: name for name, key in keys.items()}

    def convert(records: list[Any], where: pa.Table) -> Parsed:
        raw = values.Fields(records).raw
        given = {
            name: (values.labels if name == "acts" else values.strings)(raw[attributes[key]])
            for name, key in keys.items()
        }
        return layout.convert(given, where)

    fields = [(attribute, Any, msgspec.field(default=None, name=key)) for key, attribute in attributes.items()]
    return msgspec.defstruct("Post", fields, gc=False), convert


def _by_column(
    layout: Layout, first: list[dict[str, Any]], names: list[str], block: bytes, where: pa.Table
) -> Parsed | None:
    """Twice as fast, for as long as every key keeps the type that it has in the first records."""
    from pyarrow import json

    keys = _keys(layout)
    usual = dict.fromkeys(keys.values(), pa.string()) | {keys["acts"]: ACTS, keys["deleted"]: pa.bool_()}
    kinds = {str: pa.string(), int: pa.int64(), bool: pa.bool_()}
    examples = {key: next((row[key] for row in first if row.get(key) is not None), None) for _, key in layout.columns}
    types = usual | {key: kinds.get(type(example), usual[key]) for key, example in examples.items()}
    attempts = [json.ParseOptions(explicit_schema=pa.schema(types), unexpected_field_behavior="ignore")]
    if types.keys() >= set(names):  # filling the absent columns with nulls takes a fifth of the time
        present = pa.schema({name: types[name] for name in names})
        attempts.insert(0, json.ParseOptions(explicit_schema=present, unexpected_field_behavior="error"))
    for options in attempts:
        try:
            table = json.read_json(pa.BufferReader(block), json.ReadOptions(False, len(block)), options)
            table.validate(full=True)
        except pa.ArrowInvalid:
            continue
        found, absent = columns_of(table), pa.nulls(len(table))
        given = {name: whole(found.get(key, absent)) for name, key in keys.items()}
        return layout.convert(given, where) if len(table) == len(where) else None
    return None


def read(source: Source) -> Iterator[Parsed | Batch]:
    first = jsonfile.sample(source)
    names = list(dict.fromkeys(chain.from_iterable(first)))
    if not first:  # every line is broken, and is set aside as such
        names = [source.settings.columns.get(name, name) for name in generic.COLUMNS]
    try:
        layout = Layout.of(
            source.name, names, lambda key: values.strings([row.get(key) for row in first]), source.settings
        )
    except UnrelatedError:
        is_nested = len(first) == 1 and any(isinstance(value, dict | list) for value in first[0].values())
        error = generic.lacking(source.name, names, source.settings, is_nested)
        if matches(source):
            raise DarError(f"{error}. Posts are one object a line, or one array of them") from None
        raise error from None
    source.reading.found = generic.shown(names) if first else source.reading.found
    return jsonfile.read(source, *_by_record(layout), partial(_by_column, layout, first, names))
