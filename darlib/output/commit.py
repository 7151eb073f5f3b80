"""Makes a run's staged files the output.

Until the commit file is written, the output is untouched. After that, whichever writer comes next finishes the moves.
"""

import copy
import secrets
import time
import uuid
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, get_args

import msgspec
import pyarrow as pa

from darlib import schema, storage
from darlib.errors import DarError
from darlib.exchange import Counts, OutputFile, Wave
from darlib.output import brake, layout, staging
from darlib.output.catalog import Catalog, Forum, Part
from darlib.output.run import Run
from darlib.storage import tables

_REMEMBERED_INPUTS = 1000


class StagedFile(NamedTuple):
    wave: str
    path: str
    """Under the output."""
    name: str
    """Under the staging folder."""


class Commit(msgspec.Struct):
    run_id: str
    fingerprint: str
    """That of its staging folder."""
    obsolete: list[str]
    """What to delete under the output."""
    migrates: bool = False
    files: list[StagedFile] | None = None
    """Release 0.1.0 named none. It staged each file under its wave and path."""


def stage(folder: str, file: OutputFile) -> StagedFile:
    """Each gets a name of its own, so a task that runs twice cannot replace what its first run wrote."""
    name = f"files/{uuid.uuid4().hex}"
    storage.write(f"{folder}/{name}", memoryview(file.content), durable=False)
    return StagedFile(file.wave, file.path, name)


def sync(folder: str, files: list[StagedFile]) -> None:
    """Makes staged files survive a power cut."""
    storage.sync([f"{folder}/{file.name}" for file in files])


def _catalog(run: Run, counts: Counts, sizes: pa.Table) -> Catalog:
    catalog = copy.deepcopy(run.catalog)
    catalog.generation += 1
    catalog.format, catalog.erased = schema.OUTPUT_FORMAT, len(run.erased.table)
    catalog.model_id, catalog.acts, catalog.buckets = run.model.id, run.model.info.acts, run.buckets
    catalog.history, catalog.secret = run.history, catalog.secret or secrets.token_hex(32)
    for size in sizes.to_pylist():
        catalog.parts[size["part"]] = Part(run.part_forums[size["part"]], size["posts"], size["weight"])
    for name, dump in run.dumps.items():
        forum = catalog.forums.setdefault(name, Forum())
        forum.newest, forum.sample = dump.high_water or None, brake.sample(dump.sample, forum.sample)
        if run.trusts(dump):
            others = [past for past in forum.inputs if past != dump.fingerprint]
            forum.inputs = [*others, dump.fingerprint][-_REMEMBERED_INPUTS:]
        forum.deletions = brake.recent(forum.deletions)
        # Deletions that the user let through do not hold up the next thirty nights.
        if (deleted := counts["deleted_as_absent"][name]) and run.settings.brake.deletions < 1:
            forum.deletions.append((time.time(), deleted))
    for name, profile in run.profiles.items():
        catalog.forums[name].profile = profile
    return catalog


def _labels(run: Run) -> pa.Table:
    info, rows = run.model.info, []
    for act, threshold in zip(info.acts, info.thresholds, strict=True):
        scores = info.metrics.get("acts", {}).get(act, {})
        shares = {name: round(scores[name] / 100, 4) for name in ("precision", "recall") if name in scores}
        row = {"model_id": run.model.id, "act": act, "definition": info.definitions.get(act), "threshold": threshold}
        rows.append(row | shares | {"support": scores.get("support")})
    return pa.Table.from_pylist(rows, schema.LABELS)


def own_files(run: Run, counts: Counts, sizes: pa.Table, row: dict[str, Any]) -> Iterator[OutputFile]:
    """The files that no task writes. `sizes` are those of the changed parts, and `row` is the run's in `runs`."""
    if row["rows_in"] != row["rows_tagged"] + row["rows_left_out"] + row["rows_set_aside"]:
        raise DarError("the run's rows do not add up, so nothing was published. Run again")
    if counts["written"]["posts"] != sum(sizes["posts"].to_pylist()):
        raise DarError(f"{run.out}/posts does not agree with the stored input. Run `dar tag --rebuild` to mend it")
    if run.erased.is_changed:
        yield OutputFile(layout.ERASED, tables.to_arrow(run.erased.table))
    if run.model.id != run.catalog.model_id:
        yield OutputFile(f"labels/{run.model.id}.parquet", tables.to_parquet(_labels(run)))
    if not run.catalog.generation:  # so that a glob over each table always finds a file
        yield OutputFile("set_aside/none.parquet", tables.to_parquet(schema.SET_ASIDE.empty_table()))
    yield OutputFile(layout.CATALOG, msgspec.json.encode(_catalog(run, counts, sizes)), "catalog")
    yield OutputFile(layout.run_file(run.id), tables.to_parquet(pa.Table.from_pylist([row], schema.RUNS)), "run")


def commit(run: Run, staged: staging.Staging, files: list[StagedFile], confirm_lock: Callable[[], object]) -> None:
    """Only these files are published, whatever else lies in the staging folder."""
    if run.model.id != run.catalog.model_id:
        files = [*files, *(StagedFile("final", f"{layout.MODEL}/{name}", f"model/{name}") for name in run.model.files)]
    if {f"{staged.uri}/{file.name}" for file in files} - {file.uri for file in storage.walk(staged.uri)}:
        raise DarError(f"files went missing in {staged.uri}, so nothing was published. Run again")
    storage.sync([f"{staged.uri}/files"])
    committed = Commit(run.id, staged.fingerprint, [] if run.history else ["_state/history"], run.migrates, files)
    # It is written in staging and then moved, so that a kill leaves no draft among the state.
    storage.write(draft := f"{staged.uri}/commit", msgspec.json.encode(committed))
    confirm_lock()
    storage.move([draft], [f"{run.out}/{layout.COMMIT}"])


def _still_staged(committed: Commit, folder: str) -> list[StagedFile]:
    """The files of a commit that have not been moved yet."""
    names = {file.uri.removeprefix(f"{folder}/") for file in storage.walk(folder) if not file.uri.endswith(".tmp")}
    if committed.files is None:
        return [StagedFile(*name.partition("/")[::2], name) for name in names]
    return [file for file in committed.files if file.name in names]


def publish(out: str) -> Commit | None:
    """Completes a committed run, if there is one. It is safe to kill and to repeat."""
    if not storage.exists(uri := f"{out}/{layout.COMMIT}"):
        return None
    committed, folder = msgspec.json.decode(storage.read(uri), type=Commit), f"{out}/{layout.STAGING}"
    files = sorted(_still_staged(committed, folder), reverse=True)
    for wave in get_args(Wave):
        due = [file for file in files if file.wave == wave]
        # Most readers take a table's columns from its first file, so in a migration that one gets new columns last.
        for some in ([file] for file in due) if committed.migrates else [due]:
            storage.move([f"{folder}/{file.name}" for file in some], [f"{out}/{file.path}" for file in some])
    for path in committed.obsolete:
        storage.delete(f"{out}/{path}")
    staging.discard(folder)
    storage.delete(uri)
    return committed
