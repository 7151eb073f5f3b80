"""The one list of stages that both engines run, and the order they run in."""

from dataclasses import replace
from typing import NamedTuple

from darlib import layout, sources
from darlib.errors import DarError
from darlib.pipeline import assemble, brake, history, match, place, read, resolve, tag
from darlib.pipeline.job import Job
from darlib.pipeline.match import Dump
from darlib.pipeline.read import ChunkFile
from darlib.pipeline.runner import Runner, Stage

READ = Stage("read", read.read, "ingest", drops=("unpacked",))
KEYS = Stage("keys", read.take_keys, "ingest")
RESOLVE = Stage("resolve", resolve.resolve, "ingest")
MATCH = Stage("match", match.match, "ingest", ("keys", "answers"), ("keys", "answers"))
MATCH_AUTHOR = Stage("match", match.match_author, "ingest")
MATCH_CORRECTIONS = Stage("match", match.match_corrections, "ingest", ("corrections",))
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


class Input(NamedTuple):
    chunks: list[ChunkFile]
    dumps: dict[str, Dump]


def ingest(runner: Runner, job: Job, splits: list[sources.Split]) -> tuple[Job, Input]:
    """Reads the input and compares it with what is stored. The job comes back with its number of buckets."""
    found = runner.step(READ, range(len(splits)), job, splits)
    if job.settings.forum is not None and len(named := sorted(found.counted("named_forums"))) > 1:
        raise DarError(
            f"the input names {len(named)} forums ({', '.join(named[:3])}), which --forum would merge. Leave it out"
        )
    chunks, start, rows = [], job.catalog.generation * _ROWS_A_RUN, 0
    for split, number, size in sorted(found.noted("chunks").get("all", [])):
        chunks.append(ChunkFile(f"{split}-{number}", start + rows))
        rows += size
    # Most rows of a whole dump are stored already, and a delta is small; either way the larger count is near the sum.
    wanted = max(rows, job.catalog.posts()) // job.settings.bucket_posts
    job = replace(job, buckets=max(job.catalog.buckets, 1 << wanted.bit_length()))

    keyed = runner.step(KEYS, range(len(chunks)), job, chunks)
    dumps = {}
    for name, times in keyed.noted("newest").items():
        layout.forum_folder(name)
        forum = job.catalog.forums.get(name, layout.Forum())
        is_replay = brake.fingerprint(keyed, name) in forum.inputs[:-1]
        dumps[name] = Dump(max(times), max(*times, forum.newest or 0), is_replay)
    round_ = 0
    while runner.tally.counted("asks").get(str(round_)):
        stage = RESOLVE._replace(name=f"resolve-{round_}", receives=("keys", f"asks-{round_}"))
        runner.step(stage, range(job.buckets), job, round_)
        round_ += 1
    runner.step(MATCH, range(job.buckets), job, chunks, dumps)
    return job, Input(chunks, dumps)


def place_rows(runner: Runner, job: Job, given: Input) -> dict[int, str]:
    """Sends what changed to the parts. Returns the forum of each part that is to be assembled."""
    cuts = place.cut(job, runner.step(LOCATE, range(job.buckets), job))
    drafted = set(map(int, runner.tally.counted("drafted")))
    assigned = runner.step(ASSIGN, range(job.buckets), job, given.chunks, cuts, given.dumps, drafted)
    touched = set(map(int, assigned.counted("touched"))) | (set(job.catalog.parts) if job.settings.rebuild else set())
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
