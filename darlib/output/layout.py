"""Where things lie under an output."""

from urllib.parse import quote

from darlib.errors import DarError

CATALOG = "_state/catalog.json"
ERASED = "_state/erased.arrow"
INPUT = "_state/input"
LOCK = "_state/lock"
MODEL = "_state/model"
STAGING = "_state/staging"
COMMIT = "_state/commit.json"
"""Exists while a run is being published."""
MANIFEST = "plan.json"
"""In a staging folder, it says which run the folder belongs to."""
PART_TABLES = ("posts", "threads")
_LONGEST_FOLDER = 240


def staging(dry_run: bool) -> str:
    """A dry run has a folder of its own, so that it spares the work of a killed run."""
    return "_state/dry_run" if dry_run else STAGING


def run_file(run_id: str) -> str:
    return f"runs/{run_id}.parquet"


def forum_folder(forum: str) -> str:
    """Percent-encoded, as Hive partitions are, so that any name is one harmless folder."""
    folder = f"forum={quote(forum, safe='')}"
    if not forum.strip() or len(folder) > _LONGEST_FOLDER:
        raise DarError(f"the forum name {forum[:60]!r} is blank or too long for a folder. Give another with --forum")
    return folder


def part_file(table: str, forum: str, part: int) -> str:
    return f"{table}/{forum_folder(forum)}/part-{part:06d}.parquet"


def input_file(forum: str, part: int) -> str:
    """The part's posts as schema.STORED, in storage.blocks by thread key."""
    return f"{INPUT}/{forum_folder(forum)}/part-{part:06d}.blocks"


def bucket_file(store: str, bucket: int) -> str:
    """`store` is post_index, thread_index or history."""
    return f"_state/{store}/{bucket:05d}.arrow"
