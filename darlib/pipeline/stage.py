"""What a stage is."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from darlib.exchange import Exchange, Output

Job = Literal["ingest", "first_pass", "history", "second_pass", "training"]
"""On a cluster each can be submitted by itself. Spark runs ingest and history, and Ray the others."""
SPARK_JOBS = ("ingest", "history")


@dataclass(frozen=True)
class Stage:
    function: Callable[..., Iterator[Output]]
    """Takes the run, a shard's number, and that shard's rows of each exchange in `reads`. It changes no file."""
    job: Job
    shard: Literal["split", "bucket", "part", "run"]
    """What one task of it works on."""
    reads: list[Exchange]
    writes: list[Exchange]
    """If it also reads one of these, it runs in rounds, and each round's rows replace those of the last."""
    arguments: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.function.__name__

    def given(self, **arguments: Any) -> Stage:
        """With keyword arguments for its function."""
        return replace(self, arguments=arguments)
