"""Makes a trained model's probabilities add up to counts, and sets each act's threshold. Both use the dev posts."""

import numpy as np
import torch

_SHIFT_PRIOR = 2.0
_MACRO_WEIGHT = 0.5


def fit(truth: np.ndarray, probabilities: np.ndarray) -> tuple[float, list[float]]:
    """One scale for all scores and a shift for each act. A prior keeps a rare act's shift near 0."""
    scores, wanted = torch.from_numpy(probabilities).double().logit(1e-7), torch.from_numpy(truth).double()
    parameters = torch.zeros(1 + truth.shape[1], dtype=torch.double, requires_grad=True)
    optimiser = torch.optim.LBFGS([parameters], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        moved = scores * parameters[0].exp() + parameters[1:]
        total = torch.nn.functional.binary_cross_entropy_with_logits(moved, wanted, reduction="sum")
        total = total + _SHIFT_PRIOR * parameters.square().sum()
        total.backward()
        return total

    optimiser.step(loss)
    fitted = parameters.detach().numpy()
    return round(float(np.exp(fitted[0])), 4), fitted[1:].round(4).tolist()


def thresholds(truth: np.ndarray, probabilities: np.ndarray) -> list[float]:
    """Those that maximise micro-F1 plus half of macro-F1.

    With calibrated probabilities, saying an act raises an F1 score exactly when its probability is above half that
    score. So nothing is searched, and a rare act's threshold does not follow the noise of a few dev posts.
    """
    chosen = np.full(truth.shape[1], 0.3)
    for _ in range(5):
        said = probabilities >= chosen
        hits, sizes = 2 * (said & truth).sum(0), np.maximum(said.sum(0) + truth.sum(0), 1)
        micro, macro = 1 / sizes.sum(), _MACRO_WEIGHT / (len(sizes) * sizes)
        chosen = np.maximum((micro * hits.sum() / sizes.sum() + macro * hits / sizes) / (micro + macro) / 2, 0.15)
    return chosen.round(2).tolist()
