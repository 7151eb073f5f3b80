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
from darlib.ingest.exchanges import (
    ABSENCES,
    ANCESTORS,
    ARRIVALS,
    AUTHORS,
    CHANGED_PARTS,
    CHECKED_EDITS,
    DELETED_THREADS,
    EDITS,
    ERASURES,
    EXAMPLES,
    FORUMS,
    INDEX_ADDED,
    INDEX_REMOVED,
    KEYS,
    LOOKUPS,
    MAIL,
    MAIL_THREADS,
    NAMES,
    NEW_THREADS,
    OUTDATED_HISTORY,
    PART_EDITS,
    PART_SIZES,
    POSTS,
    RAW,
    REFUSED,
    RENAMED,
    ROUTES,
    SPLITS,
    THREAD_SAMPLE,
    THREADS,
    UNPACKED,
)
from darlib.pipeline.stage import Stage

_PARSED = [RAW, NAMES, MAIL, SPLITS, EXAMPLES]
_ROWS = [RAW, NAMES, MAIL_THREADS]
_INDEX_CHANGES = [INDEX_ADDED, INDEX_REMOVED]

INGEST = [
    # A dump is parsed, and compared with what is stored.
    READ := Stage(read.read, "ingest", "split", [], [UNPACKED, *_PARSED]),
    PARSE := Stage(read.parse, "ingest", "split", [UNPACKED], _PARSED),
    THREAD_MAIL := Stage(mail.thread_mail, "ingest", "run", [MAIL], [MAIL_THREADS]),
    TAKE_KEYS := Stage(keys.take_keys, "ingest", "split", _ROWS, [KEYS, LOOKUPS, DELETED_THREADS, FORUMS, ERASURES]),
    RESOLVE := Stage(resolve.resolve, "ingest", "bucket", [KEYS, LOOKUPS, ANCESTORS], [LOOKUPS, ANCESTORS]),
    COMPARE := Stage(
        compare.compare,
        "ingest",
        "bucket",
        [KEYS, ANCESTORS, DELETED_THREADS],
        [ARRIVALS, EDITS, REFUSED, *_INDEX_CHANGES],
    ),
    # `dar erase` and `dar correct` start here.
    FIND_AUTHOR := Stage(amend.find_author, "ingest", "part", [], [AUTHORS]),
    REMOVE_AUTHOR := Stage(amend.remove_author, "ingest", "bucket", [], [EDITS, INDEX_REMOVED, ERASURES]),
    CORRECT := Stage(amend.correct, "ingest", "bucket", [], [EDITS, *_INDEX_CHANGES]),
    FIND_ERASED_IDS := Stage(amend.find_erased_ids, "ingest", "part", [], [EDITS, RENAMED]),
    # The changes go to their threads' parts.
    LOCATE := Stage(
        partition.locate,
        "ingest",
        "bucket",
        [ARRIVALS, EDITS, RENAMED],
        [NEW_THREADS, THREAD_SAMPLE, CHECKED_EDITS, ABSENCES, ERASURES],
    ),
    ASSIGN := Stage(
        partition.assign, "ingest", "bucket", [ARRIVALS, CHECKED_EDITS, RENAMED, NEW_THREADS], [ROUTES, PART_EDITS]
    ),
    UPDATE_INDEX := Stage(compare.update_index, "ingest", "bucket", [*_INDEX_CHANGES, ABSENCES], []),
    ROUTE := Stage(keys.route, "ingest", "split", [*_ROWS, ROUTES, REFUSED], [POSTS, EXAMPLES]),
    MERGE := Stage(
        merge.merge,
        "ingest",
        "part",
        [POSTS, PART_EDITS],
        [THREADS, CHANGED_PARTS, OUTDATED_HISTORY, PART_SIZES, ERASURES],
    ),
]
PLAN = [
    *INGEST,
    POOL := Stage(history.pool, "ingest", "part", [THREADS], [VECTORS, QUERIES]),
    FIRST_PASS := Stage(tag.first_pass, "first_pass", "part", [THREADS, VECTORS], [FIRST_SCORES, ENTRIES]),
    TOP_K_BY_AUTHOR := Stage(
        history.top_k_by_author, "history", "bucket", [OUTDATED_HISTORY, ENTRIES, QUERIES], [MATCHES, MATCHED_STATES]
    ),
    TOP_K_BY_THREAD := Stage(
        history.top_k_by_thread, "history", "part", [MATCHES, MATCHED_STATES], [CHOSEN, CHOSEN_STATES]
    ),
    SECOND_PASS := Stage(
        tag.second_pass, "second_pass", "part", [THREADS, CHANGED_PARTS, FIRST_SCORES, CHOSEN, CHOSEN_STATES], []
    ),
]
