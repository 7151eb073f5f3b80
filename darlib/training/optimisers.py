"""Which weights learn by which rule, and how fast."""

from typing import Any

import torch
from torch import Tensor
from torch.optim import AdamW, Optimizer

from darlib.models.network import ACT_AXES, Network
from darlib.training.settings import TrainSettings

_SECOND_PASS = ("huh.attention", "huh.similarity", "huh.graph", "huh.classify_graph")
_STATE_HEADS = ("thread_state.implied", "thread_state.judged")
_MOMENTUM = 0.9
_ADAM_STEP = 0.2  # the usual root mean square of Adam's update, so that both rules take the same rate
_QUINTIC = 3.4445, -4.775, 2.0315


class Muon(Optimizer):
    """Momentum whose update is made orthogonal (Jordan et al., 2024).

    torch's own takes no convolutions, and computes in bfloat16, which most CPUs only emulate.
    """

    def __init__(self, groups: list[dict[str, Any]]) -> None:
        super().__init__(groups, {})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in (weight for weight in group["params"] if weight.grad.any()):
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                ahead = weight.grad.lerp(momentum.lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM).flatten(1)
                rate = group["lr"] * _ADAM_STEP * max(ahead.shape) ** 0.5
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(_orthogonal(ahead).reshape_as(weight), alpha=rate)


def _orthogonal(matrix: Tensor) -> Tensor:
    """Newton-Schulz steps, which move each singular value towards 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    (a, b, c), x = _QUINTIC, matrix / (matrix.norm() + 1e-7)
    for _ in range(4):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


def build(network: Network, settings: TrainSettings, both: bool) -> list[Optimizer]:
    """Each group of weights has its highest rate as "peak"."""
    assert settings.learning_rate is not None
    groups: dict[tuple[bool, float, float], list[Tensor]] = {}
    for name, weight in network.named_parameters():
        pretrained = name.startswith("encoder.body")
        rate = settings.transformer_learning_rate if pretrained else settings.learning_rate
        if both and not name.startswith(_SECOND_PASS):
            rate *= settings.first_pass_rate
        matrix = weight.ndim > 1 and "embeddings" not in name
        hidden = matrix and not pretrained and not name.startswith((*ACT_AXES, *_STATE_HEADS))
        if weight.requires_grad:
            kind = hidden and settings.optimiser == "muon", rate, settings.weight_decay * matrix
            groups.setdefault(kind, []).append(weight)
    adam: list[dict[str, Any]] = []
    muon: list[dict[str, Any]] = []
    for (is_muon, peak, decay), weights in groups.items():
        (muon if is_muon else adam).append({"params": weights, "peak": peak, "weight_decay": decay})
    return [AdamW(adam, fused=True), *([Muon(muon)] if muon else [])]
