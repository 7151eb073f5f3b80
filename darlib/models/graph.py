"""Equation 10: a relational graph convolution with edge weights, which PyG's RGCNConv does not take."""

from functools import cache

import torch
from torch import Tensor, nn

SPEAKER_RELATIONS = 4


@cache
def _message_passing() -> nn.Module:
    from darlib.models.messages import WeightedSum

    return WeightedSum()


class WeightedRGCN(nn.Module):
    """Shapes: B windows, N posts, S acts, D inputs, G outputs."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.fused = False
        """Sums the messages in one torch call, since PyG takes longer to import than a night's posts to tag."""
        self.speaker = nn.Linear(inputs, SPEAKER_RELATIONS * outputs, bias=False)
        self.label = nn.Linear(inputs, outputs, bias=False)
        self.root = nn.Linear(inputs, outputs, bias=False)

    def forward(
        self,
        h_BND: Tensor,
        speaker_BN: Tensor,
        real_BN: Tensor,
        alpha_BNN: Tensor,
        labels: tuple[Tensor, Tensor, Tensor] | None,
    ) -> Tensor:
        """`labels` are the label nodes [B, S, D], which of them exist [B, S], and their edges' weights [B, N, S]."""
        B, N, _ = h_BND.shape
        posts = torch.arange(N, device=h_BND.device)
        relation_BNN = 2 * (speaker_BN[:, :, None] == speaker_BN[:, None]) + (posts[:, None] < posts)
        edge_BNN = (real_BN[:, None] & (posts[:, None] != posts)).to(alpha_BNN.dtype)
        count_BNR = edge_BNN.new_zeros(B, N, SPEAKER_RELATIONS).scatter_add(2, relation_BNN, edge_BNN)
        weight = alpha_BNN * edge_BNN / count_BNR.gather(2, relation_BNN).clamp(min=1)

        # A source node is a post under one relation, or a label node; each is transformed once, not once an edge.
        x = self.speaker(h_BND).view(B * N * SPEAKER_RELATIONS, -1)
        source = torch.arange(B * N, device=x.device).view(B, 1, N) * SPEAKER_RELATIONS + relation_BNN
        if labels:
            e_BSD, exists_BS, alpha_BNS = labels
            share_BS = exists_BS / exists_BS.sum(1, keepdim=True).clamp(min=1)
            label_BS = len(x) + torch.arange(exists_BS.numel(), device=x.device).view_as(exists_BS)
            source = torch.cat([source, label_BS[:, None].expand(-1, N, -1)], 2)
            weight = torch.cat([weight, alpha_BNS * share_BS[:, None]], 2)
            x = torch.cat([x, self.label(e_BSD).flatten(0, 1)])
        source, weight = source.flatten(0, 1), weight.flatten(0, 1)
        if self.fused:
            gathered = nn.functional.embedding_bag(source, x, mode="sum", per_sample_weights=weight)
        else:
            gathered = _message_passing()(x, source, weight)
        return (gathered.view(B, N, -1) + alpha_BNN.diagonal(dim1=1, dim2=2)[..., None] * self.root(h_BND)).relu()
