"""Options that several commands share."""

import argparse
from typing import TYPE_CHECKING, Any

from darlib.errors import DarError

if TYPE_CHECKING:
    from darlib.config import Settings


def add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--engine", choices=["local", "cluster"], help="local (default), or Spark and Ray")
    parser.add_argument("--config", metavar="FILE", help="a YAML file of settings")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="override one setting")


def add_reading(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--forum", metavar="NAME", help="the forum's name, where the data gives none")
    parser.add_argument(
        "--column", action="append", default=[], metavar="OURS=THEIRS", help="map a generic column, as in body=Text"
    )


def settings[S: Settings](kind: type[S], arguments: argparse.Namespace, *names: str) -> S:
    """From --config, then --set, then the options `names`, which are called as their settings are."""
    from darlib import config

    flags: dict[str, Any] = {name: getattr(arguments, name) for name in names}
    for pair in getattr(arguments, "column", []):
        ours, equals, theirs = pair.partition("=")
        if not equals:
            raise DarError(f"--column takes OURS=THEIRS, as in body=Text, not {pair!r}")
        flags[f"read.columns.{ours}"] = theirs
    return config.load(kind, arguments.config, arguments.set, flags)
