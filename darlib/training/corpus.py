"""The training posts, streamed from the shards that the tagging stages made of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib import schema
from darlib.acts import to_matrix
from darlib.columns import Ragged, unpack
from darlib.exchange import Exchange
from darlib.history.select import Selection
from darlib.inference.exchanges import CHOSEN
from darlib.models.inputs import Windows, roles
from darlib.models.model import Model
from darlib.pipeline.task import Piece, joined
from darlib.threads import Threads
from darlib.training import states
from darlib.training.exchanges import CORPUS, TAUGHT
from darlib.training.settings import TrainSettings
from darlib.training.targets import ForumFacts, StateTargets, Targets, state_targets, targets


@dataclass(frozen=True)
class Corpus:
    """What a worker needs in order to train. The posts, their targets and their history lie in files, by shard."""

    settings: TrainSettings
    out: str
    folder: str
    """It holds the models and checkpoints."""
    pieces: dict[int, list[Piece]]
    posts: dict[int, int]
    """How many each shard has."""
    facts: dict[str, ForumFacts]
    state_labels: pa.Table

    def threads(self, *shards: int) -> Threads:
        return Threads(self._rows(CORPUS, shards))

    def _rows(self, exchange: Exchange, shards: tuple[int, ...], chosen: slice = slice(None)) -> pa.Table:
        own = ([piece for piece in self.pieces[shard] if piece.exchange == exchange.name] for shard in shards)
        return joined(exchange, (piece.read() for pieces in own for piece in pieces[chosen]))

    def _taught(self, shards: tuple[int, ...], variation: int) -> pa.Table:
        return self._rows(TAUGHT, shards, slice(variation, variation + 1))

    def buffers(self, random: np.random.Generator) -> Iterator[tuple[int, ...]]:
        """All shards, in random groups that fit a worker's memory."""
        shards = random.permutation(sorted(self.posts))
        group = (np.cumsum([self.posts[shard] for shard in shards]) - 1) // self.settings.buffer_posts
        return (tuple(sorted(shards[group == number].tolist())) for number in np.unique(group))

    def load(self, shards: tuple[int, ...], model: Model, history: bool, random: np.random.Generator | None) -> Buffer:
        """With `random`, some threads come in one of the teachers' variations."""
        threads, names = self.threads(*shards), model.info.acts
        is_varied = np.zeros(len(threads.posts), bool)
        if random:
            drawn = random.integers(1, self.settings.variations + 1, len(threads))
            variation = (drawn * (random.random(len(threads)) < self.settings.variation_share))[threads.thread]
            pieces = (self._taught(shards, n).filter(variation == n) for n in np.unique(variation))
            taught, is_varied = pa.concat_tables(pieces).take(variation.argsort(stable=True).argsort()), variation > 0
            labels = {name: pc.if_else(is_varied, None, threads.posts[name]) for name in ("acts", "correction")}
            threads = Threads(schema.changed(threads.posts, text=taught["text"], **labels))
        else:
            taught = self._taught(shards, 0)

        acts, known = to_matrix(threads.known_acts, names).astype(np.float32), threads.is_labelled
        if self.settings.soft_labels or self.settings.teachers:
            column = taught["probabilities"] if self.settings.teachers else threads.posts["soft_labels"]
            soft = unpack(column, np.float32, len(names))
            found = ~np.isnan(soft[:, 0])
            share = (found * np.where(known, self.settings.soft_share, 1)).astype(np.float32)[:, None]
            acts, known = (1 - share) * acts + share * np.nan_to_num(soft), known | found
        truth = targets(threads, acts, known, self.facts, self.settings.quiet_days)
        truth = truth._replace(next_known=truth.next_known & ~is_varied, reply_known=truth.reply_known & ~is_varied)
        state = None
        if model.info.settings.state:
            labelled = states.matched(self.state_labels, threads)
            labelled = states.Labelled(*(values[~is_varied[labelled.row]] for values in labelled))
            state = state_targets(threads, names, labelled, taught)
        selection = Selection.of(threads, self._rows(CHOSEN, shards), model.info) if history else None
        tokens, windows = model.network.encoder.tokenise(threads.model_text), Windows(threads, model.info.settings)
        return Buffer(threads, tokens, roles(threads, tokens.lengths), windows, truth, state, selection)


class Buffer(NamedTuple):
    threads: Threads
    tokens: Ragged
    roles: np.ndarray
    windows: Windows
    targets: Targets
    state_targets: StateTargets | None
    selection: Selection | None
