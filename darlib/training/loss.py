"""The loss of a batch of windows, summed over posts so that workers' gradients simply add."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from darlib.models.huh import History
from darlib.models.inputs import Batch
from darlib.models.network import Network, Scores
from darlib.training.corpus import Buffer
from darlib.training.settings import TrainSettings


def _state_loss(network: Network, data: Buffer, batch: Batch, scores: Scores) -> Tensor:
    assert data.state_targets
    implied_BNC, state_BNC, answer_BNN = network.states(scores, data.roles, data.threads, batch)
    counted_BN = batch.owned_BN & ~data.threads.is_bot[batch.rows_BN]
    implied, states, answer, weight = (values[batch.rows_BN] for values in data.state_targets)
    is_answer_BNN = (answer[:, :, None] == batch.rows_BN[:, None]) & batch.real_BN[:, None]
    targets = [
        (implied_BNC, implied[..., None] == np.arange(implied_BNC.shape[2])),
        (state_BNC, states),
        (answer_BNN, (is_answer_BNN & ~data.threads.is_bot[answer][..., None]) * weight[..., None]),
    ]
    terms = (logits.log_softmax(2) * network.tensor(target * counted_BN[..., None]) for logits, target in targets)
    return -torch.stack([term.sum() for term in terms]).sum()


def loss(
    network: Network, data: Buffer, batch: Batch, both: bool, history: History | None, settings: TrainSettings
) -> Tensor:
    """`both` adds the second pass. Posts without a target add nothing, and a target may be soft."""
    truth, speaker = data.targets, data.threads.speaker
    scores = network(data.tokens, data.roles, data.threads, batch, truth.acts)

    def term(logits: Tensor, target: np.ndarray, known: np.ndarray) -> Tensor:
        counted = batch.owned_BN & known[batch.rows_BN]
        exclusive = network.settings.single_label and logits.ndim == 3
        measure = cross_entropy if exclusive else binary_cross_entropy_with_logits
        wanted = network.tensor(target[batch.rows_BN[counted]]).float()
        return measure(logits[network.tensor(counted)].float(), wanted, reduction="sum")

    total = term(scores.first_BNS, truth.acts, truth.acts_known)
    if both:
        speaker_BN, real_BN = network.tensor(speaker[batch.rows_BN]), network.tensor(batch.real_BN)
        final_BNS = network.huh.second_pass(scores.h_BND, scores.first_BNS, speaker_BN, real_BN, history)
        total = (total + term(final_BNS, truth.acts, truth.acts_known)) / 2
    if data.state_targets:
        total = total + settings.state_weight * _state_loss(network, data, batch, scores)
    if not settings.next_weight:
        return total
    return total + settings.next_weight * (
        term(scores.causal_BNS, truth.acts, truth.acts_known)
        + term(scores.next_BNT[..., :-1], truth.next_acts, truth.next_known)
        + term(scores.next_BNT[..., -1], truth.no_reply, truth.reply_known)
    )
