import pytest
import torch

from darlib.training.optimisers import Muon


@pytest.mark.parametrize("shape", [(40, 6), (6, 40), (6, 10, 3)])
def test_muon_steps_alike_along_strong_and_weak_directions_of_the_gradient(shape):
    torch.manual_seed(0)
    weight = torch.nn.Parameter(torch.zeros(shape))
    left, _, right = torch.linalg.svd(torch.randn(shape).flatten(1), full_matrices=False)
    weight.grad = (left * torch.tensor([30.0, 20, 10, 5, 2, 1]) @ right).view(shape)
    Muon([{"params": [weight], "lr": 1, "weight_decay": 0}]).step()
    along = -(left.T @ weight.detach().flatten(1) @ right.T).diagonal()
    assert 0 < along.max() < 2 * along.min()
    assert weight.square().mean().sqrt().item() == pytest.approx(0.2, rel=0.3)
