"""The catalog, which says what an output holds."""

from collections import Counter
from collections.abc import Container
from typing import NamedTuple

import msgspec

from darlib import storage
from darlib.errors import DarError
from darlib.output.layout import CATALOG
from darlib.schema import OUTPUT_FORMAT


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


class Dump(NamedTuple):
    """What a run's input as a whole says of one forum. Times are microseconds, or 0 where there are none."""

    fingerprint: int
    """The same for the same rows, in any order and any files."""
    newest: int
    """The newest time of a post or an edit."""
    high_water: int
    """The newest time in this or any earlier input."""
    is_replay: bool
    """The very same rows came before, and others since."""
    newest_post: int
    sample: list[int]
    """The lowest hashes of its posts."""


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

    def posts(self) -> Counter[str]:
        """By forum."""
        counts: Counter[str] = Counter()
        for part in self.parts.values():
            counts[part.forum] += part.posts
        return counts

    def parts_of(self, forums: Container[str]) -> list[int]:
        return [number for number, part in self.parts.items() if part.forum in forums]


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
