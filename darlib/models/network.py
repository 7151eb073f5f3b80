"""The post encoder, HUH and the next-act model as one network."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from darlib.columns import Ragged
from darlib.models.huh import HUH
from darlib.models.inputs import REPLY_ROLES, ROLES, TIMES, Batch
from darlib.models.layers import Linear
from darlib.models.next_act import NextAct
from darlib.models.settings import ModelSettings
from darlib.models.thread_state import ThreadState
from darlib.threads import Threads

ACT_AXES = {
    "huh.classify": 0,
    "next_act.causal_head": 0,
    "next_act.classify.3": 0,
    "next_act.act_encoder.weight_ih": 1,
    "thread_state.read_acts": 1,
}
"""The weights that have an entry for each act, by the start of their names, and along which axis."""


class Scores(NamedTuple):
    u_BNU: Tensor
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
            self.project = Linear(encoder.width + ROLES * settings.roles, width)
        if settings.parent:
            self.parent = Linear(width, width, bias=False)
            nn.init.zeros_(self.parent.weight)
        self.huh = HUH(settings, width, acts)
        self.next_act = NextAct(settings, width, acts)
        if settings.state:
            self.thread_state = ThreadState(settings.state, width, acts)

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.huh.classify.weight.device)

    def vectors(self, tokens: Ragged, roles: np.ndarray) -> Tensor:
        """[posts, U]"""
        u = self.dropout(self.encoder(tokens))  # 1
        if self.settings.roles:
            u = torch.cat([u, self.tensor(roles[:, :ROLES])], 1)
        return self.project(u).relu() if self.settings.projection else u

    def forward(self, tokens: Ragged, roles: np.ndarray, threads: Threads, batch: Batch, known: np.ndarray) -> Scores:
        """All that needs no history. `known` are the posts' true acts, which only Tanaka's protocol reads."""
        rows = batch.rows_BN[batch.real_BN]
        u = self.vectors(tokens.take(rows), roles[rows])
        if not batch.real_BN.all():
            u = u[self.tensor(np.cumsum(batch.real_BN) - 1)]
        u_BNU = u.view(*batch.real_BN.shape, -1)
        if self.settings.parent:
            parent_BN = np.where(roles[batch.rows_BN, REPLY_ROLES.start] > 0, threads.parent[batch.rows_BN], -1)
            pick = (parent_BN[:, :, None] == batch.rows_BN[:, None]) & batch.real_BN[:, None]
            u_BNU = u_BNU + self.parent(self.tensor(pick).to(u.dtype) @ u_BNU)
        h_BND, first_BNS = self.huh.first_pass(u_BNU, self.tensor(batch.real_BN))
        causal_BNS = self.next_act.causal_scores(u_BNU, h_BND[..., : self.settings.hidden])
        acts_BNS, speaker_BN = self.huh.probabilities(causal_BNS).detach(), threads.speaker[batch.rows_BN]
        changed_BN = np.diff(speaker_BN, prepend=speaker_BN[:, :1]) != 0
        if self.settings.next_protocol == "tanaka":
            known_BNS = self.tensor(known[batch.rows_BN]).to(acts_BNS.dtype)
            acts_BNS = torch.where(known_BNS.any(2, keepdim=True), known_BNS, acts_BNS)
            changed_BN = np.roll(changed_BN, -1, 1)
        next_BNT = self.next_act(u_BNU, self.tensor(changed_BN), acts_BNS, self.tensor(roles[batch.rows_BN, TIMES]))
        return Scores(u_BNU, h_BND, first_BNS, causal_BNS, next_BNT)

    def states(
        self, scores: Scores, roles: np.ndarray, threads: Threads, batch: Batch
    ) -> tuple[Tensor, Tensor, Tensor]:
        """What ThreadState gives. A post that names no parent is taken to reply to the one before it."""
        rows_BN = batch.rows_BN
        parent_BN = np.where(roles[rows_BN, REPLY_ROLES.start] > 0, threads.parent[rows_BN], rows_BN - 1)
        replies_BNN = parent_BN[:, :, None] == rows_BN[:, None]
        counts_BN = batch.real_BN & (~threads.is_bot[rows_BN] | (threads.position[rows_BN] == 0))
        roles_BNR, counts, replies = map(self.tensor, (roles[rows_BN, :ROLES], counts_BN, replies_BNN))
        return self.thread_state(scores.u_BNU, roles_BNR, self.huh.probabilities(scores.causal_BNS), counts, replies)

    def next_probabilities(self, next_BNT: Tensor) -> Tensor:
        """Unconditional: that a post follows and has the act, and last that none follows."""
        no_reply = next_BNT[..., -1:].sigmoid()
        return torch.cat([self.huh.probabilities(next_BNT[..., :-1]) * (1 - no_reply), no_reply], -1)
