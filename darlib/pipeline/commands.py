"""The three ways to change an output. Each returns the run's row of `runs`."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from darlib import hashing, layout, storage
from darlib.config import TagSettings
from darlib.errors import DarError
from darlib.pipeline import brake, publish, session, stages
from darlib.pipeline.erasure import Erased
from darlib.pipeline.job import Job
from darlib.pipeline.runner import Engine, Phase, Runner

_NO_INPUT = stages.Input([], {})


def tag(
    inputs: Sequence[str], out: str, settings: TagSettings, engine: Engine, phase: Phase | None = None
) -> dict[str, Any]:
    """With `phase`, raises OtherPhaseError where the next job has to take over."""
    inputs, out = [storage.absolute(uri) for uri in inputs], storage.absolute(out)
    if not inputs:
        if not settings.rebuild:
            raise DarError("give an input to tag, or --rebuild to tag the stored posts again")
        layout.read_catalog(out)
    with session.writing(out):
        job, plan = session.start(out, inputs, settings)
        runner = Runner(engine, job.staging, phase)
        job, given = stages.ingest(runner, job, plan.splits)
        forums = stages.place_rows(runner, job, given)
        brake.check(job, runner.tally)
        if not forums and not job.catalog.parts:
            raise DarError(f"found no post to tag in {', '.join(inputs)}")
        if settings.dry_run:
            stages.assemble_parts(runner, job, forums)
            publish.discard(out)
            return _run_row("tag", inputs, job, plan, runner)
        stages.tag_parts(runner, job, forums)
        row = _run_row("tag", inputs, job, plan, runner)
        publish.commit(job, runner.tally, given.dumps, forums, row)
    return row


def erase(out: str, forum: str, author: str, settings: TagSettings, engine: Engine) -> dict[str, Any]:
    out = storage.absolute(out)
    layout.read_catalog(out)
    with session.writing(out):
        job, plan = session.start(out, [], settings, "erase", forum, author)
        if forum not in job.catalog.forums:
            raise DarError(f"{out} has no forum {forum!r}. It has: {', '.join(sorted(job.catalog.forums)[:20])}")
        runner = Runner(engine, job.staging)
        runner.step(stages.MATCH_AUTHOR, range(job.buckets), job, forum, author)
        forums = stages.place_rows(runner, job, _NO_INPUT)
        stages.tag_parts(runner, job, forums)
        erased = Erased.load(job)
        digests = erased.digests("author", pa.array([forum]), pa.array([author])).to_pylist()
        erased.including(forum, digests + runner.tally.noted("erased")[forum]).stage(job)
        row = _run_row("erase", [], job, plan, runner) | {"forums": [forum]}
        publish.commit(job, runner.tally, {}, forums, row)
    return row


def correct(out: str, corrections: pa.Table, source: str, settings: TagSettings, engine: Engine) -> dict[str, Any]:
    """`corrections` has messages.CORRECTIONS' columns and a row a post. A null correction withdraws an earlier one."""
    out = storage.absolute(out)
    layout.read_catalog(out)
    with session.writing(out):
        job, plan = session.start(out, [], settings, "correct", corrections.to_pylist())
        runner = Runner(engine, job.staging)
        job.staging.send(
            "corrections", 0, corrections, job.bucket_of(hashing.key(corrections["forum"], corrections["post_id"]))
        )
        unknown = runner.step(stages.MATCH_CORRECTIONS, range(job.buckets), job).noted("unknown_posts")["all"]
        if unknown:
            raise DarError(
                f"{source} names posts that {out} does not hold, such as {min(unknown)!r}. Nothing was changed"
            )
        forums = stages.place_rows(runner, job, _NO_INPUT)
        stages.tag_parts(runner, job, forums)
        row = _run_row("correct", [source], job, plan, runner) | {"forums": sorted(set(forums.values()))}
        publish.commit(job, runner.tally, {}, forums, row)
    return row


def _run_row(command: str, inputs: Sequence[str], job: Job, plan: session.Plan, runner: Runner) -> dict[str, Any]:
    tally = runner.tally
    newest = max(tally.noted("newest_post").get("all", [0]))
    return {
        "run_id": job.run_id,
        "command": command,
        "started_at": plan.started_at,
        "finished_at": datetime.now(UTC),
        "engine": job.settings.engine,
        "mode": job.settings.mode,
        "inputs": list(inputs),
        "forums": sorted(tally.counted("forum_rows")),
        "model_id": job.model_id,
        **{f"rows_{name}": tally.counted("rows").get(name, 0) for name in ("in", "tagged")},
        **{f"rows_{name}": tally.total(name) for name in ("left_out", "set_aside")},
        **{name: tally.counted(name) for name in ("left_out", "set_aside")},
        **{f"posts_{name}": tally.counted("posts").get(name, 0) for name in ("new", "changed", "deleted")},
        "posts_retagged": tally.total("retagged_posts"),
        "threads_retagged": tally.total("retagged_threads"),
        "newest_post_at": datetime.fromtimestamp(newest / 1e6, UTC) if newest else None,
        "act_counts": tally.counted("acts"),
        "words": tally.counted("words").get("all", 0),
        "unknown_words": tally.counted("words").get("unknown", 0),
        "stage_seconds": runner.seconds,
    }
