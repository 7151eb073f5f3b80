"""The generic columns, whether they come from JSON, CSV, Parquet or a table in memory."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib import schema
from darlib.columns import whole
from darlib.config import ReadSettings
from darlib.errors import DarError
from darlib.readers import parsing, times, values
from darlib.readers.parsing import Parsed
from darlib.readers.source import FORMATS, UnrelatedError

COLUMNS = (
    *("thread_id", "post_id", "body", "forum", "parent_id", "author", "author_name", "created_at", "updated_at"),
    *("title", "category", "url", "is_accepted", "markup", "acts", "deleted", "position"),
    *("is_bot", "is_staff", "is_closed", "views"),
)
TIMES = ("created_at", "updated_at")
_IDS = ("post_id", "thread_id", "parent_id", "author")
SAMPLE_ROWS = 5000
_POST_LIKE = re.compile("(body|text|content|message|comment|utterance)(html)?$")


@lru_cache(4096)
def folded(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def locate(names: Sequence[str], settings: ReadSettings) -> dict[str, str]:
    """Our column names to the file's, which may differ in case, spaces and underscores."""
    if unknown := sorted(settings.columns.keys() - set(COLUMNS)):
        raise DarError(f"--column: there is no column {unknown[0]!r}. The columns are {', '.join(COLUMNS)}")
    loose = {folded(name): name for name in reversed(names)}
    wanted = {ours: settings.columns.get(ours, ours) for ours in COLUMNS}
    return {
        ours: name if name in names else loose[folded(name)] for ours, name in wanted.items() if folded(name) in loose
    }


def shown(names: Sequence[str]) -> str:
    return "Columns found: " + (", ".join(repr(name[:40]) for name in names[:40]) or "none")


def _missing(found: Mapping[str, str], settings: ReadSettings, only_deletions: bool = False) -> list[str]:
    needed = ["post_id"] if only_deletions else ["post_id", "body", *(() if "parent_id" in found else ["thread_id"])]
    return [ours for ours in dict.fromkeys([*needed, *settings.columns]) if ours not in found]


def lacking(source: str, names: Sequence[str], settings: ReadSettings, is_nested: bool = False) -> DarError:
    found = locate(names, settings)
    missing = _missing(found, settings)
    wanted = " or ".join(dict.fromkeys(repr(settings.columns.get(ours, ours)) for ours in missing))
    post_like = "body" in found or missing == ["body"] or any(_POST_LIKE.search(folded(name)) for name in names)
    problem = f"{source}: no column {wanted}. {shown(names)}"
    advice = f"with --column {missing[0]}=NAME"
    if post_like:
        return DarError(f"{problem}. Name yours {advice}, or leave the file out")
    advice = "" if is_nested else f"If its rows are posts, name the columns {advice}. "
    return UnrelatedError(f"{problem}. {advice}{FORMATS}")


class Layout(NamedTuple):
    """How to read one file's rows. It is decided from the file's start, and so is the same in every split."""

    columns: tuple[tuple[str, str], ...]
    markup: str
    date_order: str | None
    serials: bool = False
    """Whether a time may be a spreadsheet's count of days."""

    @classmethod
    def of(cls, source: str, names: Sequence[str], sample: Callable[[str], pa.Array], settings: ReadSettings) -> Layout:
        """`sample` gives the first values of one of the file's columns."""
        found = locate(names, settings)
        deleted = values.flags(sample(found["deleted"])) if "deleted" in found else pa.array([False])
        if _missing(found, settings, only_deletions=deleted.true_count == len(deleted)):
            raise lacking(source, names, settings)
        for ours, theirs in found.items():
            if names.count(theirs) > 1:
                raise DarError(f"{source}: two columns are named {theirs!r}. Rename the one that is not the {ours}")
        dates = (values.plain(sample(found[ours])) for ours in TIMES if ours in found)
        words = (
            column.filter(pc.match_substring_regex(column, r"^\s*\d\d?\D")) for column in dates if _is_text(column)
        )
        order = settings.date_order or times.date_order(value for column in words for value in column.to_pylist())
        return cls(tuple(found.items()), settings.markup, order)

    def table(self, table: pa.Table | pa.RecordBatch, where: pa.Table) -> Parsed:
        return self.convert({ours: whole(table[theirs]) for ours, theirs in self.columns}, where)

    def convert(self, given: Mapping[str, pa.Array], where: pa.Table) -> Parsed:
        """`given` has our names."""
        if not len(where):
            return parsing.build({}, where, {})
        names, rows = dict(self.columns), len(where)
        columns = {name: pa.nulls(rows, pa.string()) for name in ("thread_id", "post_id", "parent_id", "markup")}
        columns["deleted"] = pa.nulls(rows, pa.bool_())
        checks = {}
        for name, column in given.items():
            if column.null_count == rows:
                continue
            label = f"{where['source'][0]}: the column {names.get(name, name)!r}"
            try:
                if name in TIMES:
                    columns[name] = times.parse(column, label, self.date_order, self.serials)
                else:
                    columns[name] = _READ[name](column)
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
                raise DarError(f"{label} is {column.type}, which cannot be read as {name}. Convert it") from error
            if name in _CHECKED:
                checks[f"bad_{name}"] = values.lost(column, columns[name])
            if name in _IDS:
                _refuse_rounded(column, label, self.serials)
        _mend_float_ids(columns)
        if "author" in columns:
            typed, columns["author"] = columns["author"], values.composed(columns["author"])
            columns["former_author"] = pc.if_else(pc.equal(typed, columns["author"]), None, typed)
        rootless = pc.and_(columns["thread_id"].is_null(), columns["parent_id"].is_null())
        kept = pc.invert(columns["deleted"].fill_null(False))
        if "parent_id" in names and names.get("thread_id", names["parent_id"]) == names["parent_id"]:
            # The file links posts by parents alone, so a post without one opens a thread.
            columns["thread_id"] = pc.if_else(pc.and_(rootless, kept), columns["post_id"], columns["thread_id"])
        else:
            checks["missing_thread_id"] = pc.and_(rootless, kept)
        if "body" not in given:
            checks["missing_body"] = kept
        columns["markup"] = columns["markup"].fill_null(self.markup)
        columns["rank"] = columns.pop("position", pa.nulls(rows, pa.int64()))
        return parsing.build(columns, where, checks)


def _is_text(column: pa.Array) -> bool:
    return column.type in (pa.string(), pa.large_string())


def _refuse_rounded(ids: pa.Array, label: str, is_csv: bool) -> None:
    """Rounded ids would make one post or author of several."""
    if pa.types.is_floating(ids.type):
        rounded, cause = pc.greater(pc.abs(values.plain(ids)), 2.0**53), "they were stored as floating-point numbers"
    elif is_csv and pc.match_substring(ids, "+").true_count:
        rounded, cause = pc.match_substring_regex(ids, r"^\s*\d([.,]\d+)?[eE]\+\d\d\s*$"), "a spreadsheet rounded them"
    else:
        return
    if rounded.true_count:
        raise DarError(
            f"{label} holds ids such as {ids.filter(rounded)[0]}: {cause}, and their last digits are lost. "
            "Export the file again with that column as text"
        )


def _mend_float_ids(columns: dict[str, pa.Array]) -> None:
    """pandas writes the id 7 as 7.0 in a column with gaps. Where the post's own id has a point, ids are like that."""
    for name in columns.keys() & {"thread_id", "parent_id", "author"}:
        if pc.ends_with(ids := columns[name], ".0").true_count:
            bare = pc.replace_substring_regex(ids, r"^(-?\d+)\.0$", r"\1")
            columns[name] = pc.if_else(pc.match_substring(columns["post_id"], "."), ids, bare)


def _markup(column: pa.Array) -> pa.Array:
    spellings = {**{name: name for name in schema.MARKUPS}, "text": "plain", "bbcode": "plain", "md": "markdown"}
    chosen = pc.index_in(pc.ascii_lower(values.name(column)), pa.array(list(spellings)))
    return pa.array(list(spellings.values())).take(chosen)


_READ: dict[str, Callable[[pa.Array], pa.Array]] = {
    **dict.fromkeys(("forum", "thread_id", "post_id", "title", "category"), values.name),
    **dict.fromkeys(("parent_id", "url"), values.optional),
    **dict.fromkeys(("author", "author_name"), lambda column: values.person(values.optional(column))),
    **dict.fromkeys(("is_accepted", "deleted", "is_bot", "is_staff", "is_closed"), values.flags),
    "body": values.text,
    "markup": _markup,
    "acts": values.acts,
    "position": values.integers,
    "views": values.counts,
}
_CHECKED = (*TIMES, "is_accepted", "deleted", "markup", "position")


def from_table(table: pa.Table, settings: ReadSettings, source: str = "table") -> Parsed:
    layout = Layout.of(source, table.column_names, lambda name: whole(table[name]), settings)
    parsed = layout.table(table, parsing.origin(source, np.arange(len(table))))
    parsing.body_sizes(parsed.posts, settings)
    return parsed
