"""Dialogue acts and next acts for whole forum archives."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from darlib.errors import DarError

if TYPE_CHECKING:
    from darlib.analytics.connection import open
    from darlib.tagger import Tagger

# On a GPU, torch would compile a kernel for threads of one post, and fail where there is no C compiler.
os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")

__all__ = ["DarError", "Tagger", "open"]
_HOMES = {"Tagger": "darlib.tagger", "open": "darlib.analytics.connection"}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that querying does not wait for torch."""
    if name not in _HOMES:
        raise AttributeError(f"module 'darlib' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
