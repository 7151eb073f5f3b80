"""Numba's compilation, with a cache that is found also where the install and the home folder are read-only."""

import os
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba


def _private_folder() -> str | None:
    """The cache holds code, so a folder that another user made or may write to is not used."""
    with suppress(OSError):
        folder = Path(tempfile.gettempdir(), f"darlib-numba-{os.getuid()}")
        folder.mkdir(0o700, exist_ok=True)
        found = folder.lstat()
        if found.st_uid == os.getuid() and found.st_mode & ~stat.S_ISGID == stat.S_IFDIR | 0o700:
            return str(folder)
    return None


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """`numba.njit` with a cache: where Numba would keep it, else in the temporary folder, else nowhere."""
    with suppress(RuntimeError):
        return numba.njit(function, cache=True, **options)
    if folder := _private_folder():
        numba.config.CACHE_DIR = folder  # type: ignore[attr-defined]
        with suppress(RuntimeError):
            return numba.njit(function, cache=True, **options)
    return numba.njit(function, **options)
