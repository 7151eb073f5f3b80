"""MSDialog's JSON: one object that maps each dialog's id to the dialog."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from darlib.readers import jsonfile, parsing, times, values
from darlib.readers.jsonfile import Record
from darlib.readers.parsing import Batch, Parsed
from darlib.readers.source import Source
from darlib.schema import ACTS

DIALOGS_A_BATCH = 1000
NAMES = {
    "OQ": "original_question",
    "RQ": "repeat_question",
    "CQ": "clarifying_question",
    "IR": "information_request",
    "FQ": "follow_up_question",
    "FD": "further_details",
    "PA": "potential_answer",
    "PF": "positive_feedback",
    "NF": "negative_feedback",
    "GG": "greetings_gratitude",
    "JK": "junk",
    "O": "other",
}


class Utterance(Record):
    id: Any = None
    utterance_pos: Any = None
    user_id: Any = None
    utterance: Any = None
    utterance_time: Any = None
    tags: str | None = None
    is_answer: Any = None


class Dialog(Record):
    title: Any = None
    category: Any = None
    utterances: tuple[Utterance, ...] = ()


def matches(source: Source) -> bool:
    return jsonfile.has(source, "utterances", "utterance_pos")


@cache
def _acts(tags: str) -> list[str] | None:
    return list(dict.fromkeys(NAMES.get(tag, tag) for tag in tags.upper().split())) or None


def _convert(dialogs: list[tuple[str, Dialog]], where: pa.Table) -> Parsed:
    utterances = [utterance for _, dialog in dialogs for utterance in dialog.utterances]
    owners = pa.array([index for index, (_, dialog) in enumerate(dialogs) for _ in dialog.utterances], pa.int64())
    field = values.Fields(utterances)
    thread, position = pa.array([key for key, _ in dialogs]).take(owners), field("utterance_pos")
    rank, author = values.integers(position), values.person(field("user_id"))
    created = field("utterance_time")
    columns = {
        "thread_id": thread,
        # An utterance's own id is not promised to be unique beyond its dialog.
        "post_id": pc.binary_join_element_wise(thread, pc.coalesce(field("id"), position), "-"),
        "author": author,
        "author_name": author,
        "created_at": times.parse(created, f"{where['source'][0]}: utterance_time"),
        "title": values.strings([dialog.title for _, dialog in dialogs]).take(owners),
        "category": values.strings([dialog.category for _, dialog in dialogs]).take(owners),
        "body": field("utterance"),
        "markup": pa.repeat("plain", len(utterances)),
        "is_accepted": values.flags(field("is_answer")),
        "acts": pa.array([_acts(utterance.tags or "") for utterance in utterances], ACTS),
        "rank": rank,
        "is_opener": pc.equal(rank, 1),
    }
    return parsing.build(columns, where.take(owners), {"bad_created_at": values.lost(created, columns["created_at"])})


def read(source: Source) -> Iterator[Batch]:
    """Positions are the dialogs' numbers from 0."""
    dialogs = [dialog for document in jsonfile.parse(source, dict[str, Dialog]) for dialog in document.items()]
    for start in range(0, len(dialogs), DIALOGS_A_BATCH):
        some = dialogs[start : start + DIALOGS_A_BATCH]
        size = len(source.document) * len(some) // len(dialogs)
        yield Batch(_convert, some, source.name, range(start, start + len(some)), size)
