"""Makes a run's staged files the output.

Until the commit file is written, the output is untouched. After that, whichever writer comes next finishes the moves.
"""

import copy
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import msgspec
import pyarrow as pa

from darlib import schema, storage
from darlib.errors import DarError
from darlib.ingest.staleness import Dump
from darlib.models.settings import read_info
from darlib.output import brake, erasure, layout
from darlib.output.run import Job, Tally
from darlib.storage import tables

_REMEMBERED_INPUTS = 1000


class Commit(msgspec.Struct):
    run_id: str
    fingerprint: str
    """Its plan's."""
    obsolete: list[str]
    """What to delete under the output."""
    migrates: bool = False


def _catalog(job: Job, tally: Tally, dumps: dict[str, Dump], forums: dict[int, str]) -> layout.Catalog:
    catalog = copy.deepcopy(job.catalog)
    catalog.generation += 1
    catalog.format, catalog.erased = schema.OUTPUT_FORMAT, len(erasure.Erased.load(job).table)
    catalog.model_id, catalog.acts, catalog.buckets = job.model_id, read_info(job.model).acts, job.buckets
    catalog.history, catalog.secret = job.history, catalog.secret or secrets.token_hex(32)
    for part, (posts, weight) in tally.noted("parts").items():
        catalog.parts[int(part)] = layout.Part(forums[int(part)], posts, weight)
    for name, dump in dumps.items():
        forum = catalog.forums.setdefault(name, layout.Forum())
        forum.newest, forum.sample = dump.high_water or None, brake.sample(tally, name, forum.sample)
        if job.settings.accept_stale or not dump.is_replay:
            others = [past for past in forum.inputs if past != dump.fingerprint]
            forum.inputs = [*others, dump.fingerprint][-_REMEMBERED_INPUTS:]
        forum.deletions = brake.recent(forum.deletions)
        # Deletions that the user let through do not hold up the next thirty nights.
        if (deleted := tally.counted("deleted_as_absent").get(name)) and job.settings.brake.deletions < 1:
            forum.deletions.append((time.time(), deleted))
    for name, profile in job.profiles.items():
        catalog.forums[name].profile = profile
    return catalog


def _labels(job: Job) -> pa.Table:
    info, rows = read_info(job.model), []
    for act, threshold in zip(info.acts, info.thresholds, strict=True):
        scores = info.metrics.get("acts", {}).get(act, {})
        shares = {name: round(scores[name] / 100, 4) for name in ("precision", "recall") if name in scores}
        row = {"model_id": job.model_id, "act": act, "definition": info.definitions.get(act), "threshold": threshold}
        rows.append(row | shares | {"support": scores.get("support")})
    return pa.Table.from_pylist(rows, schema.LABELS)


def commit(
    job: Job, tally: Tally, dumps: dict[str, Dump], forums: dict[int, str], run: dict[str, Any], fingerprint: str
) -> None:
    if run["rows_in"] != run["rows_tagged"] + run["rows_left_out"] + run["rows_set_aside"]:
        raise DarError(f"rows went missing in {job.staging.uri}, so nothing was published. Run again")
    if tally.counted("written").get("posts", 0) != sum(posts for posts, _ in tally.noted("parts").values()):
        raise DarError(f"{job.out}/posts does not agree with the stored input. Run `dar tag --rebuild` to mend it")
    erasure.remember(job, tally)
    if job.model_id != job.catalog.model_id:
        tables.write_parquet(job.staged(f"labels/{job.model_id}.parquet"), _labels(job))
    if not job.catalog.generation:  # so that a glob over each table always finds a file
        tables.write_parquet(job.staged("set_aside/none.parquet"), schema.SET_ASIDE.empty_table())
    storage.write(job.staged(layout.CATALOG, "catalog"), msgspec.json.encode(_catalog(job, tally, dumps, forums)))
    tables.write_parquet(job.staged(layout.run_file(job.run_id), "run"), pa.Table.from_pylist([run], schema.RUNS))
    obsolete = [] if job.history else ["_state/history"]
    # Written in staging and then moved, so that a kill leaves no draft among the state.
    committed = Commit(job.run_id, fingerprint, obsolete, job.migrates)
    storage.write(draft := job.staged(layout.COMMIT, "commit"), msgspec.json.encode(committed))
    storage.move(draft, f"{job.out}/{layout.COMMIT}")


def finish(out: str) -> Commit | None:
    """Completes a committed run, if there is one. Safe to kill and to repeat."""
    if not storage.exists(uri := f"{out}/{layout.COMMIT}"):
        return None
    committed = msgspec.json.decode(storage.read(uri), type=Commit)
    # Interim files lack the posts that move, so that no post is ever in two files.
    for wave in ("interim", "final", "catalog", "run"):
        folder = f"{out}/{layout.STAGING}/{wave}"
        sources = [file.uri for file in storage.walk(folder) if not file.uri.endswith(".tmp")]
        # Most readers take a table's columns from its first file, so in a migration that one gets new columns last.
        sources.sort(reverse=committed.migrates)
        with ThreadPoolExecutor(1 if committed.migrates else 16) as pool:
            list(pool.map(storage.move, sources, [out + source.removeprefix(folder) for source in sources]))
    for path in committed.obsolete:
        storage.delete(f"{out}/{path}")
    discard(out)
    storage.delete(uri)
    return committed


def discard(out: str, dry_run: bool = False) -> None:
    """The plan goes first, so that what a kill leaves of the rest is never resumed."""
    storage.delete(f"{out}/{layout.staging(dry_run)}/{layout.PLAN}")
    storage.delete(f"{out}/{layout.staging(dry_run)}")
