"""The published rows of tagged threads."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from darlib import acts, schema
from darlib.columns import Column, filled, whole
from darlib.inference.thread_status import SOURCES, STATUSES, outcomes
from darlib.models.settings import ModelInfo
from darlib.threads import Threads

if TYPE_CHECKING:
    from darlib.inference.passes import Predictions


def chosen_acts(threads: Threads, predicted: Predictions, info: ModelInfo) -> np.ndarray:
    """The model's own, whatever labels are known."""
    return acts.decide(predicted.probabilities, info.thresholds) & threads.has_text[:, None]


def post_rows(threads: Threads, predicted: Predictions, info: ModelInfo, model_id: str, run_id: str | None) -> pa.Table:
    posts, outcomes_named = threads.posts, [*info.acts, schema.NO_REPLY]
    given, corrected = (filled(posts[name].is_valid(), False) for name in ("acts", "correction"))
    known = acts.to_matrix(threads.known_acts, info.acts)
    chosen = np.where((given | corrected)[:, None], known, chosen_acts(threads, predicted, info))
    columns = schema.columns_of(posts) | {
        "position": threads.position + 1,
        "is_asker": threads.is_asker,
        "is_accepted": threads.is_accepted,
        "is_bot": threads.is_bot,
        "is_staff": filled(posts["is_staff"], False),
        "acts": acts.to_lists(chosen, info.acts),
        "acts_source": pa.array(["model", "input", "correction"]).take(np.maximum(given, 2 * corrected)),
        "next_act": pa.array(outcomes_named).take(predicted.next_probabilities.argmax(1)),
        "history_posts": predicted.history_posts,
        "model_id": pa.repeat(model_id, len(posts)),
        "run_id": pa.repeat(pa.scalar(run_id, pa.string()), len(posts)),
    }
    columns |= {f"p_{act}": p for act, p in zip(info.acts, predicted.probabilities.T, strict=True)}
    columns |= {f"p_next_{act}": p for act, p in zip(outcomes_named, predicted.next_probabilities.T, strict=True)}
    return schema.conform(columns, schema.posts(info.acts))


def _at(column: Column, rows: np.ndarray) -> Column:
    """Null where a row is -1."""
    return column.take(pa.array(rows, mask=rows < 0))


def thread_rows(threads: Threads, tagged: pa.Table, predicted: Predictions, info: ModelInfo) -> pa.Table:
    """`tagged` holds the threads' post_rows."""
    posts, firsts, sizes = threads.posts, threads.firsts, np.diff(threads.offsets)
    names, chosen = info.acts, acts.to_matrix(whole(tagged["acts"]), info.acts)
    outcome = outcomes(threads, chosen_acts(threads, predicted, info), names, predicted.thread_states)
    summary = (
        posts.select(["title", "url", "category", "created_at", "thread_size", "views"])
        .append_column("thread", pa.array(threads.thread))
        .group_by("thread", use_threads=False)
        .aggregate(
            [
                *((name, "first") for name in ("title", "url", "category")),
                ("created_at", "min"),
                ("created_at", "max"),
                ("thread_size", "max"),
                ("views", "max"),
            ]
        )
        .sort_by("thread")
    )
    kind = schema.threads(names)
    lasts = tagged.select([name for name in kind.names if name in tagged.column_names]).take(threads.lasts)
    columns: dict[str, Any] = schema.columns_of(lasts) | {
        "title": summary["title_first"],
        "url": summary["url_first"],
        "category": summary["category_first"],
        "asker": _at(posts["author"], np.where(threads.is_opener[firsts], firsts, -1)),
        "started_at": summary["created_at_min"],
        "last_post_at": summary["created_at_max"],
        "n_posts": sizes,
        "n_participants": np.add.reduceat(threads.is_debut, firsts, dtype=np.int32),
        "is_complete": threads.is_opener[firsts] & (sizes >= filled(summary["thread_size_max"], 0)),
        "is_closed": np.logical_or.reduceat(filled(posts["is_closed"], False), firsts),
        "views": summary["views_max"],
        "status": _at(pa.array(STATUSES), outcome.status),
        "status_source": _at(pa.array(SOURCES), outcome.source),
        "has_open_follow_up": pa.array(outcome.has_open_follow_up, mask=outcome.status < 0),
        "p_needs_reply": pa.array(outcome.p_needs_reply, from_pandas=True),
        "p_solved": pa.array(outcome.p_solved, from_pandas=True),
        "first_answer_at": _at(posts["created_at"], outcome.first_answer),
        "confirmed_at": _at(posts["created_at"], outcome.confirmation),
        "answer_post_id": _at(posts["post_id"], outcome.answer),
        "answered_by": _at(posts["author"], outcome.answer),
    }
    if "repeat_question" in names:
        repeats = chosen[:, names.index("repeat_question")] & ~threads.is_asker & ~threads.is_bot
        columns["n_repeat_questions"] = np.add.reduceat(repeats, firsts, dtype=np.int32)
    return schema.conform(columns, kind)
