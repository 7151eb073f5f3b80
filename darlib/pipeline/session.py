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

from darlib import layout, sources, storage
from darlib.config import TagSettings
from darlib.errors import DarError, UnavailableError
from darlib.models.settings import identify, locate, read_files, read_info
from darlib.pipeline import publish
from darlib.pipeline.job import Job


class Plan(msgspec.Struct):
    fingerprint: str
    """Of all that decides the run's result: the inputs' versions, the settings, the model and the stored state."""
    run_id: str
    started_at: datetime
    splits: list[sources.Split]


@contextmanager
def writing(out: str) -> Iterator[None]:
    """Holds the lock, and publishes what is committed: first by a killed run, then by this one."""
    with storage.lock(f"{out}/{layout.LOCK}"):
        publish.finish(out)
        try:
            yield
        except UnavailableError:
            raise
        except (DarError, pa.ArrowInvalid):
            # Nothing is worth resuming: the input must change, or a power cut has torn a staged file.
            publish.discard(out)
            raise
        publish.finish(out)


def plan(out: str, inputs: Sequence[str], settings: TagSettings, *decisive: Any) -> Plan:
    """The stored plan if it is for this very work; else a new one, in an empty staging folder."""
    files = [list(storage.walk(uri)) for uri in inputs]
    for uri, found in zip(inputs, files, strict=True):
        if not found:
            raise DarError(f"{uri}: no such file, or an empty folder")
        if f"{out}/".startswith(f"{uri}/"):
            raise DarError(
                f"the output {out} lies inside the input {uri}, so it would be read as a dump. Choose another --out"
            )
    neutral = msgspec.structs.replace(settings, workers=None, engine="local", cluster=TagSettings().cluster, model=None)
    fingerprint = hashlib.sha256(msgspec.json.encode([files, neutral, decisive], order="sorted")).hexdigest()
    uri = f"{out}/{layout.STAGING}/{layout.PLAN}"
    if storage.exists(uri) and fingerprint.encode() in (content := storage.read(uri)):
        return msgspec.json.decode(content, type=Plan)
    publish.discard(out)
    now = datetime.now(UTC)
    splits = sources.plan(inputs, settings.read, f"{out}/{layout.STAGING}/unpacked") if inputs else []
    fresh = Plan(fingerprint, f"{now:%Y%m%dT%H%M%S%f}-{secrets.token_hex(2)}", now, splits)
    storage.write(uri, msgspec.json.encode(fresh))
    return fresh


def start(out: str, inputs: Sequence[str], settings: TagSettings, *decisive: Any) -> tuple[Job, Plan]:
    """An output keeps its own copy of its model, so that neither an upgrade nor a lost folder changes its tags."""
    catalog = layout.find_catalog(out) or layout.Catalog()
    if not catalog.generation and any(storage.walk(f"{out}/posts")):
        raise DarError(f"{out} holds posts but no {layout.CATALOG}. Restore it, or tag into a new output")
    model = f"{out}/{layout.MODEL}" if catalog.generation and not settings.model else locate(settings.model)
    files, info = read_files(model), read_info(model)
    model_id = identify(files)
    history = (catalog.history if settings.history is None else settings.history) and info.settings.uses_history
    if catalog.generation:
        if info.acts != catalog.acts:
            raise DarError(
                f"{model} has other acts than {out}, and every file of a table has the same columns. Use a new output"
            )
        if (model_id, history) != (catalog.model_id, catalog.history) and not settings.rebuild:
            made = f"model {catalog.model_id} and history {'on' if catalog.history else 'off'}"
            raise DarError(f"{out} was tagged with {made}. Add --rebuild to change that and tag everything again")
    planned = plan(out, inputs, settings, model_id, catalog.generation, *decisive)
    job = Job(out, planned.run_id, settings, catalog, f"{out}/{layout.MODEL}", model_id, history, catalog.buckets)
    if model_id == catalog.model_id:
        return job, planned
    job = replace(job, model=job.staged(layout.MODEL))
    if not storage.exists(f"{job.model}/model.json"):
        for name, content in files.items():
            storage.write(f"{job.model}/{name}", content)
    return job, planned
