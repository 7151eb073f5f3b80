"""Numba's compilation, with a cache that is found also where the install and the home folder are read-only."""

import os
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic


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


@intrinsic
def _prefetch(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, number = cgutils.voidptr_t, cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.inttoptr(arguments[0], pointer), number(0), number(3), number(1)])

    return numba.void(address), generate


@numba.njit(inline="always")
def prefetch_row(table: np.ndarray, row: int) -> None:
    """Starts to load a row into the CPU's cache, so that a loop over random rows need not wait for it later."""
    for offset in range(0, table.strides[0], 64):
        _prefetch(np.int64(table.ctypes.data) + row * table.strides[0] + offset)  # type: ignore[call-arg]
