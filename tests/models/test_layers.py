import pytest
import torch
from torch import nn

from darlib.models import layers


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
@pytest.mark.parametrize("loudness", [1, 100])
def test_the_compiled_steps_give_torchs_states(kind, loudness):
    torch.manual_seed(0)
    layer, x_BNX = kind(5, 8, batch_first=True), torch.randn(3, 33, 5) * loudness
    with torch.no_grad():
        fast, plain = layers.states(layer, x_BNX), layer(x_BNX)[0]
    assert not torch.equal(fast, plain), "the fast form did not run"
    torch.testing.assert_close(fast, plain, atol=1e-4, rtol=0)


@pytest.mark.parametrize("bias", [True, False])
def test_a_linear_layer_gives_the_same_with_and_without_gradients(bias):
    layer, x_BNX = layers.Linear(5, 8, bias), torch.randn(7, 3, 5).transpose(0, 1)
    with torch.no_grad():
        fast = layer(x_BNX)
    torch.testing.assert_close(fast, layer(x_BNX))
