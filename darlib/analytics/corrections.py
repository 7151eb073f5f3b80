"""An analyst's file of labels, checked against an output."""

from collections.abc import Iterator
from typing import Any

import msgspec
import pyarrow as pa

from darlib import readers, schema, storage
from darlib.analytics.connection import Output
from darlib.config import ReadSettings
from darlib.errors import DarError
from darlib.text.spreadsheet import GUARD

_CORRECTIONS = pa.schema({"forum": pa.string(), "post_id": pa.string(), "correction": schema.ACTS})


def _rows(file: str, settings: ReadSettings, withdraw: bool) -> Iterator[dict[str, Any]]:
    """Through the generic readers, with the post's id standing in for the body and thread that they require."""
    if not any(storage.walk(file)):
        raise DarError(f"{file}: no such file")
    stand_ins = dict.fromkeys(("body", "thread_id"), settings.columns.get("post_id", "post_id"))
    columns = ({} if withdraw else {"acts": "acts"}) | settings.columns | stand_ins
    settings = msgspec.structs.replace(settings, columns=columns)
    for split in readers.plan([file], settings):
        for parsed in readers.read(split, settings):
            for reject in parsed.rejects.to_pylist():
                if not reject["left_out"]:
                    reason = reject["reason"].replace("thread_id", "post_id").replace("body", "post_id")
                    raise _refusal(reject, f"cannot use the row: {reason}. Mend or delete it")
            rows = parsed.posts if withdraw else parsed.posts.filter(parsed.posts["acts"].is_valid())
            yield from rows.select(["forum", "post_id", "acts", "source", "source_position"]).to_pylist()


def _refusal(row: dict[str, Any], cause: str) -> DarError:
    return DarError(f"{row['source']}, position {row['source_position']}: {cause}. Nothing was changed")


def _readings(cell: str) -> list[str]:
    """`dar sample` guards some ids with an apostrophe, which one spreadsheet keeps and another drops."""
    return [cell.removeprefix(GUARD), cell]


def _forum(output: Output, row: dict[str, Any]) -> str:
    forums = [output.forum] if output.forum else list(output.catalog.forums)
    if row["forum"] is None:
        if len(forums) > 1:
            raise _refusal(row, f"{output.uri} has several forums. Add a forum column, or give --forum")
        return forums[0]
    for name in _readings(row["forum"]):
        if name in forums:
            return name
    raise _refusal(row, f"the forum {row['forum']!r} is not among {', '.join(map(repr, sorted(forums)[:20]))}")


def _acts(output: Output, row: dict[str, Any]) -> list[str]:
    known = output.catalog.acts
    loose = {act.lower().replace("-", "_"): act for act in known}
    given = set()
    for word in filter(None, row["acts"]):
        if not (act := loose.get(word.lower().replace("-", "_"))):
            raise _refusal(row, f"{word!r} is not an act. The acts are {', '.join(known)}")
        given.add(act)
    return [act for act in known if act in given]


def read(output: Output, file: str, settings: ReadSettings, withdraw: bool = False) -> pa.Table:
    """What `pipeline.commands.correct` takes. It leaves out posts that already have these acts as known labels."""
    rows = list(_rows(file, settings, withdraw))
    if not rows:
        raise DarError(f"{file} labels no post. Fill in its acts column; a row with that empty is passed over")
    output.connection.register(
        "named", pa.table({"post_id": [id_ for row in rows for id_ in _readings(row["post_id"])]})
    )
    found = output.rows("SELECT forum, post_id, acts, acts_source FROM posts SEMI JOIN named USING (post_id)")
    stored = {(post["forum"], post["post_id"]): post for post in found}
    given: dict[tuple[str, str], list[str] | None] = {}
    for row in rows:
        forum, acts = _forum(output, row), None if withdraw else _acts(output, row)
        keys = [key for id_ in _readings(row["post_id"]) if (key := (forum, id_)) in stored]
        if not keys:
            raise _refusal(row, f"the forum {forum!r} has no post {row['post_id']!r}. Mend the id, or delete the row")
        if given.setdefault(keys[0], acts) != acts:
            raise _refusal(row, f"an earlier row gives the post {row['post_id']!r} other acts. Keep one of them")
    changes = [
        {"forum": key[0], "post_id": key[1], "correction": acts}
        for key, acts in given.items()
        if _changes(stored[key], acts)
    ]
    return pa.Table.from_pylist(changes, _CORRECTIONS)


def _changes(post: dict[str, Any], acts: list[str] | None) -> bool:
    if acts is None:
        return post["acts_source"] == "correction"
    return post["acts_source"] == "model" or post["acts"] != acts
