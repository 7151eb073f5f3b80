"""`dar sample` and `dar correct`."""

import argparse
from typing import TYPE_CHECKING, Any

from darlib.cli import options, reading
from darlib.errors import DarError

if TYPE_CHECKING:
    from darlib.analytics.connection import Output


def add_commands(commands: Any) -> None:
    parser = reading.add_command(commands, "sample", _sample, "write the posts most worth labelling as a CSV")
    parser.add_argument("--csv", required=True, metavar="FILE", help="a new file: a path or s3:// URI")
    parser.add_argument("--posts", type=reading.count, default=200, metavar="N", help="how many; by default 200")
    reading.add_since(parser)

    parser = reading.add_command(commands, "correct", _correct, "override the model's acts with your own labels")
    parser.add_argument("file", metavar="FILE", help="CSV, JSON lines or Parquet with post_id, acts and perhaps forum")
    parser.add_argument("--withdraw", action="store_true", help="take back the corrections of the file's posts")
    parser.add_argument(
        "--column", action="append", default=[], metavar="OURS=THEIRS", help="map a column, as in acts=Label"
    )
    parser.add_argument("--dry-run", action="store_const", const=True, help="check the file, and change nothing")
    options.add_settings(parser)


def _sample(output: Output, arguments: argparse.Namespace) -> None:
    from darlib import storage
    from darlib.analytics import sample

    if storage.exists(arguments.csv):
        raise DarError(f"{arguments.csv} exists, and may hold someone's labels. Name a new file, or delete that one")
    posts, threads = sample.write(output, arguments.csv, arguments.posts)
    print(f"Wrote {posts:,} posts to label, in {threads:,} threads, to {arguments.csv}.")
    print("Fill in `acts` where `in_doubt` is set, with every act of the post. The other rows are context.")


def _correct(output: Output, arguments: argparse.Namespace) -> None:
    from darlib import engines, storage
    from darlib.analytics import corrections
    from darlib.config import TagSettings
    from darlib.pipeline import commands

    settings, file = options.settings(TagSettings, arguments, "engine", "dry_run"), storage.absolute(arguments.file)
    changes = corrections.read(output, file, settings.read, arguments.withdraw)
    if not len(changes):
        print(f"Nothing to change: {'no post has a correction' if arguments.withdraw else 'every post has its label'}.")
        return
    if settings.dry_run:
        print(f"Dry run: {len(changes):,} posts would change.")
        return
    with engines.start(settings) as engine:
        run = commands.correct(output.uri, changes, file, settings, engine)
    done = "Withdrew the corrections of" if arguments.withdraw else "Corrected"
    print(f"{done} {len(changes):,} posts, and tagged {run['threads_retagged']:,} threads again.")
