"""A DuckDB connection with an output's tables as views."""

import glob
import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from typing import Any

import duckdb

from darlib import schema, storage
from darlib.analytics import periods, terminal
from darlib.errors import DarError
from darlib.output import layout, migration
from darlib.output.catalog import Catalog, read_catalog

BY_FORUM = ("posts", "threads")
TABLES = (*BY_FORUM, "labels", "runs", "set_aside")
_S3_THREADS = 16


def literal(text: object) -> str:
    """For where SQL takes no parameter, as in a view. Binding one would also make DuckDB import pandas."""
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@dataclass(frozen=True)
class Output:
    uri: str
    catalog: Catalog
    connection: duckdb.DuckDBPyConnection
    root: str
    """The URI as DuckDB globs it."""
    forum: str | None

    def rows(self, sql: str) -> list[dict[str, Any]]:
        result = self.connection.execute(sql)
        names = [column[0] for column in result.description]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def value(self, sql: str) -> Any:
        return self.connection.execute(sql).fetchall()[0][0]

    def with_parts(self, table: str) -> str:
        """A subquery for posts or threads with each row's `part`; a filter on that skips the other files.

        Hive partitioning would take a forum named NULL for none, and a key=value folder above the output for a column.
        """
        folder = layout.forum_folder(self.forum) if self.forum else "forum=*"
        added = migration.added_since(self.catalog.format, table)
        files = literal(f"{self.root}/{table}/{folder}/*.parquet")
        rows = f"read_parquet({files}, filename = true, hive_partitioning = false, union_by_name = {bool(added)})"
        if added:  # an older output, in which some files have the new columns while it is being migrated
            kinds = getattr(schema, table)(self.catalog.acts)
            blanks = ", ".join(f"NULL::{kinds.field(name).type} AS {name}" for name in added)
            rows = f"(FROM {rows} UNION ALL BY NAME SELECT {blanks} WHERE false)"
            values = (
                f"coalesce({name}, {'NULL' if value is None else value}) AS {name}" for name, value in added.items()
            )
            rows = f"(SELECT * REPLACE ({', '.join(values)}) FROM {rows})"
        return rf"""(
            SELECT url_decode(regexp_extract(filename, 'forum=([^/]*)/[^/]*$', 1)) AS forum, * EXCLUDE (filename),
                   regexp_extract(filename, '(\d+)\.parquet$', 1)::INTEGER AS part
            FROM {rows}
        )"""


def connect(uri: str, forum: str | None = None, since: str | None = None) -> Output:
    uri = storage.absolute(uri)
    catalog = read_catalog(uri)
    if forum is not None and forum not in catalog.forums:
        raise DarError(f"{uri} has no forum {forum!r}. It has: {', '.join(map(repr, sorted(catalog.forums)[:20]))}")
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "enable_external_file_cache": False,  # a run replaces files under their old names
            "temp_directory": os.path.join(tempfile.gettempdir(), f"darlib-{uuid.uuid4().hex}"),
        }
    )
    connection.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
    root = glob.escape(uri)
    if storage.is_s3(uri):
        from darlib.analytics.remote import ROOT, Remote

        connection.register_filesystem(Remote(uri))
        connection.execute(f"SET threads = {max(_S3_THREADS, os.cpu_count() or 1)}")  # they mostly wait
        root = ROOT
    output = Output(uri, catalog, connection, root, forum)
    with explained():
        for table in BY_FORUM:
            connection.execute(f"CREATE VIEW {table} AS SELECT * EXCLUDE (part) FROM {output.with_parts(table)}")
        for table in TABLES[len(BY_FORUM) :]:
            files = literal(f"{root}/{table}/*.parquet")
            connection.execute(f"CREATE VIEW {table} AS FROM read_parquet({files}, hive_partitioning = false)")
        connection.execute(f"CREATE MACRO recent(moment) AS {_recent(output, since)}")
    return output


def _recent(output: Output, since: str | None) -> str:
    if since is None:
        return "true"
    start = periods.start(since)
    if isinstance(start, date):
        return f"moment >= TIMESTAMPTZ '{start}'"
    # One post that is dated next year must not empty the period.
    newest = output.value("SELECT epoch_us(max(last_post_at)) FROM threads WHERE last_post_at <= now()")
    if newest is None:
        raise DarError(f"the posts of {output.uri} have no times to count back from. Leave out --since")
    return f"epoch_us(moment) >= {newest - round(start.total_seconds() * 1e6)}"


def open(uri: Any, forum: str | None = None, since: str | None = None) -> duckdb.DuckDBPyConnection:
    """A DuckDB connection with the views posts, threads, labels, runs and set_aside of a path or s3:// URI.

    `forum` narrows posts and threads to one forum. `since` ("30d", "2024-06-01") sets what `recent(time)` is true of.
    """
    return connect(str(uri), forum, since).connection


@contextmanager
def explained() -> Iterator[None]:
    """DuckDB's messages name the cause well, but may quote a post."""
    try:
        yield
    except duckdb.Error as error:
        raise DarError(terminal.harmless(str(error))) from None
