"""The generic columns as JSON objects."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import chain
from operator import attrgetter
from typing import Any

import msgspec
import pyarrow as pa

from darlib.errors import DarError
from darlib.sources import generic, jsonfile, values
from darlib.sources.chunks import Batch, Chunk
from darlib.sources.generic import Layout
from darlib.sources.source import Source, UnrelatedError


def matches(source: Source) -> bool:
    """Goes before the forums' own formats, whose keys a generic file may have as extra columns."""
    return jsonfile.has(source, *(source.settings.columns.values() or ("thread_id", "post_id", "body")))


def _convert(layout: Layout, attributes: list[str], records: list[Any], where: pa.Table) -> Chunk:
    given = {}
    for name, attribute in zip(generic.COLUMNS, attributes, strict=True):
        items = list(map(attrgetter(attribute), records))
        given[name] = values.labels(items) if name == "acts" else values.strings(items)
    return layout.convert(given, where)


@cache
def _plan(layout: Layout) -> tuple[type, jsonfile.Convert]:
    """A key that the file's first records lack may still come later, under its own name."""
    keys = [dict(layout.columns).get(name, name) for name in generic.COLUMNS]
    attributes = {key: f"key{index}" for index, key in enumerate(keys)}
    fields = [(attribute, Any, msgspec.field(default=None, name=key)) for key, attribute in attributes.items()]
    return msgspec.defstruct("Post", fields, gc=False), partial(_convert, layout, [attributes[key] for key in keys])


def read(source: Source) -> Iterator[Chunk | Batch]:
    first = jsonfile.sample(source)
    names = list(dict.fromkeys(chain.from_iterable(first)))
    if not first:  # every line is broken, and is set aside as such
        names = [source.settings.columns.get(name, name) for name in generic.COLUMNS]
    try:
        layout = Layout.of(
            source.name, names, lambda key: values.strings([row.get(key) for row in first]), source.settings
        )
    except UnrelatedError as error:
        if matches(source):
            raise DarError(f"{error}. Posts are one object a line, or one array of them") from None
        raise
    source.reading.found = generic.shown(names if first else [])
    return jsonfile.read(source, *_plan(layout))
