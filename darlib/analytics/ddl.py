"""Statements that declare an output's tables to Athena, Trino or Spark SQL."""

import re
from collections.abc import Iterator

import pyarrow as pa

from darlib import schema, storage
from darlib.analytics.connection import BY_FORUM, identifier, literal
from darlib.errors import DarError
from darlib.output.catalog import read_catalog

_HIVE = {
    pa.string(): "string",
    pa.bool_(): "boolean",
    pa.int32(): "int",
    pa.int64(): "bigint",
    pa.float32(): "float",
    pa.float64(): "double",
    schema.TIME: "timestamp",
}
_TRINO = _HIVE | {pa.string(): "varchar", pa.int32(): "integer", pa.float32(): "real"}


def schemas(acts: list[str]) -> dict[str, pa.Schema]:
    return {
        "posts": schema.posts(acts),
        "threads": schema.threads(acts),
        "labels": schema.LABELS,
        "runs": schema.RUNS,
        "set_aside": schema.SET_ASIDE,
    }


def type_name(kind: pa.DataType, trino: bool = False) -> str:
    around = "{}({})" if trino else "{}<{}>"
    if pa.types.is_map(kind):
        return around.format("map", f"{type_name(kind.key_type, trino)}, {type_name(kind.item_type, trino)}")
    if pa.types.is_list(kind):
        return around.format("array", type_name(kind.value_type, trino))
    return (_TRINO if trino else _HIVE)[kind]


def statements(uri: str, dialect: str | None, database: str) -> list[str]:
    """By default for Athena if the output is on S3, else for Spark."""
    uri = storage.absolute(uri)
    acts, dialect = read_catalog(uri).acts, dialect or ("athena" if storage.is_s3(uri) else "spark")
    if not re.fullmatch("[a-z][a-z0-9_]*", database):
        raise DarError(f"--database takes lower-case letters, digits and underscores, not {database!r}")
    if dialect == "athena" and not storage.is_s3(uri):
        raise DarError(f"Athena reads only S3, and {uri} is a path. Copy the output there, and give its s3:// URI")
    root = uri if storage.is_s3(uri) else f"file://{uri}"
    declare = {"athena": _athena, "trino": _trino, "spark": _spark}[dialect]
    declared = (declare(database, table, fields, f"{root}/{table}/") for table, fields in schemas(acts).items())
    return [f"CREATE SCHEMA IF NOT EXISTS {database}", *(statement for table in declared for statement in table)]


def _columns(fields: pa.Schema, with_forum: bool, trino: bool = False) -> str:
    names = [(field.name, field.type) for field in fields] + [("forum", pa.string())] * with_forum
    quote = identifier if trino else lambda name: "`" + name.replace("`", "``") + "`"
    return "(\n" + ",\n".join(f"  {quote(name)} {type_name(kind, trino)}" for name, kind in names) + "\n)"


def _hive_string(text: str) -> str:
    return "'" + re.sub(r"(['\\])", r"\\\1", text) + "'"


def _athena(database: str, table: str, fields: pa.Schema, location: str) -> Iterator[str]:
    partition = "PARTITIONED BY (`forum` string)\n" * (table in BY_FORUM)
    yield (
        f"CREATE EXTERNAL TABLE IF NOT EXISTS {database}.{table} {_columns(fields, False)}\n"
        f"{partition}STORED AS PARQUET\nLOCATION {_hive_string(location)}"
    )
    if partition:
        yield f"MSCK REPAIR TABLE {database}.{table}"


def _spark(database: str, table: str, fields: pa.Schema, location: str) -> Iterator[str]:
    partition = "PARTITIONED BY (`forum`)\n" * (table in BY_FORUM)
    yield (
        f"CREATE TABLE IF NOT EXISTS {database}.{table} {_columns(fields, table in BY_FORUM)}\n"
        f"USING parquet\n{partition}LOCATION {_hive_string(re.sub('^s3:', 's3a:', location))}"
    )
    if partition:
        yield f"MSCK REPAIR TABLE {database}.{table}"


def _trino(database: str, table: str, fields: pa.Schema, location: str) -> Iterator[str]:
    partition = ", partitioned_by = ARRAY['forum']" * (table in BY_FORUM)
    yield (
        f"CREATE TABLE IF NOT EXISTS {database}.{table} {_columns(fields, table in BY_FORUM, trino=True)}\n"
        f"WITH (format = 'PARQUET', external_location = {literal(location)}{partition})"
    )
    if partition:
        yield f"CALL system.sync_partition_metadata('{database}', '{table}', 'FULL')"
