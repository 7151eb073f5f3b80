"""What the driver does between the plan's stages: it picks their shards, and tells them what earlier ones found."""

from dataclasses import replace

import pyarrow.compute as pc

from darlib import readers
from darlib.errors import DarError
from darlib.ingest import exchanges, keys, partition
from darlib.output import brake
from darlib.output.run import Run
from darlib.pipeline import plan
from darlib.pipeline.runner import Runner
from darlib.pipeline.stage import Stage

_ROWS_A_RUN = 1 << 40


def with_erasures(runner: Runner, run: Run) -> Run:
    return replace(run, erased=run.erased.including(runner.collected(exchanges.ERASURES)))


def read_input(runner: Runner, run: Run, splits: list[readers.Split]) -> Run:
    """Reads the input and compares it with what is stored."""
    runner.run(run, range(len(splits)), plan.READ.given(splits=splits))
    runner.run(run, runner.shards(exchanges.UNPACKED), plan.PARSE)
    parsed, first_rows, rows = runner.collected(exchanges.SPLITS).sort_by("split"), {}, 0
    for split in parsed.to_pylist():
        first_rows[split["split"]] = run.catalog.generation * _ROWS_A_RUN + rows
        rows += split["rows"]
    # Most rows of a whole dump are stored already, and a delta is small; either way the larger count is near the sum.
    wanted = max(rows, run.catalog.posts().total()) // run.settings.bucket_posts
    keeps_named_forums = _keeps_named_forums(run, set(pc.list_flatten(parsed["forums"]).to_pylist()))
    buckets = max(run.catalog.buckets, 1 << wanted.bit_length())
    run = replace(run, splits=first_rows, buckets=buckets, keeps_named_forums=keeps_named_forums)

    runner.run(run, [0] if runner.sizes(exchanges.MAIL) else [], plan.THREAD_MAIL)
    runner.run(run, run.splits, plan.TAKE_KEYS)
    run = replace(with_erasures(runner, run), dumps=keys.dumps(run, runner.collected(exchanges.FORUMS)))
    before = 0  # a round that settles no post leaves only posts that reply to each other in a circle
    while (waiting := runner.sizes(exchanges.LOOKUPS).total()) not in (0, before):
        runner.run(run, range(buckets), plan.RESOLVE.given(is_first_round=not before))
        before = waiting
    runner.run(run, range(buckets), plan.COMPARE.given(has_unreadable_rows=bool(brake.unreadable(runner.counts))))
    return run


def _keeps_named_forums(run: Run, found: set[str | None]) -> bool:
    """--forum renames an input's one forum. Beside several, it can only be meant for the rows that name none."""
    named, stored = sorted(filter(None, found)), run.catalog.forums
    if run.settings.forum is None or len(named) < 2:
        return False
    was_renamed = run.settings.forum in stored and stored.keys().isdisjoint(named)
    if was_renamed or None not in found:
        advice = "Tag each from a file of its own" if was_renamed else "Leave it out"
        raise DarError(
            f"the input names {len(named)} forums ({', '.join(named[:3])}), which --forum would merge. {advice}"
        )
    return True


def route_changes(runner: Runner, run: Run) -> Run:
    """Sends what changed to the parts."""
    erasures = runner.collected(exchanges.ERASURES)
    forums = set(erasures["forum"].filter(erasures["is_message_id"]).to_pylist())
    if run.migrates:  # format 1 left erased Message-IDs in other people's rows
        forums |= set(run.erased.table["forum"].to_pylist())
    runner.run(run, run.catalog.parts_of(forums), plan.FIND_ERASED_IDS)
    runner.run(run, range(run.buckets), plan.LOCATE)
    run, boundaries = partition.plan_parts(run, runner.collected(exchanges.THREAD_SAMPLE))
    stages = plan.ASSIGN.given(at=boundaries), plan.UPDATE_INDEX.given(disguises=bool(forums))
    runner.run(run, range(run.buckets), *stages)
    runner.run(run, runner.shards(exchanges.ROUTES, exchanges.REFUSED), plan.ROUTE)
    return run


def merge(runner: Runner, run: Run, *then: Stage) -> None:
    """Merges the changes into their parts, and runs further stages on the same shards."""
    retagged = set(run.catalog.parts) if run.settings.rebuild else run.parts_that_lost_a_file()
    retagged |= set(run.catalog.parts_of(run.profiles))
    rewritten = set(run.catalog.parts) if run.migrates else retagged
    shards = [*runner.shards(exchanges.POSTS, exchanges.PART_EDITS), *(run.part_shards[part] for part in rewritten)]
    runner.run(run, dict.fromkeys(shards), plan.MERGE.given(rewritten=rewritten, retagged=retagged), *then)


def tag(runner: Runner, run: Run) -> None:
    """Merges the changes into their parts, and tags the changed threads."""
    if not run.history:
        merge(runner, run, plan.POOL, plan.FIRST_PASS, plan.SECOND_PASS)
        return
    merge(runner, run, plan.POOL, plan.FIRST_PASS)
    runner.run(run, range(run.buckets), plan.TOP_K_BY_AUTHOR)
    runner.run(run, runner.shards(exchanges.THREADS, exchanges.CHANGED_PARTS), plan.TOP_K_BY_THREAD, plan.SECOND_PASS)
