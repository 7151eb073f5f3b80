"""The training posts, streamed from the parts that the tagging stages made of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from darlib.columns import Ragged, filled, unpack
from darlib.history.select import Selection
from darlib.models.inputs import Windows, roles
from darlib.models.model import Model
from darlib.pipeline.staging import Staging
from darlib.threads import Threads
from darlib.training.metrics import labelled
from darlib.training.settings import TrainSettings
from darlib.training.targets import ForumFacts, Targets, targets


@dataclass(frozen=True)
class Corpus:
    """What a worker needs in order to train. Its staging holds "train" and perhaps "soft" and "selection" by part."""

    settings: TrainSettings
    out: str
    staging: Staging
    posts: dict[int, int]
    """By part."""
    facts: dict[str, ForumFacts]

    def threads(self, *parts: int) -> Threads:
        return Threads(self._joined("train", parts))

    def _joined(self, name: str, parts: tuple[int, ...]) -> pa.Table:
        return pa.concat_tables(self.staging.kept(name, part) for part in parts).combine_chunks()

    def buffers(self, random: np.random.Generator) -> Iterator[tuple[int, ...]]:
        """All parts, in random groups that fit a worker's memory."""
        parts = random.permutation(sorted(self.posts))
        group = (np.cumsum([self.posts[part] for part in parts]) - 1) // self.settings.buffer_posts
        return (tuple(sorted(parts[group == number].tolist())) for number in np.unique(group))

    def load(self, parts: tuple[int, ...], model: Model, history: bool) -> Buffer:
        threads, names = self.threads(*parts), model.info.acts
        hard = labelled(threads, names, self.settings.quiet_days, self.facts)
        acts, known = hard.acts.astype(np.float32), hard.acts_known
        if self.settings.soft_labels:
            taught = self._joined("soft", parts)
            found = filled(taught["found"], False)
            share = (found * np.where(known, self.settings.soft_share, 1)).astype(np.float32)[:, None]
            acts, known = (
                (1 - share) * acts + share * unpack(taught["probabilities"], np.float32, len(names)),
                known | found,
            )
        selection = Selection.from_table(self._joined("selection", parts), model.info) if history else None
        tokens = model.network.encoder.tokenise(threads.model_text)
        truth = targets(threads, acts, known, self.facts, self.settings.quiet_days)
        return Buffer(
            threads, tokens, roles(threads, tokens.lengths), Windows(threads, model.info.settings), truth, selection
        )


class Buffer(NamedTuple):
    threads: Threads
    tokens: Ragged
    roles: np.ndarray
    windows: Windows
    targets: Targets
    selection: Selection | None
