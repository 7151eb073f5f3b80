"""The one list of stages that both engines run, and the order they run in."""

from dataclasses import replace

import pyarrow as pa

from darlib import readers
from darlib.errors import DarError
from darlib.inference import history, tag
from darlib.ingest import amend, mail, read, resolve
from darlib.ingest import compare as match
from darlib.ingest import merge as assemble
from darlib.ingest import partition as place
from darlib.ingest.compare import Input
from darlib.ingest.read import ChunkFile
from darlib.ingest.staleness import Dump
from darlib.output import brake, erasure, layout
from darlib.output.run import Job, Tally
from darlib.pipeline.runner import Runner, Stage

READ = Stage("read", read.read, "ingest")
THREAD_MAIL = Stage("thread_mail", mail.thread_mail, "ingest", drops=("mail",))
KEYS = Stage("keys", read.take_keys, "ingest")
RESOLVE = Stage("resolve", resolve.resolve, "ingest")
MATCH = Stage("match", match.match, "ingest", ("keys",), ("keys",))
FIND_AUTHOR = Stage("find_author", amend.find_author, "ingest")
MATCH_AUTHOR = Stage("match", amend.match_author, "ingest")
MATCH_CORRECTIONS = Stage("match", amend.match_corrections, "ingest", ("corrections",))
FIND_ERASED_IDS = Stage("find_erased_ids", amend.find_erased_ids, "ingest")
LOCATE = Stage("locate", place.locate, "ingest", ("arrivals", "thread_edits"))
ASSIGN = Stage("assign", place.assign, "ingest", ("gone",), ("arrivals", "post_index"))
ROUTE = Stage("route", read.route, "ingest", ("routes", "refused"), ("raw", "routes"))
ASSEMBLE = Stage("assemble", assemble.assemble, "ingest", ("posts", "edits"), ("posts",))
POOL = Stage("pool", history.pool, "ingest")
FIRST_PASS = Stage("first_pass", tag.first_pass, "first_pass", drops=("vectors",))
NOMINATE = Stage("nominate", history.nominate, "history", ("retired", "entries", "queries"), ("entries", "queries"))
GATHER = Stage("gather", history.gather, "history", ("nominees", "states"), ("nominees", "states"))
SECOND_PASS = Stage("second_pass", tag.second_pass, "second_pass")

_ROWS_A_RUN = 1 << 40


def ingest(runner: Runner, job: Job, splits: list[readers.Split]) -> tuple[Job, Input]:
    """Reads the input and compares it with what is stored. The job comes back with its number of buckets."""
    found = runner.step(READ, range(len(splits)), job, splits)
    names = tuple(sorted(found.noted("names").get("all", [])))
    job = replace(job, keeps_named_forums=_keeps_named_forums(job, found), name_files=names)
    chunks, start, rows = [], job.catalog.generation * _ROWS_A_RUN, 0
    for split, number, size, has_mail in sorted(found.noted("chunks").get("all", [])):
        chunks.append(ChunkFile(f"{split}-{number}", start + rows, has_mail))
        rows += size
    # Most rows of a whole dump are stored already, and a delta is small; either way the larger count is near the sum.
    wanted = max(rows, job.catalog.posts()) // job.settings.bucket_posts
    job = replace(job, buckets=max(job.catalog.buckets, 1 << wanted.bit_length()))

    if with_mail := [chunk.name for chunk in chunks if chunk.has_mail]:
        runner.step(THREAD_MAIL, [0], job, with_mail)
    keyed = runner.step(KEYS, range(len(chunks)), job, chunks)
    erasure.remember(job, keyed)
    dumps = {forum: _dump(job, keyed, forum) for forum in keyed.counted("forum_rows")}
    given = Input(chunks, dumps, _resolve_threads(runner, job), bool(brake.unreadable(found)))
    given = given._replace(deleted_threads=_deleted_threads(job, keyed, dumps))
    runner.step(MATCH._replace(receives=MATCH.receives + _answers(given.rounds)), range(job.buckets), job, given)
    return job, given


def _keeps_named_forums(job: Job, found: Tally) -> bool:
    """--forum renames an input's one forum. Beside several, it can only be meant for the rows that name none."""
    named, stored = sorted(found.counted("named_forums")), job.catalog.forums
    if job.settings.forum is None or len(named) < 2:
        return False
    was_renamed = job.settings.forum in stored and stored.keys().isdisjoint(named)
    if was_renamed or not found.total("unnamed_rows"):
        advice = "Tag each from a file of its own" if was_renamed else "Leave it out"
        raise DarError(
            f"the input names {len(named)} forums ({', '.join(named[:3])}), which --forum would merge. {advice}"
        )
    return True


def _deleted_threads(job: Job, keyed: Tally, dumps: dict[str, Dump]) -> pa.Table:
    rows = [
        {"forum": forum, "thread_id": thread, "withdrawn": reason}
        for forum, threads in keyed.noted("deleted_threads").items()
        if job.settings.accept_stale or not dumps[forum].is_replay
        for thread, reason in threads
    ]
    return pa.Table.from_pylist(rows, match.DELETED_THREADS)


def _dump(job: Job, keyed: Tally, name: str) -> Dump:
    layout.forum_folder(name)  # refuses a name that no folder can have
    forum = job.catalog.forums.get(name, layout.Forum())
    fingerprint, newest = sum(keyed.noted("fingerprint")[name]) % (1 << 63), max(keyed.noted("newest")[name])
    return Dump(fingerprint, newest, max(newest, forum.newest or 0), fingerprint in forum.inputs[:-1])


def _answers(rounds: int) -> tuple[str, ...]:
    return tuple(f"answers-{round_}" for round_ in range(rounds))


def _resolve_threads(runner: Runner, job: Job) -> int:
    """Returns the number of rounds. One that settles no post leaves only posts that reply to each other in a circle."""
    round_, before = 0, 0
    while (waiting := runner.tally.counted("asks").get(str(round_), 0)) not in (0, before):
        stage = RESOLVE._replace(name=f"resolve-{round_}", receives=("keys", f"asks-{round_}", *_answers(round_)))
        runner.step(stage, range(job.buckets), job, round_)
        round_, before = round_ + 1, waiting
    return round_


def _disguise_erased_ids(runner: Runner, job: Job) -> place.Renamed:
    """Format 1 left erased Message-IDs in other people's rows, so its forums are searched once too."""
    forums = set(runner.tally.counted("erased_message_ids"))
    if job.migrates:
        forums |= set(erasure.Erased.load(job).table["forum"].to_pylist())
    if not forums:
        return None
    parts = job.parts_of(forums)
    return runner.step(FIND_ERASED_IDS, list(parts), job, parts).noted("renamed").get("all", [])


def place_rows(runner: Runner, job: Job, given: Input) -> dict[int, str]:
    """Sends what changed to the parts. Returns the forum of each part that is to be assembled."""
    renamed = _disguise_erased_ids(runner, job)
    cuts = place.cut(job, runner.step(LOCATE, range(job.buckets), job, renamed))
    drafted = set(map(int, runner.tally.counted("drafted")))
    assigned = runner.step(ASSIGN, range(job.buckets), job, given, cuts, drafted, renamed)
    touched = {*map(int, assigned.counted("touched")), *job.parts_of(job.profiles)}
    touched |= set(job.catalog.parts) if job.settings.rebuild or job.migrates else job.unpublished_parts()
    runner.step(ROUTE, range(len(given.chunks)), job, given.chunks)
    forums = place.forums_of_parts(job.catalog, cuts)
    return {part: forums[part] for part in sorted(touched)}


def assemble_parts(runner: Runner, job: Job, forums: dict[int, str]) -> list[int]:
    """Returns the parts that have threads to tag, largest first so that no worker starts a long task last."""
    sizes = runner.step(ASSEMBLE, list(forums), job, forums).counted("retagged_posts")
    return [int(part) for part in sorted(sizes, key=lambda part: (-sizes[part], part))]


def select_history(runner: Runner, job: Job, parts: list[int]) -> None:
    runner.step(POOL, parts, job)
    runner.step(FIRST_PASS, parts, job)
    if job.history:
        runner.step(NOMINATE, range(job.buckets), job)
        runner.step(GATHER, parts, job)


def tag_parts(runner: Runner, job: Job, forums: dict[int, str], parts: list[int]) -> None:
    """`parts` have threads to tag. The others of `forums` only lose rows."""
    select_history(runner, job, parts)
    runner.step(SECOND_PASS, list(forums), job, forums)
