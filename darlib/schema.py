"""Every table that crosses a boundary: what readers yield, and what a run publishes."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

OUTPUT_FORMAT = 2
TIME = pa.timestamp("us", tz="UTC")
ACTS = pa.list_(pa.string())
NO_REPLY = "no_reply"
MARKUPS = ("plain", "html", "markdown", "email")


def column(name: str, kind: pa.DataType, doc: str) -> pa.Field:
    return pa.field(name, kind, metadata={"doc": doc})


def describe(field: pa.Field) -> str:
    return field.metadata[b"doc"].decode()


def conform(columns: Mapping[str, Any], schema: pa.Schema) -> pa.Table:
    """Builds a table of `schema` from equally long columns; those not given are null."""
    rows = len(next(iter(columns.values())))
    arrays = [columns[f.name] if f.name in columns else pa.nulls(rows, f.type) for f in schema]
    return pa.Table.from_arrays(arrays, schema=schema)


def widened(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """A stored table with the columns that later formats added, as nulls."""
    return table if table.schema == schema else conform(columns_of(table), schema)


def changed(table: pa.Table, **columns: Any) -> pa.Table:
    """The table with other values in these columns."""
    return conform(columns_of(table) | columns, table.schema)


def columns_of(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    return dict(zip(table.column_names, table.columns, strict=True))


_ORIGIN = [
    column("source", pa.string(), "The input file, with the member's name if it is in an archive."),
    column("source_position", pa.int64(), "Where in that file: a byte offset or a record's number, by format."),
]

_READING = [
    column("withdrawn", pa.string(), "Why a deleted row is one, where the source still has it: whisper, for one."),
    column("thread_deleted", pa.bool_(), "True on a deleted row whose whole thread is to go."),
    column("former_author", pa.string(), "The author as output format 1 has it, where that differs."),
    column("references", pa.string(), "Mail: the ids of its ancestors, oldest first, with spaces between them."),
    column("has_quote", pa.bool_(), "Mail: whether it quotes an earlier one."),
    *_ORIGIN,
]
"""What a reader tells the ingest stages, and no output keeps."""

RAW = pa.schema(
    [
        column("forum", pa.string(), "Null where the data does not name it."),
        column("thread_id", pa.string(), "Null where the post knows only its parent, or is a deletion."),
        column("post_id", pa.string(), "Unique within the forum; never null."),
        column("parent_id", pa.string(), "The post that this one replies to."),
        column("author", pa.string(), "Null is nobody."),
        column("author_name", pa.string(), "For display."),
        column("created_at", TIME, "When it was written."),
        column("updated_at", TIME, "When it was last edited."),
        column("title", pa.string(), "The thread's; needed on one of its posts only."),
        column("category", pa.string(), "The thread's; needed on one of its posts only."),
        column("url", pa.string(), "The thread's; needed on one of its posts only."),
        column("body", pa.string(), "As the source has it."),
        column("markup", pa.string(), "plain, html, markdown or email; null is plain."),
        column("is_accepted", pa.bool_(), "The forum's own mark on an answer."),
        column("accepted_id", pa.string(), "The same mark, where the source keeps it on the question."),
        column("acts", ACTS, "Known labels; null where there are none."),
        column("deleted", pa.bool_(), "True asks for the post's deletion."),
        column("rank", pa.int64(), "The source's own position within the thread, where it has one."),
        column("is_opener", pa.bool_(), "Null where the format does not say."),
        column("thread_size", pa.int64(), "How many posts the source says the thread has; on one of its posts."),
        column("is_bot", pa.bool_(), "True where the source says that a program wrote it."),
        column("is_staff", pa.bool_(), "True where the source says that its author runs the forum."),
        column("is_closed", pa.bool_(), "The thread's; needed on one of its posts only."),
        column("views", pa.int64(), "The thread's; needed on one of its posts only."),
        *_READING,
    ]
)
NAMES = pa.schema({"author": pa.string(), "author_name": pa.string()})
"""For a source that keeps its authors' names apart from their posts."""

STORED = pa.schema(
    [
        *(f for f in RAW if f not in _READING and f.name not in ("updated_at", "body", "markup", "deleted")),
        column("text", pa.string(), "The body without markup."),
        column("correction", ACTS, "Acts that an analyst gave the post."),
        column("sequence", pa.int64(), "Order of first arrival: by run, then as in the input."),
    ]
)

REJECTS = pa.schema(
    [
        *_ORIGIN,
        column("reason", pa.string(), "A short fixed name, such as missing_parent. Never the row's content."),
        column("left_out", pa.bool_(), "True for a sound row that is no post; false for one that cannot be used."),
    ]
)

_RUN_ID = column("run_id", pa.string(), "The run that wrote the row.")
_MODEL_ID = column("model_id", pa.string(), "The model, by a hash of its files.")


def _next_act(acts: Sequence[str], after: str) -> list[pa.Field]:
    return [
        column("next_act", pa.string(), f"The likeliest act after {after}, or no_reply."),
        *(
            column(f"p_next_{act}", pa.float32(), f"Probability that a post follows {after} and has the act.")
            for act in acts
        ),
        column(f"p_next_{NO_REPLY}", pa.float32(), f"Probability that nothing follows {after}."),
    ]


def posts(acts: Sequence[str]) -> pa.Schema:
    return pa.schema(
        [
            column("thread_id", pa.string(), "Unique within the forum."),
            column("post_id", pa.string(), "Unique within the forum."),
            column("parent_id", pa.string(), "The post that this one replies to, where the source says."),
            column("position", pa.int32(), "Place in the thread, from 1."),
            column("author", pa.string(), "The author's id; null is nobody."),
            column("author_name", pa.string(), "The author's display name."),
            column("is_asker", pa.bool_(), "Written by whoever opened the thread."),
            column("is_accepted", pa.bool_(), "The forum's own accepted mark."),
            column("created_at", TIME, "When it was written."),
            column("text", pa.string(), "The body without markup; quotes and code are [quote] and [code]."),
            column("acts", ACTS, "The post's acts; empty for a post without text or title."),
            column("acts_source", pa.string(), "Where acts came from: model, input or correction."),
            *(column(f"p_{act}", pa.float32(), "The model's probability of the act.") for act in acts),
            *_next_act(acts, "this post"),
            column("history_posts", pa.int32(), "How many of the participants' posts elsewhere were used as history."),
            _MODEL_ID,
            _RUN_ID,
            column("is_bot", pa.bool_(), "Written by a program, as the source or the setting bots says."),
            column("is_staff", pa.bool_(), "Written by the forum's staff, as the source or the setting staff says."),
        ]
    )


def threads(acts: Sequence[str]) -> pa.Schema:
    return pa.schema(
        [
            column("thread_id", pa.string(), "Unique within the forum."),
            column("title", pa.string(), "The thread's title."),
            column("url", pa.string(), "The thread's address, where the source gives one; see --base-url."),
            column("category", pa.string(), "Its category or tags."),
            column("asker", pa.string(), "Author of the opening post; null if that is nobody or is missing."),
            column("started_at", TIME, "Time of the earliest post."),
            column("last_post_at", TIME, "Time of the latest post."),
            column("n_posts", pa.int32(), "Number of posts."),
            column("n_participants", pa.int32(), "Distinct authors; each post by nobody counts as one."),
            column("n_repeat_questions", pa.int32(), "Posts by other people than the asker with repeat_question."),
            column("is_complete", pa.bool_(), "False if the opening post, or posts the source counts, are missing."),
            column(
                "status",
                pa.string(),
                "discussion, unanswered, waiting_on_asker, answered, answer_rejected or confirmed.",
            ),
            column(
                "status_source", pa.string(), "What decided: accepted (the forum's mark), model, or acts (the rules)."
            ),
            column("first_answer_at", TIME, "Time of the first answer by a person other than the asker."),
            column("confirmed_at", TIME, "Time of the post that made it confirmed, else of the accepted post."),
            column("answer_post_id", pa.string(), "The post that answered a confirmed thread."),
            column("answered_by", pa.string(), "That post's author."),
            *_next_act(acts, "the last post"),
            _MODEL_ID,
            _RUN_ID,
            column("is_closed", pa.bool_(), "The source says that it is closed or locked."),
            column("views", pa.int64(), "How often it was viewed, where the source says."),
            column("has_open_follow_up", pa.bool_(), "It was answered, and then a further question was left open."),
            column("p_needs_reply", pa.float32(), "Probability that someone is waiting for a helper."),
            column("p_solved", pa.float32(), "Probability that it is settled, and nothing is open."),
        ]
    )


LABELS = pa.schema(
    [
        _MODEL_ID,
        column("act", pa.string(), "The act's name."),
        column("definition", pa.string(), "What a post with the act does."),
        column("threshold", pa.float64(), "The probability from which a post is given the act."),
        column("precision", pa.float64(), "On the model's dev data."),
        column("recall", pa.float64(), "On the model's dev data."),
        column("support", pa.int64(), "Dev posts with the act."),
    ]
)

SET_ASIDE = pa.schema([_RUN_ID, *_ORIGIN, REJECTS.field("reason")])

_COUNTS = pa.map_(pa.string(), pa.int64())
RUNS = pa.schema(
    [
        _RUN_ID,
        column("command", pa.string(), "tag, erase or correct."),
        column("started_at", TIME, "When the run began."),
        column("finished_at", TIME, "When its files were ready to publish."),
        column("engine", pa.string(), "local or cluster."),
        column("mode", pa.string(), "upsert or full."),
        column("inputs", pa.list_(pa.string()), "The inputs as given."),
        column("forums", pa.list_(pa.string()), "The forums that they held."),
        _MODEL_ID,
        column("rows_in", pa.int64(), "rows_tagged + rows_left_out + rows_set_aside."),
        column("rows_tagged", pa.int64(), "Rows that stand in posts: new, changed or unchanged."),
        column("rows_left_out", pa.int64(), "Sound rows that are no post, or are duplicates, stale or deletions."),
        column("rows_set_aside", pa.int64(), "Rows that could not be used; see set_aside."),
        column("left_out", _COUNTS, "rows_left_out by reason."),
        column("set_aside", _COUNTS, "rows_set_aside by reason."),
        column("posts_new", pa.int64(), "Posts added."),
        column("posts_changed", pa.int64(), "Posts edited, moved or corrected."),
        column("posts_deleted", pa.int64(), "Posts deleted or erased."),
        column("posts_retagged", pa.int64(), "Posts that went through the model: all those of changed threads."),
        column("threads_retagged", pa.int64(), "Threads that went through the model."),
        column("newest_post_at", TIME, "The newest post in the inputs."),
        column("act_counts", _COUNTS, "Acts among posts_retagged."),
        column("words", pa.int64(), "Words in posts_retagged."),
        column("unknown_words", pa.int64(), "Those that the model's GloVe vocabulary lacks."),
        column("stage_seconds", pa.map_(pa.string(), pa.float64()), "Wall time of each stage."),
    ]
)
