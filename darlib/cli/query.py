"""`dar query`, `dar show`, `dar report` and `dar ddl`."""

import argparse
import re
import shutil
from typing import TYPE_CHECKING, Any

from darlib.cli import reading
from darlib.errors import DarError

if TYPE_CHECKING:
    from darlib.analytics.connection import Output


def add_commands(commands: Any) -> None:
    parser = reading.add_command(commands, "query", _query, "run SQL, or a named query, on an output's tables")
    parser.add_argument("sql", nargs="?", metavar="SQL", help="on posts, threads, labels, runs and set_aside")
    parser.add_argument("--named", nargs="?", const="", metavar="NAME", help="a ready query; alone, it lists them")
    reading.add_since(parser)
    parser.add_argument("--format", choices=["table", "csv", "json", "parquet"], help="by default from --output")
    parser.add_argument("--output", metavar="FILE", help="a path or s3:// URI, in place of standard output")
    parser.add_argument("--limit", type=reading.count, metavar="N", help="at most this many rows")

    parser = reading.add_command(commands, "show", _show, "print a thread with its acts and next acts")
    parser.add_argument("thread_id", metavar="THREAD_ID")
    parser.add_argument("--why", action="store_true", help="add the phrases and history posts that weighed most")

    parser = reading.add_command(commands, "report", _report, "write a report as one HTML file")
    parser.add_argument("--html", required=True, metavar="FILE", help="a path or s3:// URI")
    reading.add_since(parser)

    parser = commands.add_parser("ddl", help="print CREATE TABLE statements for Athena, Trino or Spark SQL")
    parser.add_argument("out", metavar="URI")
    parser.add_argument("--dialect", choices=["athena", "trino", "spark"], help="by default athena on S3, else spark")
    parser.add_argument("--database", default="darlib", metavar="NAME", help="by default darlib")
    parser.set_defaults(run=_ddl)


def _query(output: Output, arguments: argparse.Namespace) -> None:
    from darlib.analytics import named, results, terminal

    if (arguments.sql is None) == (arguments.named is None):
        raise DarError("give either SQL or --named NAME; --named alone lists the names")
    if arguments.named == "":
        rows = [(name, query.summary) for name, query in named.queries().items()]
        print(*terminal.table(["name", "what it finds"], rows), sep="\n")
        return
    kind = arguments.format or results.format_of(arguments.output)
    sql = named.sql(output, arguments.named) if arguments.named else arguments.sql
    if arguments.since and not re.search(r"\brecent\s*\(", sql, re.IGNORECASE):
        raise DarError("--since would change nothing. Say which time it applies to, as in WHERE recent(created_at)")
    results.run(output, sql, kind, arguments.output, arguments.limit)


def _show(output: Output, arguments: argparse.Namespace) -> None:
    from darlib.analytics import show

    width = min(shutil.get_terminal_size((100, 0)).columns, 120)
    print(*show.lines(output, arguments.thread_id, arguments.why, width), sep="\n")


def _report(output: Output, arguments: argparse.Namespace) -> None:
    from darlib.analytics import report, results

    with results.destination(output, arguments.html) as file:
        file.write(report.page(output, arguments.since).encode())
    print(f"Wrote {arguments.html}")


def _ddl(arguments: argparse.Namespace) -> None:
    from darlib.analytics import ddl

    print(*ddl.statements(arguments.out, arguments.dialect, arguments.database), sep=";\n\n", end=";\n")
