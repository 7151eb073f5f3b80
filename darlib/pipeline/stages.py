"""The one list of stages that both engines run, and the order they run in."""

from dataclasses import replace

from darlib import layout, sources
from darlib.errors import DarError
from darlib.pipeline import amend, assemble, brake, erasure, history, match, place, read, resolve, tag
from darlib.pipeline.job import Job, Tally
from darlib.pipeline.match import Input
from darlib.pipeline.read import ChunkFile
from darlib.pipeline.runner import Runner, Stage
from darlib.pipeline.staleness import Dump

READ = Stage("read", read.read, "ingest")
KEYS = Stage("keys", read.take_keys, "ingest")
RESOLVE = Stage("resolve", resolve.resolve, "ingest")
MATCH = Stage("match", match.match, "ingest", ("keys",), ("keys",))
MATCH_AUTHOR = Stage("match", amend.match_author, "ingest")
MATCH_CORRECTIONS = Stage("match", amend.match_corrections, "ingest", ("corrections",))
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


def ingest(runner: Runner, job: Job, splits: list[sources.Split]) -> tuple[Job, Input]:
    """Reads the input and compares it with what is stored. The job comes back with its number of buckets."""
    found = runner.step(READ, range(len(splits)), job, splits)
    if job.settings.forum is not None and len(named := sorted(found.counted("named_forums"))) > 1:
        some = ", ".join(named[:3])
        raise DarError(f"the input names {len(named)} forums ({some}), which --forum would merge. Leave it out")
    chunks, start, rows = [], job.catalog.generation * _ROWS_A_RUN, 0
    for split, number, size in sorted(found.noted("chunks").get("all", [])):
        chunks.append(ChunkFile(f"{split}-{number}", start + rows))
        rows += size
    # Most rows of a whole dump are stored already, and a delta is small; either way the larger count is near the sum.
    wanted = max(rows, job.catalog.posts()) // job.settings.bucket_posts
    job = replace(job, buckets=max(job.catalog.buckets, 1 << wanted.bit_length()))

    keyed = runner.step(KEYS, range(len(chunks)), job, chunks)
    erasure.remember(job, keyed)
    dumps = {forum: _dump(job, keyed, forum) for forum in keyed.counted("forum_rows")}
    given = Input(chunks, dumps, _resolve_threads(runner, job), bool(brake.unreadable(found)))
    runner.step(MATCH._replace(receives=MATCH.receives + _answers(given.rounds)), range(job.buckets), job, given)
    return job, given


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


def place_rows(runner: Runner, job: Job, given: Input) -> dict[int, str]:
    """Sends what changed to the parts. Returns the forum of each part that is to be assembled."""
    cuts = place.cut(job, runner.step(LOCATE, range(job.buckets), job))
    drafted = set(map(int, runner.tally.counted("drafted")))
    touched = set(map(int, runner.step(ASSIGN, range(job.buckets), job, given, cuts, drafted).counted("touched")))
    touched |= set(job.catalog.parts) if job.settings.rebuild else job.unpublished_parts()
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


def tag_parts(runner: Runner, job: Job, forums: dict[int, str]) -> None:
    select_history(runner, job, assemble_parts(runner, job, forums))
    runner.step(SECOND_PASS, list(forums), job, forums)
