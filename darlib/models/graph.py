"""Equation 10: a relational graph convolution with edge weights, which PyG's RGCNConv does not take."""

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing

SPEAKER_RELATIONS = 4


class WeightedRGCN(MessagePassing):
    """Shapes: B windows, N posts, S acts, D inputs, G outputs."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(aggr="sum")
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
        target_BN = torch.arange(B * N, device=h_BND.device).view(B, N)
        source = target_BN[:, None] * SPEAKER_RELATIONS + relation_BNN
        if labels:
            e_BSD, exists_BS, alpha_BNS = labels
            share_BS = exists_BS / exists_BS.sum(1, keepdim=True).clamp(min=1)
            label_BS = len(x) + torch.arange(exists_BS.numel(), device=x.device).view_as(exists_BS)
            source = torch.cat([source, label_BS[:, None].expand(-1, N, -1)], 2)
            weight = torch.cat([weight, alpha_BNS * share_BS[:, None]], 2)
            x = torch.cat([x, self.label(e_BSD).flatten(0, 1)])
        edges = torch.stack([source, target_BN[:, :, None].expand_as(source)]).flatten(1)
        gathered = self.propagate(edges, x=x, weight=weight.flatten(), size=(len(x), B * N))
        return (gathered.view(B, N, -1) + alpha_BNN.diagonal(dim1=1, dim2=2)[..., None] * self.root(h_BND)).relu()

    def message(self, x_j: Tensor, weight: Tensor) -> Tensor:
        return x_j * weight[:, None]
