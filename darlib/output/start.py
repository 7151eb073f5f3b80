"""How a writer takes hold of an output: the lock, the model, and a staging folder."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from darlib import storage
from darlib.config import TagSettings
from darlib.errors import DarError
from darlib.models.settings import identify, locate, read_files, read_info
from darlib.output import commit, erasure, layout, staging
from darlib.output.catalog import Catalog, find_catalog
from darlib.output.run import Run, RunModel


class Lock(NamedTuple):
    confirm: Callable[[], object]
    """Returns only if the lock is still held."""
    completed: commit.Commit | None
    """The run that had been killed while publishing, if there was one. It is now complete."""


@contextmanager
def locked(out: str) -> Iterator[Lock]:
    if storage.exists(out):
        raise DarError(f"{out} is a file. An output is a folder: choose another --out")
    with storage.lock(f"{out}/{layout.LOCK}") as confirm:
        find_catalog(out)  # refuses an unknown format before anything is moved
        staging.discard(f"{out}/{layout.staging(dry_run=True)}")
        yield Lock(confirm, commit.publish(out))


def start(out: str, inputs: Sequence[str], settings: TagSettings, *decisive: Any) -> tuple[Run, staging.Staging]:
    """An output keeps its own copy of its model, so that neither an upgrade nor a lost folder changes its tags."""
    catalog, own_model = find_catalog(out) or Catalog(), f"{out}/{layout.MODEL}"
    if not catalog.generation and any(storage.walk(f"{out}/posts")):
        raise DarError(f"{out} holds posts but no {layout.CATALOG}. Restore it, or tag into a new output")
    uri = own_model if catalog.generation and not settings.model else locate(settings.model)
    files, info = read_files(uri), read_info(uri)
    model_id = identify(files)
    history = (catalog.history if settings.history is None else settings.history) and info.settings.uses_history
    if catalog.generation and info.acts != catalog.acts:
        raise DarError(f"{uri} has other acts than {out}, and a table's columns cannot change. Use a new output")
    if catalog.generation and (model_id, history) != (catalog.model_id, catalog.history) and not settings.rebuild:
        made = f"model {catalog.model_id} and history {'on' if catalog.history else 'off'}"
        raise DarError(f"{out} was tagged with {made}. Add --rebuild to change that and tag everything again")
    erased = erasure.load(out, catalog, settings.accept_lost_erasures)

    staged = staging.prepare(out, inputs, settings, model_id, *decisive)
    if model_id == catalog.model_id:
        uri = own_model
    elif not settings.dry_run and not storage.exists(f"{(uri := f'{staged.uri}/model')}/model.json"):
        for name, content in files.items():
            storage.write(f"{uri}/{name}", content)
    model = RunModel(uri, model_id, info, list(files))
    return Run(out, staged.run_id, settings, catalog, erased, model, history, catalog.buckets), staged
