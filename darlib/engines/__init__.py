"""Engines run tasks, and move rows between them. They alone import pyspark and ray."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from darlib.config import JobSettings

if TYPE_CHECKING:
    from darlib.pipeline.stage import Job
    from darlib.training.job import TrainingEngine


def start(settings: JobSettings, only: Job | None = None) -> AbstractContextManager[TrainingEngine]:
    """An engine starts its processes when it first needs them, and ends them on leaving the block."""
    if settings.engine == "cluster":
        from darlib.engines.cluster import ClusterEngine

        return ClusterEngine(settings, only)
    from darlib.engines.local.engine import LocalEngine

    return LocalEngine(settings)
