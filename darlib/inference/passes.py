"""HUH's two passes over a shard of whole threads."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from darlib import acts
from darlib.columns import filled, pack, unpack
from darlib.history import select
from darlib.history.select import Selection
from darlib.models.huh import History
from darlib.models.inputs import Windows, roles
from darlib.models.model import Model
from darlib.models.network import Network
from darlib.models.settings import ModelInfo
from darlib.threads import Threads

_STATE_STEPS = np.float32(32767)


class FirstPass(NamedTuple):
    """A row for each post of each window, in the order of Windows.batches; long threads have more rows than posts."""

    post: np.ndarray
    """The post's row where this window tags it, else -1."""
    states: np.ndarray
    scores: np.ndarray
    next_probabilities: np.ndarray
    thread_states: np.ndarray
    """The scores of STATES, if they were asked for, and last the answer's position in the thread."""

    def by_post(self, values: np.ndarray) -> np.ndarray:
        return values[np.argsort(self.post)[np.count_nonzero(self.post < 0) :]]

    def to_table(self) -> pa.Table:
        """The states lie between -1 and 1, so 16 bits hold them to five places, in half the room."""
        states = np.rint(self.states * _STATE_STEPS).astype(np.int16)
        return pa.table([self.post, *map(pack, (states, *self[2:]))], self._fields)

    @classmethod
    def from_table(cls, table: pa.Table) -> FirstPass:
        states = unpack(table["states"], np.int16, -1) / _STATE_STEPS
        return cls(filled(table["post"], 0), states, *(unpack(one, np.float32, -1).copy() for one in table.columns[2:]))


class Bank(NamedTuple):
    """History states as int8. Row 0 is zeros, and row i + 1 belongs to post_keys[i]."""

    post_keys: pa.Array
    states: np.ndarray

    @classmethod
    def from_table(cls, table: pa.Table, info: ModelInfo) -> Bank:
        states = unpack(table["state"], np.int8, 2 * info.settings.hidden)
        return cls(table["post_key"].combine_chunks(), np.pad(states, ((1, 0), (0, 0))))

    def rows(self, selection: Selection) -> np.ndarray:
        """[T, S, K]"""
        keys = selection.post_key_TSK
        return (
            filled(pc.index_in(pa.array(keys.ravel(), mask=keys.ravel() == 0), self.post_keys), -1).reshape(keys.shape)
            + 1
        )

    def history(self, rows_BSK: np.ndarray, network: Network) -> History:
        states = network.tensor(self.states.take(rows_BSK, 0))
        return History(states.float().mul_(1 / select.STATE_SCALE), network.tensor(rows_BSK > 0))


@torch.inference_mode()
def first_pass(model: Model, threads: Threads, states: bool = True) -> FirstPass:
    network = model.network
    tokens = network.encoder.tokenise(threads.model_text)
    role, known = roles(threads, tokens.lengths), acts.to_matrix(threads.known_acts, model.info.acts)
    pieces = []
    for batch in Windows(threads, model.info.settings).batches():
        scores = network(tokens, role, threads, batch, known)
        state_BNC = torch.zeros(*batch.rows_BN.shape, 1)
        if states and model.info.settings.state:
            _, state_BNC, answer_BNN = network.states(scores, role, threads, batch)
            answer_BN = network.tensor(threads.position[batch.rows_BN]).gather(1, answer_BNN.argmax(2))
            state_BNC = torch.cat([state_BNC, answer_BN[..., None].float()], 2)
        outputs = scores.h_BND, scores.first_BNS, network.next_probabilities(scores.next_BNT), state_BNC
        pieces.append(
            [np.where(batch.owned_BN, batch.rows_BN, -1).ravel(), *(x.flatten(0, 1).cpu().numpy() for x in outputs)]
        )
    return FirstPass(*map(np.concatenate, zip(*pieces, strict=True)))


def history_entries(model: Model, threads: Threads, first: FirstPass, vectors: np.ndarray) -> pa.Table:
    """Under their known acts where they have them, else under the first pass's confident ones."""
    probabilities = model.network.huh.probabilities(torch.from_numpy(first.by_post(first.scores))).numpy()
    confident = probabilities >= model.info.settings.history.confidence
    labels = np.where(threads.is_labelled[:, None], acts.to_matrix(threads.known_acts, model.info.acts), confident)
    return select.entries(threads, vectors, first.by_post(first.states), labels)


class Predictions(NamedTuple):
    """A row a post."""

    probabilities: np.ndarray
    next_probabilities: np.ndarray
    history_posts: np.ndarray
    thread_states: tuple[np.ndarray, np.ndarray] | None
    """The probabilities of STATES after the post, and the row of the post that answered the thread, or -1."""


def _calibrated(scores: torch.Tensor, calibration: tuple[float, list[float]] | None) -> torch.Tensor:
    return scores * calibration[0] + scores.new_tensor(calibration[1]) if calibration else scores


def _thread_states(model: Model, threads: Threads, first: FirstPass) -> tuple[np.ndarray, np.ndarray] | None:
    if first.thread_states.shape[1] == 1:
        return None
    found = first.by_post(first.thread_states)
    scores, position = _calibrated(torch.from_numpy(found[:, :-1]), model.info.state_calibration), found[:, -1]
    return scores.softmax(1).numpy(), np.where(position > 0, threads.firsts[threads.thread] + position.astype(int), -1)


@torch.inference_mode()
def second_pass(
    model: Model, threads: Threads, first: FirstPass, selection: Selection | None, bank: Bank | None
) -> Predictions:
    network, start = model.network, 0
    rows_TSK = bank.rows(selection) if bank and selection else np.empty(0)
    probabilities = np.empty_like(first.scores)
    for batch in Windows(threads, model.info.settings).batches():
        span = slice(start, start := start + batch.rows_BN.size)
        h_BND, p_BNS = (network.tensor(x[span]).view(*batch.rows_BN.shape, -1) for x in (first.states, first.scores))
        history = bank.history(rows_TSK[batch.thread_B], network) if bank else None
        speaker_BN, real_BN = network.tensor(threads.speaker[batch.rows_BN]), network.tensor(batch.real_BN)
        scores = network.huh.second_pass(h_BND, p_BNS, speaker_BN, real_BN, history)
        scores = _calibrated(scores, model.info.calibration)
        probabilities[span] = network.huh.probabilities(scores).flatten(0, 1).cpu().numpy()
    used = selection.distinct_posts() if selection else np.zeros(len(threads), np.int32)
    by_post = first.by_post(probabilities), first.by_post(first.next_probabilities), used[threads.thread]
    return Predictions(*by_post, _thread_states(model, threads, first))


def select_history(model: Model, threads: Threads, pool: pa.Table, queries: pa.Table) -> tuple[Selection, Bank]:
    """Both steps of the selection, for a pool of entries that is all in memory."""
    matches, states = select.top_k_by_author(pool, queries, model.info)
    chosen = select.top_k_by_thread(matches, model.info)
    return Selection.of(threads, chosen, model.info), Bank.from_table(states, model.info)


def predict(model: Model, threads: Threads, history: bool = True, states: bool = True) -> Predictions:
    """Every stage on one shard, which is its own history."""
    first, selection, bank = first_pass(model, threads, states), None, None
    if history and model.info.settings.uses_history:
        vectors = model.glove.pool(threads.model_text).vectors
        pool = history_entries(model, threads, first, vectors)
        selection, bank = select_history(model, threads, pool, select.queries(threads, vectors))
    return second_pass(model, threads, first, selection, bank)
