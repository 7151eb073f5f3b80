"""Where things lie under an output, and the catalog that says what it holds."""

from urllib.parse import quote

import msgspec

from darlib import storage
from darlib.errors import DarError
from darlib.schema import OUTPUT_FORMAT

CATALOG = "_state/catalog.json"
ERASED = "_state/erased.arrow"
INPUT = "_state/input"
LOCK = "_state/lock"
MODEL = "_state/model"
STAGING = "_state/staging"
COMMIT = "_state/commit.json"
"""Exists while a run is being published."""
PLAN = "plan.json"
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


class Part(msgspec.Struct):
    """The threads that share one file of each table."""

    forum: str
    posts: int = 0
    weight: int = 0


class Profile(msgspec.Struct):
    """The settings of these names, as they were last given for a forum."""

    bots: list[str] = []
    staff: list[str] = []
    base_url: str = ""


class Forum(msgspec.Struct):
    newest: int | None = None
    """The latest time in any input so far, in microseconds."""
    inputs: list[int] = []
    """Fingerprints of past inputs, oldest first."""
    sample: list[int] = []
    """The lowest hashes of its posts, by which a copy of it under another name is known."""
    deletions: list[tuple[float, int]] = []
    """When recent runs deleted posts for being absent, and how many."""
    profile: Profile = msgspec.field(default_factory=Profile)


class Catalog(msgspec.Struct):
    format: int = OUTPUT_FORMAT
    generation: int = 0
    """How many runs have been published."""
    model_id: str = ""
    acts: list[str] = []
    history: bool = True
    buckets: int = 1
    """A power of two."""
    secret: str = ""
    """The key of the hashes that erased authors are remembered by."""
    erased: int = 0
    """How many such hashes there are, so that their loss is noticed."""
    forums: dict[str, Forum] = {}
    parts: dict[int, Part] = {}

    def posts(self, forum: str | None = None) -> int:
        return sum(part.posts for part in self.parts.values() if forum in (None, part.forum))


def find_catalog(uri: str) -> Catalog | None:
    try:
        content = msgspec.json.decode(storage.read(f"{uri}/{CATALOG}"))
        if content["format"] not in range(1, OUTPUT_FORMAT + 1):
            raise DarError(f"{uri}: output format {content['format']} is unknown to this darlib. Upgrade darlib")
        return msgspec.convert(content, Catalog, str_keys=True)
    except FileNotFoundError, NotADirectoryError:
        return None
    except (msgspec.DecodeError, KeyError, TypeError) as error:
        raise DarError(f"{uri}/{CATALOG} is damaged: {error}. Restore it, or tag into a new output") from error


def read_catalog(uri: str) -> Catalog:
    catalog = find_catalog(uri)
    if not catalog:
        raise DarError(f"{uri} is not an output of `dar tag`: it has no {CATALOG}")
    return catalog
