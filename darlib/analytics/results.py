"""A query's result as a table for people, or as CSV, JSON or Parquet."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import BinaryIO

import duckdb

from darlib import storage
from darlib.analytics import terminal
from darlib.analytics.connection import TABLES, Output, identifier, literal
from darlib.errors import DarError
from darlib.text import spreadsheet

TERMINAL_ROWS = 40
_OPTIONS = {"csv": "FORMAT csv", "json": "FORMAT json, ARRAY true", "parquet": "FORMAT parquet, COMPRESSION zstd"}
_FRACTIONS = {"float", "double"}
_NUMBERS = {"decimal", *_FRACTIONS} | {
    sign + kind for sign in ("", "u") for kind in ("tinyint", "smallint", "integer", "bigint", "hugeint")
}


def format_of(file: str | None) -> str:
    kind = os.path.splitext(file)[1][1:].lower() if file else "table"
    if file and kind not in _OPTIONS:
        raise DarError(f"{file}: name the file .csv, .json or .parquet, or give --format")
    return kind


@contextmanager
def destination(output: Output, file: str | None) -> Iterator[BinaryIO]:
    """Standard output, or a file that appears whole. It is never among the output's tables."""
    if file is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    inside = storage.absolute(file).removeprefix(f"{output.uri}/").partition("/")[0]
    if inside in ("_state", *TABLES):
        raise DarError(f"{file} lies in the output's own {inside} folder, which it would spoil. Write it elsewhere")
    if os.path.exists(file) and not os.path.isfile(file):
        raise DarError(f"{file} is a folder or a device. Name a file")
    with storage.create(file) as stream:
        yield stream


def run(output: Output, sql: str, kind: str, file: str | None, limit: int | None) -> None:
    """On another thread, since DuckDB does not notice Ctrl-C while the calling thread works on a task."""
    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(_write, output, sql, kind, file, limit)
        try:
            work.result()
        except KeyboardInterrupt:
            while wait([work], 0.05).not_done:  # an interrupt between two statements is lost
                output.connection.interrupt()
            raise


def _write(output: Output, sql: str, kind: str, file: str | None, limit: int | None) -> None:
    on_terminal = file is None and sys.stdout.isatty()
    if kind == "parquet" and on_terminal:
        raise DarError("Parquet is not for a terminal. Add --output FILE")
    if (result := output.connection.sql(sql)) is None:
        return
    result = result if limit is None else result.limit(limit)
    with destination(output, file) as stream:
        if kind == "table":
            most = TERMINAL_ROWS if on_terminal and limit is None else None
            stream.write(_table(result, most, shutil.get_terminal_size().columns if on_terminal else None).encode())
            return
        with exported(output, _without_formulas(result) if kind == "csv" else result, kind) as content:
            if on_terminal:
                stream.writelines(terminal.harmless(line.decode()).encode() for line in content)
            else:
                shutil.copyfileobj(content, stream)


@contextmanager
def exported(output: Output, result: duckdb.DuckDBPyRelation, kind: str) -> Iterator[BinaryIO]:
    """By way of a scratch file, so that a result need not fit in memory and a failed query writes nothing."""
    result.create_view("_result")
    with tempfile.TemporaryDirectory() as scratch:
        output.connection.execute(f"COPY _result TO {literal(f'{scratch}/result')} ({_OPTIONS[kind]})")
        with open(f"{scratch}/result", "rb") as content:
            yield content


def _without_formulas(result: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    cells = []
    for number, (name, kind) in enumerate(zip(result.columns, result.types, strict=True), 1):
        cell = f"#{number}" if kind.id in _NUMBERS else spreadsheet.text(f"#{number}::VARCHAR")
        heading = spreadsheet.GUARD * name.lstrip().startswith(tuple("-=+@")) + name  # PIVOT names columns from data
        cells.append(f"{cell} AS {identifier(heading)}")
    return result.project(", ".join(cells))


def _table(result: duckdb.DuckDBPyRelation, most: int | None, width: int | None) -> str:
    cells, numbers = [], set()
    for number, kind in enumerate(result.types):
        cell = f"#{number + 1}"
        if kind.id in _NUMBERS:
            numbers.add(number)
        if kind.id in _FRACTIONS:
            cell = f"if(abs({cell}) < 0.001, printf('%.2g', {cell}), round({cell}::DOUBLE, 3)::VARCHAR)"
        elif kind.id == "timestamp with time zone":
            cell = f"strftime({cell}, '%Y-%m-%d %H:%M')"
        cells.append(f"coalesce({cell}::VARCHAR, '')")
    shown = result.project(", ".join(cells))
    rows = (shown if most is None else shown.limit(most + 1)).fetchall()
    lines = terminal.table(result.columns, rows[:most], numbers, width)
    if most is not None and len(rows) > most:
        lines.append(f"These are the first {most} rows. For more, give --limit N, or --output FILE.")
    return "\n".join(lines) + "\n"
