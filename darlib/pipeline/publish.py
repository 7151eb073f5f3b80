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

from darlib import layout, schema, storage
from darlib.errors import DarError
from darlib.models.settings import read_info
from darlib.pipeline import brake
from darlib.pipeline.job import Job, Tally
from darlib.pipeline.match import Dump
from darlib.storage import tables

_COMMIT = "commit.json"
_REMEMBERED_INPUTS = 1000


def _catalog(job: Job, tally: Tally, dumps: dict[str, Dump], forums: dict[int, str]) -> layout.Catalog:
    catalog = copy.deepcopy(job.catalog)
    catalog.generation += 1
    catalog.model_id, catalog.acts, catalog.buckets = job.model_id, read_info(job.model).acts, job.buckets
    catalog.history, catalog.secret = job.history, catalog.secret or secrets.token_hex(32)
    for part, (posts, weight) in tally.noted("parts").items():
        catalog.parts[int(part)] = layout.Part(forums[int(part)], posts, weight)
    for name, dump in dumps.items():
        forum = catalog.forums.setdefault(name, layout.Forum())
        forum.newest, forum.sample = dump.high_water or None, brake.sample(tally, name, forum.sample)
        if job.settings.accept_stale or not dump.is_replay:
            fingerprint = brake.fingerprint(tally, name)
            forum.inputs = [*(past for past in forum.inputs if past != fingerprint), fingerprint][-_REMEMBERED_INPUTS:]
        # Deletions that the user let through do not hold up the next thirty nights.
        absent = tally.counted("absent").get(name, 0) * (job.settings.brake.deletions < 1)
        forum.deletions = brake.recent(forum.deletions) + [(time.time(), absent)] * bool(absent)
    return catalog


def _labels(job: Job) -> pa.Table:
    info, rows = read_info(job.model), []
    for act, threshold in zip(info.acts, info.thresholds, strict=True):
        scores = info.metrics.get("acts", {}).get(act, {})
        shares = {name: round(scores[name] / 100, 4) for name in ("precision", "recall") if name in scores}
        rows.append(
            {
                "model_id": job.model_id,
                "act": act,
                "definition": info.definitions.get(act),
                "threshold": threshold,
                "support": scores.get("support"),
            }
            | shares
        )
    return pa.Table.from_pylist(rows, schema.LABELS)


def commit(job: Job, tally: Tally, dumps: dict[str, Dump], forums: dict[int, str], run: dict[str, Any]) -> None:
    assembled = sum(posts for posts, _ in tally.noted("parts").values())
    if tally.counted("written").get("posts", 0) != assembled:
        raise DarError(
            f"{job.out}/posts does not agree with the stored input. Run `dar tag --rebuild` to write it anew"
        )
    if job.model_id != job.catalog.model_id:
        tables.write_parquet(job.staged(f"labels/{job.model_id}.parquet"), _labels(job))
    if not job.catalog.generation:  # so that a glob over each table always finds a file
        tables.write_parquet(job.staged("set_aside/none.parquet"), schema.SET_ASIDE.empty_table())
    storage.write(job.staged(layout.CATALOG), msgspec.json.encode(_catalog(job, tally, dumps, forums)))
    tables.write_parquet(job.staged(f"runs/{job.run_id}.parquet", "last"), pa.Table.from_pylist([run], schema.RUNS))
    obsolete = [] if job.history else ["_state/history"]
    storage.write(f"{job.staging.uri}/{_COMMIT}", msgspec.json.encode(obsolete))


def finish(out: str) -> None:
    """Completes a committed run, if there is one. Safe to kill and to repeat."""
    staging = f"{out}/{layout.STAGING}"
    if not storage.exists(f"{staging}/{_COMMIT}"):
        return
    # Interim files lack the posts that move, so that no post is ever in two files. The run's row comes last.
    for wave in ("interim", "final", "last"):
        folder = f"{staging}/{wave}"
        sources = [file.uri for file in storage.walk(folder) if not file.uri.endswith(".tmp")]
        with ThreadPoolExecutor(16 if storage.is_s3(out) else 1) as pool:
            list(pool.map(storage.move, sources, [out + source.removeprefix(folder) for source in sources]))
    for path in msgspec.json.decode(storage.read(f"{staging}/{_COMMIT}")):
        storage.delete(f"{out}/{path}")
    discard(out)


def discard(out: str) -> None:
    """The plan goes first, so that what a kill leaves of the rest is never resumed."""
    storage.delete(f"{out}/{layout.STAGING}/{layout.PLAN}")
    storage.delete(f"{out}/{layout.STAGING}")
