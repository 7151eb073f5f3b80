"""HUH (Wang et al., 2020), from the posts' vectors on. Numbers are the paper's equations.

Shapes: B windows, N posts, S acts, K history posts, U the vector's width, D the state's.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from darlib.models.graph import WeightedRGCN
from darlib.models.layers import Linear, states
from darlib.models.settings import ModelSettings


class History(NamedTuple):
    states_BSKD: Tensor
    """Zero where there is none."""
    found_BSK: Tensor


class HUH(nn.Module):
    def __init__(self, settings: ModelSettings, width: int, acts: int) -> None:
        super().__init__()
        self.settings = settings
        state = 2 * settings.hidden
        self.onward = nn.LSTM(width, settings.hidden, batch_first=True)
        self.backward = nn.LSTM(width, settings.hidden, batch_first=True)
        self.dropout = nn.Dropout(settings.dropout)
        self.classify = Linear(width + state, acts)
        if settings.graph:
            self.attention = Linear(state, state, bias=False)
            self.similarity = Linear(state, state, bias=False)
            self.graph = WeightedRGCN(state, settings.graph)
            self.classify_graph = Linear(settings.graph, acts, bias=False)
            nn.init.zeros_(self.classify_graph.weight)  # the second phase starts where the first ended

    def probabilities(self, logits: Tensor) -> Tensor:
        return logits.softmax(-1) if self.settings.single_label else logits.sigmoid()  # 6

    def first_pass(self, u_BNU: Tensor, real_BN: Tensor) -> tuple[Tensor, Tensor]:
        """States and scores. Padding stays at a window's end in both directions, so it changes nothing."""
        B, N = real_BN.shape
        steps = torch.arange(N, device=u_BNU.device)
        mirror_BN = torch.where(real_BN, real_BN.sum(1, keepdim=True) - 1 - steps, steps)
        mirror = (mirror_BN + N * torch.arange(B, device=u_BNU.device)[:, None]).flatten()

        def mirrored(x: Tensor) -> Tensor:
            return x.flatten(0, 1).index_select(0, mirror).view(B, N, -1)

        h_BND = torch.cat([states(self.onward, u_BNU), mirrored(states(self.backward, mirrored(u_BNU)))], 2)  # 2, 3, 4
        return h_BND, self.classify(self.dropout(torch.cat([u_BNU, h_BND], 2)))  # 5

    def label_nodes(self, h_BND: Tensor, p_BNS: Tensor, real_BN: Tensor, history: History) -> tuple[Tensor, Tensor]:
        """The nodes [B, S, D], and the weight of each history post in its node [B, S, K]."""
        B, S, K = history.found_BSK.shape
        settings, found_BSK = self.settings.history, history.found_BSK
        if settings.similarity_reweighting:
            m_BNSK = (self.similarity(h_BND) @ history.states_BSKD.flatten(1, 2).mT).view(B, -1, S, K)  # 14, 15
            share_BNS1 = self.probabilities(p_BNS)[..., None]  # 16
            if settings.normalised:  # as logarithms, so that a negative similarity cannot favour an unlikely post
                m_BNSK = m_BNSK / h_BND.shape[2] ** 0.5 + share_BNS1.clamp(min=1e-9).log()
            else:
                m_BNSK = m_BNSK * share_BNS1  # 17
            m_BSK = m_BNSK.masked_fill(~real_BN[:, :, None, None], -torch.inf).amax(1)  # 18
        else:
            m_BSK = found_BSK / K  # 7
        if settings.normalised:
            m_BSK = m_BSK.masked_fill(~found_BSK, -1e4).softmax(2) * found_BSK
        return (m_BSK[:, :, None] @ history.states_BSKD).squeeze(2), m_BSK  # 19

    def second_pass(
        self, h_BND: Tensor, p_BNS: Tensor, speaker_BN: Tensor, real_BN: Tensor, history: History | None
    ) -> Tensor:
        """The final scores. Equation 21 shares its weights with 5, so it only adds the graph's term to them."""
        if not self.settings.graph:
            return p_BNS
        alpha_BNN = (self.attention(h_BND) @ h_BND.mT).masked_fill(~real_BN[:, None], -torch.inf).softmax(2)  # 8
        labels = None
        if history:
            uniform_BNS = torch.full_like(p_BNS, 1 / p_BNS.shape[2])  # 9
            alpha_BNS = p_BNS.softmax(2) if self.settings.history.edge_reweighting else uniform_BNS  # 20
            labels = self.label_nodes(h_BND, p_BNS, real_BN, history)[0], alpha_BNS
        g_BNG = self.graph(h_BND, speaker_BN, alpha_BNN, labels)  # 10
        return p_BNS + self.classify_graph(self.dropout(g_BNG))  # 21
