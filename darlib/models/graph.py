"""Equation 10: a relational graph convolution with edge weights."""

import torch
from torch import Tensor, nn

from darlib.models.layers import Linear

SPEAKER_RELATIONS = 4


class WeightedRGCN(nn.Module):
    """Shapes: B windows, N posts, S acts, D inputs, G outputs."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.speaker = Linear(inputs, SPEAKER_RELATIONS * outputs, bias=False)
        self.label = Linear(inputs, outputs, bias=False)
        self.root = Linear(inputs, outputs, bias=False)

    def forward(
        self, h_BND: Tensor, speaker_BN: Tensor, alpha_BNN: Tensor, labels: tuple[Tensor, Tensor] | None
    ) -> Tensor:
        """`labels` are the label nodes [B, S, D] and their edges' weights [B, N, S].

        The paper leaves the constant c open. It is 1, since each kind of edge weight already sums to 1.
        """
        B, N, _ = h_BND.shape
        posts = torch.arange(N, device=h_BND.device)
        relation_BNN = 2 * (speaker_BN[:, :, None] == speaker_BN[:, None]) + (posts[:, None] < posts)
        weight = alpha_BNN * (posts[:, None] != posts)

        # A source node is a post under one relation, or a label node; each is transformed once, not once an edge.
        x = self.speaker(h_BND).view(B * N * SPEAKER_RELATIONS, -1)
        source = torch.arange(B * N, device=x.device).view(B, 1, N) * SPEAKER_RELATIONS + relation_BNN
        if labels:
            e_BSD, alpha_BNS = labels
            label_B1S = len(x) + torch.arange(B * e_BSD.shape[1], device=x.device).view(B, 1, -1)
            source = torch.cat([source, label_B1S.expand(-1, N, -1)], 2)
            weight = torch.cat([weight, alpha_BNS], 2)
            x = torch.cat([x, self.label(e_BSD).flatten(0, 1)])
        source, weight = source.flatten(0, 1), weight.flatten(0, 1)
        # Node i receives the rows source[i] of x, times weight[i]. Under autocast the two may differ in type.
        gathered = nn.functional.embedding_bag(source, x.float(), mode="sum", per_sample_weights=weight.float())
        return (gathered.view(B, N, -1) + alpha_BNN.diagonal(dim1=1, dim2=2)[..., None] * self.root(h_BND)).relu()
