"""Runs stages on an engine, and remembers the finished ones so that a killed run goes on where it was."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple, Protocol

import msgspec
from tqdm import tqdm

from darlib import storage
from darlib.output.run import Tally
from darlib.pipeline.staging import Staging

Phase = Literal["ingest", "first_pass", "history", "second_pass"]
Task = Callable[[int], Tally]


class Stage(NamedTuple):
    name: str
    function: Callable[..., Tally]
    """Takes the step's arguments, then a shard's number."""
    phase: Phase
    receives: tuple[str, ...] = ()
    """What earlier stages sent to its shards."""
    drops: tuple[str, ...] = ()
    """What no later stage needs."""

    @property
    def needs_model(self) -> bool:
        return self.phase in ("first_pass", "second_pass")


class Engine(Protocol):
    def map(self, stage: Stage, task: Task, shards: Sequence[int]) -> Iterator[Tally]:
        """Runs a picklable task at least once for each shard; yields the tallies, in any order, alone or merged."""

    def regroup(self, staging: Staging, name: str) -> None:
        """May gather what was sent under `name` into a file a shard. See Staging.receive."""


class OtherPhaseError(Exception):
    """The next stage is for another job to run."""

    def __init__(self, phase: Phase) -> None:
        super().__init__(phase)
        self.phase = phase


class _Done(msgspec.Struct):
    seconds: float
    tally: Tally


@dataclass
class Runner:
    engine: Engine
    staging: Staging
    phase: Phase | None = None
    """Run only this phase's stages."""
    tally: Tally = field(default_factory=Tally)
    """Of all steps so far."""
    seconds: dict[str, float] = field(default_factory=dict)

    def step(self, stage: Stage, shards: Sequence[int], *arguments: Any) -> Tally:
        marker = f"{self.staging.uri}/done/{stage.name}.json"
        if storage.exists(marker):
            done = msgspec.json.decode(storage.read(marker), type=_Done)
        else:
            done = self._run(stage, shards, partial(stage.function, *arguments))
            storage.write(marker, msgspec.json.encode(done))
        self.staging.drop(*stage.drops)
        self.tally.merge(done.tally)
        self.seconds[stage.name] = done.seconds
        return done.tally

    def _run(self, stage: Stage, shards: Sequence[int], task: Task) -> _Done:
        if self.phase not in (None, stage.phase):
            raise OtherPhaseError(stage.phase)
        began, tally = time.monotonic(), Tally()
        if shards:
            for name in stage.receives:
                self.engine.regroup(self.staging, name)
            tallies = self.engine.map(stage, task, shards)
            for one in tqdm(tallies, stage.name, len(shards), leave=False, disable=None, unit="shard"):
                tally.merge(one)
        return _Done(round(time.monotonic() - began, 3), tally)
