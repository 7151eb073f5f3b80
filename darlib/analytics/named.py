"""The named queries: a file each under queries/, which starts with what it answers and what it needs of the model."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from darlib.errors import DarError

if TYPE_CHECKING:
    from darlib.analytics.connection import Output


class Query(NamedTuple):
    summary: str
    needs: set[str]
    """Acts, and "status"."""
    sql: str


def queries() -> dict[str, Query]:
    found = {}
    for file in sorted(Path(__file__).with_name("queries").glob("*.sql")):
        summary, needs, sql = file.read_text("utf-8").split("\n", 2)
        found[file.stem] = Query(summary.removeprefix("-- "), set(needs.removeprefix("-- Needs: ").split(", ")), sql)
    return found


def abilities(output: Output) -> set[str]:
    """What a query may need. A model gives every thread a status, or none."""
    lacks_status = output.rows("SELECT 1 FROM (SELECT status FROM threads LIMIT 1) WHERE status IS NULL")
    return set(output.catalog.acts) | (set() if lacks_status else {"status"})


def sql(output: Output, name: str) -> str:
    known = queries()
    if not (query := known.get(name.replace("-", "_"))):
        raise DarError(f"there is no named query {name!r}. There are: {', '.join(known)}")
    if lacking := query.needs - abilities(output):
        raise DarError(
            f"{name} needs {' and '.join(sorted(lacking))}, which the model of {output.uri} does not give. "
            "Tag into a new output with a model that has the forum acts"
        )
    return query.sql
