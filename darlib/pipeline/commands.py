"""The three ways to change an output. Each returns the run's row of `runs`."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from darlib import acts, hashing, schema, storage
from darlib import exchanges as messages
from darlib.config import TagSettings
from darlib.errors import DarError
from darlib.ingest import profiles
from darlib.ingest.compare import Input
from darlib.models.settings import read_info
from darlib.output import brake, erasure, layout, record
from darlib.output import commit as publish
from darlib.output.run import Job, Tally
from darlib.pipeline import plan as stages
from darlib.pipeline import session
from darlib.pipeline.runner import Engine, Phase, Runner
from darlib.pipeline.session import Plan
from darlib.threads import post_names

log = logging.getLogger(__name__)
_NO_INPUT = Input([], {})
_Match = Callable[[Runner, Job, Plan], tuple[Job, Input]]
"""Runs the stages that find what a command changes."""


def tag(
    inputs: Sequence[str], out: str, settings: TagSettings, engine: Engine, phase: Phase | None = None
) -> dict[str, Any]:
    """With `phase`, raises OtherPhaseError where the next job has to take over."""
    if not inputs and not settings.rebuild:
        raise DarError("give an input to tag, or --rebuild to tag the stored posts again")

    def match(runner: Runner, job: Job, plan: Plan) -> tuple[Job, Input]:
        job, given = stages.ingest(runner, job, plan.splits)
        acts.require_known(runner.tally.counted("given_acts"), read_info(job.model).acts)
        if settings.mode == "full":
            plan.check_inputs_unchanged()
        forums = given.dumps if inputs else [name for name in job.catalog.forums if settings.forum in (None, name)]
        return replace(job, profiles=profiles.changed(job.catalog, settings, forums)), given

    inputs = [storage.absolute(uri) for uri in inputs]
    return _run(record.Request("tag", inputs), out, settings, engine, match, inputs, phase)


def erase(out: str, forum: str, author: str, settings: TagSettings, engine: Engine) -> dict[str, Any]:
    def match(runner: Runner, job: Job, plan: Plan) -> tuple[Job, Input]:
        if forum not in job.catalog.forums:
            raise DarError(f"{out} has no forum {forum!r}. It has: {', '.join(sorted(job.catalog.forums)[:20])}")
        found = runner.step(stages.FIND_AUTHOR, list(job.parts_of([forum])), job, forum, author).noted("author")
        ids, posts = sorted({author, erasure.canonical(author), *found.get("ids", [])}), found.get("posts", [])
        if others := sorted(set(found.get("similar_ids", [])) - set(ids)):
            log.warning(
                "Not erased: the author ids %s, which have this name or spelling", ", ".join(map(repr, others[:20]))
            )
        erasure.remember(job, runner.step(stages.MATCH_AUTHOR, range(job.buckets), job, forum, ids, posts))
        return job, _NO_INPUT

    return _run(record.Request("erase", [], [forum], author), out, settings, engine, match)


def correct(out: str, corrections: pa.Table, source: str, settings: TagSettings, engine: Engine) -> dict[str, Any]:
    """`corrections` has messages.CORRECTIONS' columns and a row a post. A null correction withdraws an earlier one."""
    corrections = schema.conform(schema.columns_of(corrections), messages.CORRECTIONS)
    if len(post_names(corrections).unique()) < len(corrections):
        raise DarError(f"{source} corrects a post twice. Keep one row for each post")

    def match(runner: Runner, job: Job, plan: Plan) -> tuple[Job, Input]:
        buckets = job.bucket_of(hashing.key(corrections["forum"], corrections["post_id"]))
        job.staging.send("corrections", 0, corrections, buckets)
        if unknown := runner.step(stages.MATCH_CORRECTIONS, range(job.buckets), job).noted("unknown_posts")["all"]:
            raise DarError(
                f"{source} names posts that {out} does not hold, such as {min(unknown)!r}. Nothing was changed"
            )
        return job, _NO_INPUT

    forums = sorted(corrections["forum"].drop_null().unique().to_pylist())
    return _run(record.Request("correct", [source], forums, corrections.to_pylist()), out, settings, engine, match)


def _run(
    request: record.Request,
    out: str,
    settings: TagSettings,
    engine: Engine,
    match: _Match,
    dumps: Sequence[str] = (),
    phase: Phase | None = None,
) -> dict[str, Any]:
    out = storage.absolute(out)
    with session.locked(out) as completed:
        if not dumps:
            _require_output(out, request, settings)
        job, plan = session.start(out, dumps, settings, request)
        if completed and completed.fingerprint == plan.fingerprint:  # this very command was killed while publishing
            publish.discard(out)
            return record.read(out, completed.run_id)
        with session.resumable(out, settings.dry_run):
            erasure.require_list(job)
            runner = Runner(engine, job.staging, phase)
            job, given = match(runner, job, plan)
            forums = stages.place_rows(runner, job, given)
            if dumps:
                _require_posts(dumps, job, runner.tally)
            brake.check(job, runner.tally)
            _warn(job, given, runner.tally)
            parts = stages.assemble_parts(runner, job, forums)
            if dumps:
                _warn_of_missing_openers(runner.tally)
            if settings.dry_run:
                return record.row(request, job, plan.started_at, runner)
            stages.tag_parts(runner, job, forums, parts)
            row = record.row(request, job, plan.started_at, runner)
            publish.commit(job, runner.tally, given.dumps, forums, row, plan.fingerprint)
        publish.finish(out)
    return row


def _require_output(out: str, request: record.Request, settings: TagSettings) -> None:
    if request.command == "erase" and not settings.dry_run and not layout.find_catalog(out):
        publish.discard(out)  # a first run that was killed has staged the author's posts
    layout.read_catalog(out)


def _require_posts(inputs: Sequence[str], job: Job, tally: Tally) -> None:
    """An empty file is a quiet night. Rows of which none is a post are an accident."""
    reasons = tally.counted("left_out") | tally.counted("set_aside")
    is_quiet = reasons.keys() <= {"empty_file"}
    concerns_stored_posts = not reasons.keys().isdisjoint({"stale", "deleted", "erased", "private_message", "whisper"})
    if not tally.counted("rows").get("tagged") and not (job.catalog.generation and (is_quiet or concerns_stored_posts)):
        found = brake.itemise(reasons, tally) or "no rows"
        raise DarError(f"found no post to tag in {', '.join(inputs)} ({found}). docs/inputs.md describes the formats")


def _warn_of_missing_openers(tally: Tally) -> None:
    lacking, threads = tally.total("threads_without_opener"), tally.total("retagged_threads")
    if 2 * lacking > threads:
        log.warning(
            "%d of the %d threads in this run lack their opening post, so they have no asker or title, and the lists "
            "leave them out. Tag the openers too: Reddit's submissions, for one, are in files of their own",
            lacking,
            threads,
        )


def _warn(job: Job, given: Input, tally: Tally) -> None:
    if job.settings.mode == "full" and not job.settings.accept_stale:
        for forum in (name for name, dump in given.dumps.items() if dump.is_replay):
            log.warning(
                "this dump of %r came before, and others since, so it deletes nothing. "
                "To take it as the truth: --set accept_stale=true",
                forum,
            )
    if missed := tally.total("absent") - tally.total("deleted_as_absent"):
        log.warning("%d absent posts are kept until another dump lacks them too: they may be unreadable rows", missed)
