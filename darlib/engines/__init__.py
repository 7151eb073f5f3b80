"""Engines schedule stages and regroup rows. They alone import pyspark and ray."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from darlib.config import JobSettings

if TYPE_CHECKING:
    from darlib.training.job import TrainingEngine


def start(settings: JobSettings) -> AbstractContextManager["TrainingEngine"]:
    """An engine starts its processes when it first needs them, and ends them on leaving the block."""
    from darlib.engines.local import LocalEngine

    return LocalEngine(settings)
