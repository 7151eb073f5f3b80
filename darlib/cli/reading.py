"""What the commands that query an output share."""

import argparse
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from darlib.analytics.connection import Output


def add_command(
    commands: Any, name: str, command: Callable[[Output, argparse.Namespace], int | None], summary: str
) -> argparse.ArgumentParser:
    """`command` is given the output, open and narrowed by --forum and --since."""

    def run(arguments: argparse.Namespace) -> int | None:
        from darlib.analytics import connection

        output = connection.connect(arguments.out, arguments.forum, arguments.since)
        with connection.explained(), output.connection:
            return command(output, arguments)

    parser = commands.add_parser(name, help=summary)
    parser.add_argument("out", metavar="URI", help="an output of `dar tag`: a path or s3://")
    parser.add_argument("--forum", metavar="NAME", help="only this forum")
    parser.set_defaults(run=run, since=None)
    return parser


def add_since(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--since", metavar="WHEN", help="a date, or 30d, 8w, 6m or 1y back from the newest post")


def count(text: str) -> int:
    if not 0 < int(text) < 1 << 31:
        raise ValueError(text)
    return int(text)
