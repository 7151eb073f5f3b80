"""One writer's hold on an output: the lock, the model, and a staging folder that is resumed or started afresh."""

import hashlib
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import msgspec
import pyarrow as pa

from darlib import readers, storage
from darlib.config import TagSettings
from darlib.errors import DarError, UnavailableError
from darlib.models.settings import identify, locate, read_files, read_info
from darlib.output import commit as publish
from darlib.output import layout
from darlib.output.run import Job
from darlib.schema import OUTPUT_FORMAT


class Plan(msgspec.Struct):
    fingerprint: str
    """Of all that decides the run's result: the inputs' versions, the settings and the model."""
    run_id: str
    started_at: datetime
    splits: list[readers.Split]
    divided: list[storage.File]
    """The files that several tasks read."""

    def check_inputs_unchanged(self) -> None:
        """Stretches of two versions of a file do not add up to either, so posts would seem absent."""
        for file in self.divided:
            if list(storage.walk(file.uri)) != [file]:
                raise DarError(f"{file.uri} changed while it was being read. Run again once the export has finished")


@contextmanager
def locked(out: str) -> Iterator[publish.Commit | None]:
    """Holds the lock. Yields the run that had been killed while publishing, if there was one; it is now complete."""
    if storage.exists(out):
        raise DarError(f"{out} is a file. An output is a folder: choose another --out")
    with storage.lock(f"{out}/{layout.LOCK}"):
        layout.find_catalog(out)  # refuses an unknown format before anything is moved
        storage.delete(f"{out}/{layout.staging(dry_run=True)}")
        yield publish.finish(out)


@contextmanager
def resumable(out: str, dry_run: bool = False) -> Iterator[None]:
    """After a failure, keeps the staged work only if the same command can go on with it."""
    try:
        yield
    except UnavailableError:
        raise
    except DarError:
        publish.discard(out, dry_run)
        raise
    except pa.ArrowInvalid as error:  # staged files are not synced, so a power cut can tear one
        publish.discard(out, dry_run)
        raise DarError(f"the work staged in {out} could not be read, and was removed: {error}. Run again") from error
    finally:
        if dry_run:
            publish.discard(out, dry_run)


@contextmanager
def writing(out: str) -> Iterator[None]:
    with locked(out), resumable(out):
        yield


def _files(out: str, inputs: Sequence[str]) -> list[storage.File]:
    files = []
    for uri in inputs:
        if f"{out}/".startswith(f"{uri.rstrip('/')}/"):
            raise DarError(f"the output {out} lies inside the input {uri}, and would be read too. Choose another --out")
        if not (found := list(storage.walk(uri))):
            raise DarError(f"{uri}: no such file, or an empty folder")
        files += found
    return files


def plan(out: str, inputs: Sequence[str], settings: TagSettings, *decisive: Any) -> Plan:
    """The stored plan if it is for this very work; else a new one, in an empty staging folder.

    Any other run that publishes empties that folder first, so a stored plan always fits the stored state.
    """
    files, staging = _files(out, inputs), f"{out}/{layout.staging(settings.dry_run)}"
    neutral = msgspec.structs.replace(settings.unplaced(), model=None)
    fingerprint = hashlib.sha256(
        msgspec.json.encode([files, neutral, decisive, OUTPUT_FORMAT], order="sorted")
    ).hexdigest()
    uri = f"{staging}/{layout.PLAN}"
    if storage.exists(uri) and fingerprint.encode() in (content := storage.read(uri)):
        return msgspec.json.decode(content, type=Plan)
    splits = readers.plan(inputs, settings.read) if inputs else []
    spanned = {part.uri for split in splits for part in split.parts if part.span}
    now = datetime.now(UTC)
    run_id = f"{now:%Y%m%dT%H%M%S%f}-{secrets.token_hex(2)}"
    fresh = Plan(fingerprint, run_id, now, splits, [file for file in files if file.uri in spanned])
    publish.discard(out, settings.dry_run)
    storage.write(uri, msgspec.json.encode(fresh))
    return fresh


def start(out: str, inputs: Sequence[str], settings: TagSettings, *decisive: Any) -> tuple[Job, Plan]:
    """An output keeps its own copy of its model, so that neither an upgrade nor a lost folder changes its tags."""
    catalog, own_model = layout.find_catalog(out) or layout.Catalog(), f"{out}/{layout.MODEL}"
    if not catalog.generation and any(storage.walk(f"{out}/posts")):
        raise DarError(f"{out} holds posts but no {layout.CATALOG}. Restore it, or tag into a new output")
    model = own_model if catalog.generation and not settings.model else locate(settings.model)
    files, info = read_files(model), read_info(model)
    model_id = identify(files)
    history = (catalog.history if settings.history is None else settings.history) and info.settings.uses_history
    if catalog.generation and info.acts != catalog.acts:
        raise DarError(f"{model} has other acts than {out}, and a table's columns cannot change. Use a new output")
    if catalog.generation and (model_id, history) != (catalog.model_id, catalog.history) and not settings.rebuild:
        made = f"model {catalog.model_id} and history {'on' if catalog.history else 'off'}"
        raise DarError(f"{out} was tagged with {made}. Add --rebuild to change that and tag everything again")

    planned = plan(out, inputs, settings, model_id, *decisive)
    job = Job(out, planned.run_id, settings, catalog, own_model, model_id, history, catalog.buckets)
    if model_id == catalog.model_id:
        return job, planned
    if settings.dry_run:
        return replace(job, model=model), planned
    job = replace(job, model=job.staged(layout.MODEL))
    if not storage.exists(f"{job.model}/model.json"):
        for name, content in files.items():
            storage.write(f"{job.model}/{name}", content)
    return job, planned
