"""Makes a trained model's probabilities add up to counts, and sets each act's threshold. Both use the dev posts."""

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

_SHIFT_PRIOR = 2.0


def fit(truth: np.ndarray, probabilities: np.ndarray, exclusive: bool = False) -> tuple[float, list[float]]:
    """One scale for all scores and a shift for each act. A prior keeps a rare act's shift near 0."""
    p, wanted = torch.from_numpy(probabilities).double(), torch.from_numpy(truth).double()
    scores = p.clamp(min=1e-12).log() if exclusive else p.logit(1e-7)
    measure = cross_entropy if exclusive else binary_cross_entropy_with_logits
    parameters = torch.zeros(1 + truth.shape[1], dtype=torch.double, requires_grad=True)
    optimiser = torch.optim.LBFGS([parameters], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        moved = scores * parameters[0].exp() + parameters[1:]
        total = measure(moved, wanted, reduction="sum")
        total = total + _SHIFT_PRIOR * parameters.square().sum()
        total.backward()
        return total

    optimiser.step(loss)
    fitted = parameters.detach().numpy()
    return round(float(np.exp(fitted[0])), 4), fitted[1:].round(4).tolist()


def thresholds(truth: np.ndarray, probabilities: np.ndarray, macro_weight: float) -> list[float]:
    """Those that maximise micro-F1 plus `macro_weight` times macro-F1.

    With calibrated probabilities, saying an act raises an F1 score exactly when its probability is above half that
    score. So nothing is searched, and a rare act's threshold does not follow the noise of a few dev posts.
    """
    chosen = np.full(truth.shape[1], 0.3)
    for _ in range(5):
        said = probabilities >= chosen
        hits, sizes = 2 * (said & truth).sum(0), np.maximum(said.sum(0) + truth.sum(0), 1)
        micro, macro = 1 / sizes.sum(), macro_weight / (len(sizes) * sizes)
        chosen = np.maximum((micro * hits.sum() / sizes.sum() + macro * hits / sizes) / (micro + macro) / 2, 0.15)
    return chosen.round(2).tolist()
