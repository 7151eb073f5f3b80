"""The plan: every stage of a run, in order, with what it reads and writes. Both engines run this one list."""

from darlib.inference import history, tag
from darlib.inference.exchanges import (
    CHOSEN,
    CHOSEN_STATES,
    ENTRIES,
    FIRST_SCORES,
    MATCHED_STATES,
    MATCHES,
    QUERIES,
    VECTORS,
)
from darlib.ingest import amend, compare, keys, mail, merge, partition, read, resolve
from darlib.ingest import exchanges as e
from darlib.pipeline.stage import Stage

_PARSED = [e.RAW, e.NAMES, e.MAIL, e.SPLITS, e.EXAMPLES]
_ROWS = [e.RAW, e.NAMES, e.MAIL_THREADS]
_INDEX_CHANGES = [e.INDEX_ADDED, e.INDEX_REMOVED]

INGEST = [
    # A dump is parsed, and compared with what is stored.
    READ := Stage(read.read, "ingest", "split", [], [e.UNPACKED, *_PARSED]),
    PARSE := Stage(read.parse, "ingest", "split", [e.UNPACKED], _PARSED),
    THREAD_MAIL := Stage(mail.thread_mail, "ingest", "run", [e.MAIL], [e.MAIL_THREADS]),
    TAKE_KEYS := Stage(
        keys.take_keys, "ingest", "split", _ROWS, [e.KEYS, e.LOOKUPS, e.DELETED_THREADS, e.FORUMS, e.ERASURES]
    ),
    RESOLVE := Stage(resolve.resolve, "ingest", "bucket", [e.KEYS, e.LOOKUPS, e.ANCESTORS], [e.LOOKUPS, e.ANCESTORS]),
    COMPARE := Stage(
        compare.compare,
        "ingest",
        "bucket",
        [e.KEYS, e.ANCESTORS, e.DELETED_THREADS],
        [e.ARRIVALS, e.EDITS, e.REFUSED, *_INDEX_CHANGES],
    ),
    # `dar erase` and `dar correct` start here.
    FIND_AUTHOR := Stage(amend.find_author, "ingest", "part", [], [e.AUTHORS]),
    REMOVE_AUTHOR := Stage(amend.remove_author, "ingest", "bucket", [], [e.EDITS, e.INDEX_REMOVED, e.ERASURES]),
    CORRECT := Stage(amend.correct, "ingest", "bucket", [], [e.EDITS, *_INDEX_CHANGES]),
    FIND_ERASED_IDS := Stage(amend.find_erased_ids, "ingest", "part", [], [e.EDITS, e.RENAMED]),
    # The changes go to their threads' parts.
    LOCATE := Stage(
        partition.locate,
        "ingest",
        "bucket",
        [e.ARRIVALS, e.EDITS, e.RENAMED],
        [e.NEW_THREADS, e.THREAD_SAMPLE, e.CHECKED_EDITS, e.ABSENCES, e.ERASURES],
    ),
    ASSIGN := Stage(
        partition.assign,
        "ingest",
        "bucket",
        [e.ARRIVALS, e.CHECKED_EDITS, e.RENAMED, e.NEW_THREADS],
        [e.ROUTES, e.PART_EDITS],
    ),
    UPDATE_INDEX := Stage(compare.update_index, "ingest", "bucket", [*_INDEX_CHANGES, e.ABSENCES], []),
    ROUTE := Stage(keys.route, "ingest", "split", [*_ROWS, e.ROUTES, e.REFUSED], [e.POSTS, e.EXAMPLES]),
    MERGE := Stage(
        merge.merge,
        "ingest",
        "part",
        [e.POSTS, e.PART_EDITS],
        [e.THREADS, e.CHANGED_PARTS, e.OUTDATED_HISTORY, e.PART_SIZES, e.ERASURES],
    ),
]
PLAN = [
    *INGEST,
    POOL := Stage(history.pool, "ingest", "part", [e.THREADS], [VECTORS, QUERIES]),
    FIRST_PASS := Stage(tag.first_pass, "first_pass", "part", [e.THREADS, VECTORS], [FIRST_SCORES, ENTRIES]),
    TOP_K_BY_AUTHOR := Stage(
        history.top_k_by_author, "history", "bucket", [e.OUTDATED_HISTORY, ENTRIES, QUERIES], [MATCHES, MATCHED_STATES]
    ),
    TOP_K_BY_THREAD := Stage(
        history.top_k_by_thread, "history", "part", [MATCHES, MATCHED_STATES], [CHOSEN, CHOSEN_STATES]
    ),
    SECOND_PASS := Stage(
        tag.second_pass, "second_pass", "part", [e.THREADS, e.CHANGED_PARTS, FIRST_SCORES, CHOSEN, CHOSEN_STATES], []
    ),
]
