"""Typed settings: a YAML file, overridden by KEY=VALUE. An unknown key is an error."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

import msgspec
import yaml

from darlib import storage
from darlib.errors import DarError

Positive = Annotated[int, msgspec.Meta(gt=0)]
Natural = Annotated[int, msgspec.Meta(ge=0)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    pass


class ReadSettings(Settings, frozen=True):
    columns: dict[str, str] = {}
    """Generic input: our column name to the file's."""
    markup: Literal["plain", "html", "markdown", "email"] = "plain"
    """Generic input: the markup of rows that do not say."""
    split_bytes: Positive = 24 << 20
    """About how much input one task reads."""
    encoding: str = "utf-8"
    """Of text files. One with UTF-16's byte order mark is read as that."""
    csv_escape: Literal["quote", "backslash"] | None = None
    """What a CSV puts before a quote within a field; by default another quote, and a backslash there is an error."""
    date_order: Literal["dmy", "mdy"] | None = None
    """How to read 03/04/2021; by default as the other dates at the start of the file show."""
    max_record_bytes: Positive = 64 << 20
    """Longest line, XML row, message or body."""
    max_document_bytes: Positive = 512 << 20
    """Largest JSON file that is not one record a line, and so is parsed whole."""
    max_expansion: Positive = 500
    """How many times its size a compressed file or an archive may unpack to, once past 64 MiB."""


class ClusterSettings(Settings, frozen=True):
    spark_master: str | None = None
    """By default DAR_SPARK_MASTER, or what spark-submit was given, or a Spark of the run's own on this machine."""
    ray_address: str | None = None
    """The head's HOST:PORT. By default RAY_ADDRESS, or a Ray of the run's own, which "local" asks for."""
    spark: dict[str, str | int | float | bool] = {}
    """Spark properties, such as spark.executor.memory."""
    actors_per_gpu: Natural = 2
    """Tagging actors that share a GPU; 0 tags on CPUs."""
    connect_seconds: Positive = 30
    """How long a cluster may take to accept the run."""


class BrakeSettings(Settings, frozen=True):
    deletions: Share = 0.02
    """Most posts of a forum that absence may delete within 30 days, or other posts overwrite in one run."""
    set_aside: Share = 0.01
    """Most rows of a run that may be set aside."""
    duplicate_forum: Share = 0.5
    """Most posts of a new forum that may also stand in a stored one."""


class JobSettings(Settings, frozen=True):
    """What tagging and training share."""

    engine: Literal["local", "cluster"] = "local"
    """cluster runs the same stages on Spark and Ray."""
    forum: str | None = None
    """The forum's name, where the data gives none."""
    workers: Positive | None = None
    """Worker processes, each of which uses one core; by default one a core."""
    scratch: str | None = None
    """A local folder for the rows between stages. By default the output's, or for one on S3 the temporary folder."""
    part_bytes: Positive = 16 << 20
    """About how much text one output file holds."""
    bucket_posts: Positive = 150_000
    """Most posts, on average, in one bucket of the indexes and the history store."""
    read: ReadSettings = ReadSettings()
    brake: BrakeSettings = BrakeSettings()
    cluster: ClusterSettings = ClusterSettings()

    def unplaced(self) -> Self:
        """Without where the job runs, which does not change its result."""
        return msgspec.structs.replace(self, workers=None, scratch=None, engine="local", cluster=ClusterSettings())


class TagSettings(JobSettings, frozen=True):
    model: str | None = None
    """By default the output's own model, or for a new output the packaged one."""
    history: bool | None = None
    """By default as the output was made, or for a new output on."""
    mode: Literal["upsert", "full"] = "upsert"
    """full also deletes stored posts that the input lacks."""
    rebuild: bool = False
    """Tag all stored posts again."""
    dry_run: bool = False
    """Say what would change, and change nothing."""
    accept_stale: bool = False
    """Take the input as the truth even where it looks like a replay of an old dump."""
    accept_lost_erasures: bool = False
    """Go on though the list of erased authors is lost. Erase each of them again afterwards."""
    bots: list[str | int] | None = None
    """Ids or names of authors that are programs, besides those that the source marks. The output remembers them."""
    staff: list[str | int] | None = None
    """The same for the forum's staff."""
    base_url: Annotated[str, msgspec.Meta(pattern=r"^(https?://[^\s/]+\S*)?$")] | None = None
    """The forum's address, such as https://example.org, for thread URLs that lack it. The output remembers it."""


def load[S: Settings](
    kind: type[S], file: str | None = None, pairs: Sequence[str] = (), flags: Mapping[str, Any] | None = None
) -> S:
    """Settings from `file`, then `pairs` such as "read.markup=html", then the `flags` that are not None."""
    try:
        tree = yaml.safe_load(storage.read(file)) or {} if file else {}
        if not isinstance(tree, dict):
            raise DarError(f"{file}: expected a YAML mapping of settings")
        for pair in pairs:
            key, equals, value = pair.partition("=")
            if not equals:
                raise DarError(f"expected KEY=VALUE, got {pair!r}")
            _assign(tree, key, yaml.safe_load(value))
        for key, flag in (flags or {}).items():
            if flag is not None:
                _assign(tree, key, flag)
        return msgspec.convert(tree, kind, strict=False)
    except (yaml.YAMLError, msgspec.ValidationError) as error:
        raise DarError(f"bad settings: {error}. docs/settings.md lists them") from error


def _assign(tree: dict[str, Any], key: str, value: Any) -> None:
    *sections, name = key.split(".")
    for section in sections:
        if not isinstance(tree.get(section), dict):
            tree[section] = {}
        tree = tree[section]
    tree[name] = value
