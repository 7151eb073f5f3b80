"""What the user says of a forum that its dump does not: who its bots and staff are, and its address."""

from collections.abc import Iterable

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from darlib import schema
from darlib.columns import filled, grouped
from darlib.config import TagSettings
from darlib.output.catalog import Catalog, Forum, Profile
from darlib.output.run import Run
from darlib.readers import values


def changed(catalog: Catalog, settings: TagSettings, forums: Iterable[str]) -> dict[str, Profile]:
    """The new profile of each forum for which the settings differ from the stored one."""
    lists = {"bots": settings.bots, "staff": settings.staff}
    given: dict[str, object] = {name: sorted(map(str, names)) for name, names in lists.items() if names is not None}
    if settings.base_url is not None:
        given["base_url"] = settings.base_url.rstrip("/")
    stored = {forum: catalog.forums.get(forum, Forum()).profile for forum in forums}
    return {forum: new for forum, old in stored.items() if (new := msgspec.structs.replace(old, **given)) != old}


def _folded(names: pa.Array) -> pa.Array:
    return pc.utf8_lower(values.composed(names))


def applied(run: Run, posts: pa.Table) -> pa.Table:
    """Only the rows to be published get their profile, so that a name can be taken off a list again."""
    if all(run.profile(forum) == Profile() for forum in posts["forum"].unique().to_pylist()):
        return posts
    parts = grouped(posts, filled(posts["part"], 0)).items()
    return pa.concat_tables(_applied(rows, run.profile(run.part_forums[part])) for part, rows in parts)


def _applied(posts: pa.Table, profile: Profile) -> pa.Table:
    for column, names in (("is_bot", profile.bots), ("is_staff", profile.staff)):
        if names and len(posts):
            wanted = _folded(pa.array(names))
            named = (pc.is_in(_folded(posts[name].combine_chunks()), wanted) for name in ("author", "author_name"))
            posts = schema.changed(posts, **{column: pc.or_kleene(posts[column], pc.or_(*named))})
    if profile.base_url:
        is_whole = pc.match_substring_regex(posts["url"], r"^([a-zA-Z][a-zA-Z0-9+.-]*:|//)")
        joined = pc.binary_join_element_wise(profile.base_url, pc.utf8_ltrim(posts["url"], "/"), "/")
        posts = schema.changed(posts, url=pc.if_else(is_whole, posts["url"], joined))
    return posts
