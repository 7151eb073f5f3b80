"""The graph layer's weighted sum as PyTorch Geometric message passing."""

import torch
from torch import Tensor
from torch_geometric.nn import MessagePassing


class WeightedSum(MessagePassing):
    def __init__(self) -> None:
        super().__init__(aggr="sum")

    def _set_jittable_templates(self, raise_on_error: bool = False) -> None:
        """Only TorchScript needs them, and PyG would leave their source in the temp folder."""

    def forward(self, x: Tensor, sources: Tensor, weights: Tensor) -> Tensor:
        """Node i receives the rows `sources[i]` of x, times `weights[i]`."""
        targets = torch.arange(len(sources), device=x.device).repeat_interleave(sources.shape[1])
        edges = torch.stack([sources.flatten(), targets])
        return self.propagate(edges, x=x, weight=weights.flatten(), size=(len(x), len(sources)))

    def message(self, x_j: Tensor, weight: Tensor) -> Tensor:
        return x_j * weight[:, None]
