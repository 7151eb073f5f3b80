"""Where a run works until it publishes: a staging folder under the output, and a private local scratch folder.

The staging folder holds the files to publish, and what the four jobs of a cluster run hand to each other.
"""

import hashlib
import os
import re
import secrets
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

import msgspec

from darlib import readers, storage
from darlib.config import TagSettings
from darlib.errors import DarError, UnavailableError
from darlib.output import layout
from darlib.schema import OUTPUT_FORMAT

JOURNAL = "journal"
"""The file that says which stages have finished."""
_SCRATCH = re.compile(r"darlib-scratch-[0-9a-f]{16}")


class Staging(msgspec.Struct):
    """The staging folder's manifest."""

    uri: str
    scratch: str
    fingerprint: str
    """Of all that decides the run's result: the inputs' versions, the settings and the model."""
    run_id: str
    started_at: datetime
    splits: list[readers.Split]
    divided: list[storage.File]
    """The files that several tasks read."""

    def check_inputs_unchanged(self) -> None:
        """Pieces of two versions of a file do not add up to either, so posts would seem absent."""
        for file in self.divided:
            if list(storage.walk(file.uri)) != [file]:
                raise DarError(f"{file.uri} changed while it was being read. Run again once the export has finished")


def _files(out: str, inputs: Sequence[str]) -> list[storage.File]:
    files = []
    for uri in inputs:
        if f"{out}/".startswith(f"{uri.rstrip('/')}/"):
            raise DarError(f"the output {out} lies inside the input {uri}, and would be read too. Choose another --out")
        if not (found := list(storage.walk(uri))):
            raise DarError(f"{uri}: no such file, or an empty folder")
        files += found
    return files


def _stored(uri: str) -> Staging | None:
    """None also for the manifest of release 0.1.0, whose runs had no scratch folder."""
    with suppress(FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
        return msgspec.json.decode(storage.read(f"{uri}/{layout.MANIFEST}"), type=Staging)
    return None


def _is_own(scratch: str) -> bool:
    """Its name comes from a file, and its parent may be everyone's, so it is checked before it is used or deleted."""
    is_named_so = _SCRATCH.fullmatch(os.path.basename(scratch))
    return bool(is_named_so) and os.path.lexists(scratch) and os.lstat(scratch).st_uid == os.getuid()


def _remove(scratch: str) -> None:
    if _is_own(scratch):
        storage.delete(f"{scratch}/{JOURNAL}")  # first, so that what a kill leaves of the rest is never resumed
        storage.delete(scratch)


def prepare(out: str, inputs: Sequence[str], settings: TagSettings, *decisive: Any) -> Staging:
    """The staging folder of a killed run if that was this very work, and otherwise an empty one.

    Any other run that publishes empties the folder first, so what is found there always fits the stored state.
    """
    files, uri = _files(out, inputs), f"{out}/{layout.staging(settings.dry_run)}"
    neutral = msgspec.structs.replace(settings.unplaced(), model=None)
    described = msgspec.json.encode([files, neutral, decisive, OUTPUT_FORMAT], order="sorted")
    fingerprint, staging = hashlib.sha256(described).hexdigest(), _stored(uri)
    if not staging or (staging.fingerprint, staging.uri) != (fingerprint, uri):
        splits = readers.plan(inputs, settings.read) if inputs else []
        spanned = {file.uri for split in splits for file in split.files if file.span}
        now = datetime.now(UTC)
        run_id = f"{now:%Y%m%dT%H%M%S%f}-{secrets.token_hex(2)}"
        staging = Staging(uri, "", fingerprint, run_id, now, splits, [file for file in files if file.uri in spanned])
        discard(uri)
    parent = os.path.abspath(settings.scratch or (tempfile.gettempdir() if storage.is_s3(uri) else uri))
    if os.path.dirname(staging.scratch) != parent or not _is_own(staging.scratch):
        _remove(staging.scratch)
        staging.scratch = f"{parent}/darlib-scratch-{secrets.token_hex(8)}"
        storage.write(f"{uri}/{layout.MANIFEST}", msgspec.json.encode(staging))  # before the folder can hold anything
        os.makedirs(staging.scratch, 0o700)
    return staging


@contextmanager
def working(staging: Staging, is_dry_run: bool = False) -> Iterator[None]:
    """Removes the scratch folder unless the run is interrupted, and the staged work if it cannot be resumed."""
    try:
        yield
    except Exception as error:
        _remove(staging.scratch)
        if isinstance(error, DarError) and not isinstance(error, UnavailableError):
            discard(staging.uri)
        raise
    else:
        _remove(staging.scratch)
    finally:
        if is_dry_run:
            discard(staging.uri)


def discard(uri: str) -> None:
    """Deletes a staging folder and its scratch folder. The manifest goes before what it would let a run resume."""
    if staging := _stored(uri):
        _remove(staging.scratch)
        storage.delete(f"{uri}/{layout.MANIFEST}")
    storage.delete(uri)
