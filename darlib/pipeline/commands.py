"""The three ways to change an output. Each returns the run's row of `runs`."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from darlib import acts, schema, storage
from darlib.config import TagSettings
from darlib.errors import DarError
from darlib.exchange import Counts
from darlib.ingest import amend, exchanges, profiles
from darlib.output import brake, commit, erasure, layout, record, staging, start
from darlib.output.catalog import find_catalog, read_catalog
from darlib.output.run import Run
from darlib.pipeline import plan, steps
from darlib.pipeline.runner import Engine, Runner
from darlib.pipeline.stage import Job
from darlib.threads import post_names

log = logging.getLogger(__name__)
type _FindChanges = Callable[[Runner, Run], Run]


def tag(
    inputs: Sequence[str], out: str, settings: TagSettings, engine: Engine, only: Job | None = None
) -> dict[str, Any]:
    """With `only`, it runs that job, and raises OtherJobError where the next one has to take over."""
    if not inputs and not settings.rebuild:
        raise DarError("give an input to tag, or --rebuild to tag the stored posts again")

    def find_changes(runner: Runner, run: Run) -> Run:
        run = steps.read_input(runner, run, runner.staging.splits)
        acts.require_known(runner.counts["given_acts"], run.model.info.acts)
        if settings.mode == "full":
            runner.staging.check_inputs_unchanged()
        forums = run.dumps if inputs else [name for name in run.catalog.forums if settings.forum in (None, name)]
        return replace(run, profiles=profiles.changed(run.catalog, settings, forums))

    inputs = [storage.absolute(uri) for uri in inputs]
    return _change(record.Request("tag", inputs), out, settings, engine, find_changes, inputs, only)


def erase(out: str, forum: str, author: str, settings: TagSettings, engine: Engine) -> dict[str, Any]:
    def find_changes(runner: Runner, run: Run) -> Run:
        if forum not in run.catalog.forums:
            raise DarError(f"{out} has no forum {forum!r}. It has: {', '.join(sorted(run.catalog.forums)[:20])}")
        runner.run(run, run.catalog.parts_of([forum]), plan.FIND_AUTHOR.given(author=author))
        rows = runner.collected(exchanges.AUTHORS).to_pylist()
        ids, posts, similar = ({row["id"] for row in rows if row["kind"] == kind} for kind in amend.FOUND)
        ids |= {author, erasure.canonical(author)}
        if others := ", ".join(map(repr, sorted(similar - ids)[:20])):
            log.warning("Not erased: the author ids %s, which have this name or spelling", others)
        runner.run(run, range(run.buckets), plan.REMOVE_AUTHOR.given(forum=forum, ids=[*ids], post_ids=[*posts]))
        return steps.with_erasures(runner, run)

    return _change(record.Request("erase", [], [forum], author), out, settings, engine, find_changes)


def correct(out: str, corrections: pa.Table, source: str, settings: TagSettings, engine: Engine) -> dict[str, Any]:
    """`corrections` has the columns of amend.CORRECTIONS and a row a post. A null withdraws an earlier correction."""
    corrections = schema.conform(schema.columns_of(corrections), amend.CORRECTIONS)
    if len(post_names(corrections).unique()) < len(corrections):
        raise DarError(f"{source} corrects a post twice. Keep one row for each post")

    def find_changes(runner: Runner, run: Run) -> Run:
        runner.run(run, range(run.buckets), plan.CORRECT.given(corrections=corrections, source=source))
        return run

    forums = sorted(corrections["forum"].drop_null().unique().to_pylist())
    request = record.Request("correct", [source], forums, corrections.to_pylist())
    return _change(request, out, settings, engine, find_changes)


def _change(
    request: record.Request,
    out: str,
    settings: TagSettings,
    engine: Engine,
    find_changes: _FindChanges,
    dumps: Sequence[str] = (),
    only: Job | None = None,
) -> dict[str, Any]:
    out = storage.absolute(out)
    with start.locked(out) as lock:
        if not dumps:
            _require_output(out, request, settings)
        run, staged = start.start(out, dumps, settings, request)
        if lock.completed and lock.completed.fingerprint == staged.fingerprint:  # this command was killed in publishing
            staging.discard(staged.uri)
            return record.read(out, lock.completed.run_id)
        with staging.working(staged, settings.dry_run):
            with engine.exchanges(staged.scratch) as folder:
                runner = Runner(engine, folder, plan.INGEST if settings.dry_run else plan.PLAN, staged, only)
                run, counts = steps.route_changes(runner, find_changes(runner, run)), runner.counts
                _check(dumps, run, counts, runner.collected(exchanges.EXAMPLES))
                if settings.dry_run:
                    steps.merge(runner, run)
                else:
                    steps.tag(runner, run)
            if dumps:
                _warn_of_missing_openers(counts)
            row = record.row(request, run, staged.started_at, counts, runner.seconds)
            if settings.dry_run:
                return row
            run, sizes = steps.with_erasures(runner, run), runner.collected(exchanges.PART_SIZES)
            own = [commit.stage(staged.uri, file) for file in commit.own_files(run, counts, sizes, row)]
            commit.sync(staged.uri, own)
            commit.commit(run, staged, runner.files() + own, lock.confirm)
        commit.publish(out)
    return row


def _require_output(out: str, request: record.Request, settings: TagSettings) -> None:
    if request.command == "erase" and not settings.dry_run and not find_catalog(out):
        staging.discard(f"{out}/{layout.STAGING}")  # a first run that was killed has staged the author's posts
    read_catalog(out)


def _check(dumps: Sequence[str], run: Run, counts: Counts, examples: pa.Table) -> None:
    """An empty file is a quiet night. Rows of which none is a post are an accident."""
    reasons = {**counts["left_out"], **counts["set_aside"]}
    is_quiet = reasons.keys() <= {"empty_file"}
    concerns_stored_posts = not reasons.keys().isdisjoint({"stale", "deleted", "erased", "private_message", "whisper"})
    if dumps and not counts["rows"]["tagged"] and not (run.catalog.generation and (is_quiet or concerns_stored_posts)):
        found = brake.itemise(reasons, examples) or "no rows"
        raise DarError(f"found no post to tag in {', '.join(dumps)} ({found}). docs/inputs.md describes the formats")
    brake.check(run, counts, examples)
    if run.settings.mode == "full":
        for forum in (name for name, dump in run.dumps.items() if not run.trusts(dump)):
            log.warning(
                "this dump of %r came before, and others since, so it deletes nothing. "
                "To take it as the truth: --set accept_stale=true",
                forum,
            )
    if missed := counts["absent"].total() - counts["deleted_as_absent"].total():
        log.warning("%d absent posts are kept until another dump lacks them too: they may be unreadable rows", missed)


def _warn_of_missing_openers(counts: Counts) -> None:
    threads = counts["retagged"]["threads"]
    if 2 * (lacking := threads - counts["retagged"]["openers"]) > threads:
        log.warning(
            "%d of the %d threads in this run lack their opening post, so they have no asker or title, and the lists "
            "leave them out. Tag the openers too: Reddit's submissions, for one, are in files of their own",
            lacking,
            threads,
        )
