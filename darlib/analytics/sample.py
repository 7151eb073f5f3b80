"""The posts most worth labelling, as a CSV in the generic format."""

import codecs
import shutil
from itertools import chain, zip_longest

import pyarrow as pa

from darlib.analytics import results
from darlib.analytics.connection import Output, identifier, literal
from darlib.errors import DarError
from darlib.text import spreadsheet

_KEYS = ("forum", "thread_id", "post_id", "parent_id", "author")
_AROUND = 3
_CELL_ENDS = 4000
"""Characters kept of each end of a long body, since Excel splits a cell of more than 32,767."""


def _choose(output: Output, count: int) -> list[tuple[str, str, int, str]]:
    """Each act in turn takes the unlabelled post nearest its threshold, so a rare act gets as many as a common one."""
    labels = output.rows(f"FROM labels WHERE model_id = {literal(output.catalog.model_id)} ORDER BY support, act")
    gaps = {label["act"]: f"abs({identifier('p_' + label['act'])} - {label['threshold']})" for label in labels}
    unlabelled = "FROM posts WHERE acts_source = 'model' AND len(acts) > 0 AND recent(created_at)"
    # Two scans, however many acts there are: how near is near enough, and then which posts are.
    widest = output.value(f"SELECT [{', '.join(f'min({gap}, {count})[-1]' for gap in gaps.values())}] {unlabelled}")
    if widest[0] is None:
        return []
    near = " OR ".join(f"{gap} <= {limit + 1e-6}" for gap, limit in zip(gaps.values(), widest, strict=True))
    scores = ", ".join(identifier(f"p_{act}") for act in gaps)
    output.connection.execute(
        f"CREATE TEMP TABLE near AS SELECT forum, thread_id, position, {scores} {unlabelled} AND ({near})"
    )
    doubts = [
        output.connection.execute(
            f"SELECT forum, thread_id, position, {literal(act)} FROM near ORDER BY {gap}, 1, 2, 3 LIMIT {count}"
        ).fetchall()
        for act, gap in gaps.items()
    ]
    chosen: dict[tuple, tuple] = {}
    for post in filter(None, chain.from_iterable(zip_longest(*doubts))):
        chosen.setdefault(post[:3], post)
    return list(chosen.values())[:count]


def write(output: Output, file: str, count: int) -> tuple[int, int]:
    """Returns how many posts there are to label, and in how many threads."""
    if not (chosen := _choose(output, count)):
        raise DarError(f"{output.uri} has no post that lacks a label, in this forum and period")
    names = ["forum", "thread_id", "place", "doubt"]
    output.connection.register("chosen", pa.table(list(map(list, zip(*chosen, strict=True))), names))
    key, text = spreadsheet.key, spreadsheet.text
    # The opener tells who asked. Without the last post, training would take a cut for a post that got no reply.
    rows = output.connection.sql(f"""
        WITH whole AS MATERIALIZED (
            SELECT forum, thread_id, post_id, parent_id, position, author, created_at, text, acts, acts_source,
                   max(position) OVER (PARTITION BY forum, thread_id) AS last
            FROM posts SEMI JOIN chosen USING (forum, thread_id)
        ), marked AS (
            FROM whole JOIN chosen USING (forum, thread_id) WHERE position = place
        ), context AS (
            SELECT *, if(length(text) > {2 * _CELL_ENDS},
                         left(text, {_CELL_ENDS}) || ' … ' || right(text, {_CELL_ENDS}), text) AS cut
            FROM whole AS w
            SEMI JOIN marked AS m ON w.forum = m.forum AND w.thread_id = m.thread_id
                AND (abs(w.position - m.position) <= {_AROUND} OR w.position IN (1, w.last) OR w.post_id = m.parent_id)
        )
        SELECT {", ".join(f"{key(f'c.{name}')} AS {name}" for name in _KEYS)},
               position,
               strftime(created_at, '%Y-%m-%dT%H:%M:%SZ') AS created_at,
               if(position = 1, {text("t.title")}, NULL) AS title,
               {text("cut")} AS body,
               {text("doubt")} AS in_doubt,
               if(acts_source = 'model', {text("array_to_string(acts, ' ')")}, NULL) AS suggested,
               if(acts_source = 'model', NULL, {text("array_to_string(acts, ' ')")}) AS acts
        FROM context AS c
        JOIN threads AS t ON t.forum = c.forum AND t.thread_id = c.thread_id
        LEFT JOIN chosen ON chosen.forum = c.forum AND chosen.thread_id = c.thread_id AND place = position
        ORDER BY c.forum, started_at, c.thread_id, position
    """)
    with results.destination(output, file) as stream, results.exported(output, rows, "csv") as content:
        stream.write(codecs.BOM_UTF8)  # or Excel reads another encoding
        shutil.copyfileobj(content, stream)
    return len(chosen), len({post[:2] for post in chosen})
