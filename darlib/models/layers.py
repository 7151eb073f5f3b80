"""Faster forms of torch's Linear, LSTM and GRU, for tagging on one core of a CPU.

NumPy multiplies matrices faster than torch does on AMD's processors. And with states this small, torch spends more time
between a sequence's steps than in them, so here they are one compiled loop.
"""

from functools import partial

import numba
import numpy as np
import torch
from torch import Tensor, nn

from darlib.compiled import compiled

_WIDEST = 128
"""The weights of a wider state do not fit the CPU's cache, and torch is faster."""
_ONE, _HALF, _SATURATED = np.float32(1), np.float32(0.5), np.float32(7)


def _is_fast(x: Tensor) -> bool:
    return not (torch.is_grad_enabled() or x.is_cuda or torch.is_autocast_enabled("cpu"))


def _linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if not _is_fast(x) or torch.get_num_threads() > 1:  # the two libraries' threads would compete
        return nn.functional.linear(x, weight, bias)
    product = x.detach().numpy().reshape(-1, x.shape[-1]) @ weight.detach().numpy().T
    if bias is not None:
        product += bias.detach().numpy()
    return torch.from_numpy(product).view(*x.shape[:-1], -1)


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return _linear(x, self.weight, self.bias)


def states(layer: nn.RNNBase, x_BNX: Tensor) -> Tensor:
    """The state of an LSTM or a GRU after each step."""
    if not _is_fast(x_BNX) or layer.hidden_size > _WIDEST or layer.hidden_size % 4:
        return layer(x_BNX)[0]
    from_inputs, from_state, input_bias, state_bias = (weight.detach() for weight in layer.parameters())
    gates_BNG = _linear(x_BNX, from_inputs, input_bias).numpy()
    return torch.from_numpy(_steps(gates_BNG, from_state.T.contiguous().numpy(), state_bias.numpy()))


@numba.njit(inline="always")
def _tanh(x: np.float32) -> np.float32:
    """Lambert's continued fraction, which unlike the library's function runs in SIMD registers. It is within 1e-5."""
    x = min(max(x, -_SATURATED), _SATURATED)
    below, above = np.float32(21), _ONE
    for odd in range(19, 0, -2):
        below, above = np.float32(odd) * below + x * x * above, below
    return x * above / below


@numba.njit(inline="always")
def _sigmoid(x: np.float32) -> np.float32:
    return _HALF + _HALF * _tanh(_HALF * x)


@partial(compiled, fastmath={"contract", "nnan", "nsz"}, error_model="numpy")
def _steps(gates_BNG: np.ndarray, weights_HG: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """Four gates make an LSTM, and three a GRU, in torch's order."""
    size, width = weights_HG.shape
    states_BNH = np.empty((*gates_BNG.shape[:2], size), np.float32)
    state, cell, sums = np.empty(size, np.float32), np.empty(size, np.float32), np.empty(width, np.float32)
    first, second, third, fourth = sums[:size], sums[size : 2 * size], sums[2 * size : 3 * size], sums[3 * size :]
    is_lstm = width == 4 * size
    for window in range(len(gates_BNG)):
        state[:], cell[:] = 0, 0
        for step in range(gates_BNG.shape[1]):
            given = gates_BNG[window, step]
            for g in range(width):
                sums[g] = bias[g]
            for h in range(0, size if step else 0, 4):
                a, b, c, d = state[h], state[h + 1], state[h + 2], state[h + 3]
                for g in range(width):
                    sums[g] += (
                        a * weights_HG[h, g]
                        + b * weights_HG[h + 1, g]
                        + c * weights_HG[h + 2, g]
                        + d * weights_HG[h + 3, g]
                    )
            for g in range(width if is_lstm else 2 * size):
                sums[g] += given[g]
            if is_lstm:
                for h in range(size):
                    cell[h] = _sigmoid(second[h]) * cell[h] + _sigmoid(first[h]) * _tanh(third[h])
                    state[h] = _sigmoid(fourth[h]) * _tanh(cell[h])
            else:
                given = given[2 * size :]
                for h in range(size):
                    new = _tanh(given[h] + _sigmoid(first[h]) * third[h])
                    state[h] = new + _sigmoid(second[h]) * (state[h] - new)
            for h in range(size):
                states_BNH[window, step, h] = state[h]
    return states_BNH
