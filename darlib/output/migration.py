"""What each output format added to the published tables, and how older files are brought up to date.

The first run that changes an older output rewrites every file of these tables, and publishes them as it does any
others, so the migration survives a kill as a run does. State files are widened as they are read.
"""

from typing import Any

import pyarrow as pa

from darlib import schema

_ADDED: dict[int, dict[str, dict[str, Any]]] = {
    2: {
        "posts": {"is_bot": False, "is_staff": False},
        "threads": {"is_closed": False} | dict.fromkeys(["views", "has_open_follow_up", "p_needs_reply", "p_solved"]),
    },
}
"""By format and table, each new column with its value in older rows."""


def added_since(output_format: int, table: str) -> dict[str, Any]:
    later = (tables for number, tables in _ADDED.items() if number > output_format)
    return {name: value for tables in later for name, value in tables.get(table, {}).items()}


def upgraded(rows: pa.Table, output_format: int, table: str, target: pa.Schema) -> pa.Table:
    added = {
        name: pa.repeat(pa.scalar(value, target.field(name).type), len(rows))
        for name, value in added_since(output_format, table).items()
    }
    return schema.conform(added | schema.columns_of(rows), target)
