"""`dar tag` and `dar erase`."""

import argparse
from typing import Any

from darlib.cli import options
from darlib.errors import DarError

PHASES = ["ingest", "first_pass", "history", "second_pass"]
_HINTS = {"stale": " (older than what is stored; --set accept_stale=true takes them all the same)"}


def add_commands(commands: Any) -> None:
    parser = commands.add_parser("tag", help="tag dumps into Parquet, or bring an output up to date")
    parser.add_argument("inputs", nargs="*", metavar="INPUT", help="a file, folder or archive: a path or s3://")
    parser.add_argument("--out", required=True, metavar="URI")
    options.add_reading(parser)
    parser.add_argument("--base-url", metavar="URL", help="the forum's address, to make thread URLs whole")
    parser.add_argument("--model", metavar="URI", help='a folder from `dar train`, or "default" for the packaged model')
    parser.add_argument("--mode", choices=["upsert", "full"], help="full also deletes posts that the input lacks")
    parser.add_argument(
        "--no-history", dest="history", action="store_const", const=False, help="ignore authors' other posts"
    )
    parser.add_argument("--rebuild", action="store_const", const=True, help="tag all stored posts again")
    parser.add_argument("--dry-run", action="store_const", const=True, help="say what would change, and change nothing")
    parser.add_argument("--phase", choices=PHASES, help="run one of a cluster run's four jobs")
    options.add_settings(parser)
    parser.set_defaults(run=_tag)

    parser = commands.add_parser("erase", help="remove an author from an output, for good")
    parser.add_argument("out", metavar="URI")
    parser.add_argument("--forum", required=True, metavar="NAME")
    parser.add_argument(
        "--author", required=True, metavar="ID", help="as in the author column; or the name, for posts without an id"
    )
    parser.add_argument("--dry-run", action="store_const", const=True, help="count the posts, and change nothing")
    options.add_settings(parser)
    parser.set_defaults(run=_erase)


def _tag(arguments: argparse.Namespace) -> None:
    from darlib import engines
    from darlib.config import TagSettings

    settings = options.settings(
        TagSettings, arguments, "engine", "forum", "model", "mode", "history", "rebuild", "dry_run", "base_url"
    )
    with engines.start(settings, arguments.phase) as engine:
        from darlib.pipeline import commands
        from darlib.pipeline.runner import OtherJobError

        try:
            run = commands.tag(arguments.inputs, arguments.out, settings, engine, arguments.phase)
        except OtherJobError as stop:
            if PHASES.index(stop.job) < PHASES.index(arguments.phase):
                raise DarError(f"the {stop.job} phase has not run yet with these inputs and settings") from None
            print(f"Phase {arguments.phase} is done. Next: {stop.job}")
            return
    print(f"Dry run: {arguments.out} is unchanged." if settings.dry_run else f"Published to {arguments.out}")
    print(summary(run))


def _erase(arguments: argparse.Namespace) -> None:
    from darlib import engines
    from darlib.config import TagSettings

    settings = options.settings(TagSettings, arguments, "engine", "dry_run")
    with engines.start(settings) as engine:
        from darlib.pipeline import commands

        run = commands.erase(arguments.out, arguments.forum, arguments.author, settings, engine)
    if settings.dry_run:
        print(f"Dry run: {arguments.out} is unchanged. Erasing would remove {run['posts_deleted']:,} posts.")
        return
    print(f"Erased {run['posts_deleted']:,} posts, and tagged {run['threads_retagged']:,} threads again.")
    if not run["posts_deleted"]:
        print("No stored post has this author id, nor this name without an id. Check it against the author column.")
        print("Only posts under this very id or name will be kept out of later runs.")
        return
    print("Later dumps will not bring the author back.")
    print("Out of reach: quotations and mentions in others' posts, your raw dumps, backups, and S3 object versions.")


def summary(run: dict[str, Any]) -> str:
    seconds = (run["finished_at"] - run["started_at"]).total_seconds()
    lines = [
        "rows: {rows_in:,} in = {rows_tagged:,} tagged + {rows_left_out:,} left out + {rows_set_aside:,} set aside",
        *(
            f"  {name.replace('_', ' ')}: {count:,} {reason}{_HINTS.get(reason, '')}"
            for name in ("left_out", "set_aside")
            for reason, count in sorted(run[name].items())
        ),
        "posts: {posts_new:,} new, {posts_changed:,} changed, {posts_deleted:,} deleted",
        "through the model: {posts_retagged:,} posts in {threads_retagged:,} threads",
        "{seconds:.1f} s, model {model_id}, run {run_id}",
    ]
    return "\n".join(f"  {line}" for line in lines).format(**run, seconds=seconds)
