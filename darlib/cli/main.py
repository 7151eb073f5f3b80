"""Parses the command line, runs the command, and turns an error into one message and an exit status."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence

from darlib.cli import label, query, status, tag, train
from darlib.errors import DarError


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="dar", description="Tag forum archives with dialogue acts and next acts.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (tag, status, query, label, train):
        module.add_commands(commands)
    arguments = parser.parse_args(argv)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("darlib").setLevel(logging.INFO)
    try:
        return arguments.run(arguments) or 0
    except BrokenPipeError:  # the reader, such as head, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (DarError, OSError) as error:
        print(f"dar: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("dar: interrupted. The same command goes on where this one stopped", file=sys.stderr)
        return 130
