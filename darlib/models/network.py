"""The post encoder, HUH and the next-act model as one network."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from darlib.columns import Ragged
from darlib.models.huh import HUH
from darlib.models.inputs import ROLES, Batch
from darlib.models.next_act import NextAct
from darlib.models.settings import ModelSettings


class Scores(NamedTuple):
    h_BND: Tensor
    first_BNS: Tensor
    causal_BNS: Tensor
    next_BNT: Tensor
    """T is S + 1."""


class Network(nn.Module):
    def __init__(self, settings: ModelSettings, encoder: Any, acts: int) -> None:
        """An encoder has `width`, `tokenise(texts)`, `files()`, and a `forward` from tokens to [posts, width]."""
        super().__init__()
        self.settings, self.encoder = settings, encoder
        self.dropout = nn.Dropout(settings.dropout)
        width = settings.projection or encoder.width + ROLES * settings.roles
        if settings.projection:
            self.project = nn.Linear(encoder.width + ROLES * settings.roles, width)
        self.huh = HUH(settings, width, acts)
        self.next_act = NextAct(settings, width, acts)

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.huh.classify.weight.device)

    def vectors(self, tokens: Ragged, roles: np.ndarray) -> Tensor:
        """[posts, U]"""
        u = self.dropout(self.encoder(tokens))  # 1
        if self.settings.roles:
            u = torch.cat([u, self.tensor(roles).to(u.dtype)], 1)
        return self.project(u).relu() if self.settings.projection else u

    def forward(self, tokens: Ragged, roles: np.ndarray, speaker: np.ndarray, batch: Batch) -> Scores:
        """All that needs no history. The first three have an entry for each post that `batch` may name."""
        rows = batch.rows_BN[batch.real_BN]
        u = self.vectors(tokens.take(rows), roles[rows])
        if not batch.real_BN.all():
            u = u[self.tensor(np.cumsum(batch.real_BN) - 1)]
        u_BNU = u.view(*batch.real_BN.shape, -1)
        h_BND, first_BNS = self.huh.first_pass(u_BNU, self.tensor(batch.real_BN))
        causal_BNS = self.next_act.causal_scores(u_BNU, h_BND[..., : self.settings.hidden])
        next_BNT = self.next_act(
            u_BNU, self.tensor(speaker[batch.rows_BN]), self.huh.probabilities(causal_BNS).detach()
        )
        return Scores(h_BND, first_BNS, causal_BNS, next_BNT)

    def next_probabilities(self, next_BNT: Tensor) -> Tensor:
        """Unconditional: that a post follows and has the act, and last that none follows."""
        no_reply = next_BNT[..., -1:].sigmoid()
        return torch.cat([self.huh.probabilities(next_BNT[..., :-1]) * (1 - no_reply), no_reply], -1)
