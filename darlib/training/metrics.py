"""Scores of a model on labelled threads, in percent, and the Markov baseline for next acts."""

from typing import Any

import numpy as np
import pyarrow.compute as pc

from darlib import acts
from darlib.columns import run_offsets
from darlib.models.settings import ModelInfo
from darlib.tagging.passes import Predictions
from darlib.tagging.status import STATUSES, outcomes
from darlib.threads import Threads
from darlib.training.targets import ForumFacts, Targets, forum_facts, targets

ANY_ACTS = "*"
_PRIOR_POSTS = 5
_RESAMPLES = 1000


def labelled(
    threads: Threads, names: list[str], quiet_days: float, facts: dict[str, ForumFacts] | None = None
) -> Targets:
    known = threads.is_labelled
    return targets(threads, acts.to_matrix(threads.known_acts, names), known, facts or forum_facts(threads), quiet_days)


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.round(100 * part / np.maximum(whole, 1e-9), 2)


def act_scores(truth: np.ndarray, chosen: np.ndarray, names: list[str]) -> dict[str, Any]:
    hits, true, said = (truth & chosen).sum(0), truth.sum(0), chosen.sum(0)
    f1, union = _ratio(2 * hits, true + said), (truth | chosen).sum(1)
    per_act = zip(
        names, _ratio(hits, said).tolist(), _ratio(hits, true).tolist(), f1.tolist(), true.tolist(), strict=True
    )
    return {
        "posts": len(truth),
        "hamming": round(100 * float(np.where(union, (truth & chosen).sum(1) / np.maximum(union, 1), 1).mean()), 2),
        "micro_f1": float(_ratio(2 * hits.sum(), true.sum() + said.sum())),
        "macro_f1": round(float(f1[true > 0].mean()), 2),
        "acts": {act: {"precision": p, "recall": r, "f1": f, "support": n} for act, p, r, f, n in per_act},
    }


def _intervals(truth: np.ndarray, chosen: np.ndarray, thread: np.ndarray) -> dict[str, list[float]]:
    """95% intervals of the F1 scores, from a bootstrap over threads."""
    firsts = run_offsets(thread)[:-1]
    counts = np.add.reduceat(np.stack([truth & chosen, truth, chosen]), firsts, 1, dtype=np.float32)
    draws = np.random.default_rng(0).multinomial(len(firsts), np.full(len(firsts), 1 / len(firsts)), _RESAMPLES)
    hits, true, said = draws.astype(np.float32) @ counts
    samples = {
        "micro_f1": _ratio(2 * hits.sum(1), true.sum(1) + said.sum(1)),
        "macro_f1": _ratio(2 * hits, true + said).mean(1, where=true > 0),
    }
    return {name: np.percentile(f1.astype(float), [2.5, 97.5]).round(1).tolist() for name, f1 in samples.items()}


def _status_scores(threads: Threads, truth: Targets, chosen: np.ndarray, names: list[str]) -> dict[str, Any]:
    """Wholly labelled threads' status from the chosen acts against that from the true ones, without accepted marks."""
    unmarked = threads.without("is_accepted", "accepted_id")
    true, said = (outcomes(unmarked, matrix, names).status for matrix in (truth.acts, chosen))
    counted = np.logical_and.reduceat(truth.acts_known, threads.firsts) & (true >= 0)
    if not counted.any():
        return {}
    one_hot = np.eye(len(STATUSES), dtype=bool)
    scores = act_scores(one_hot[true[counted]], one_hot[said[counted]], STATUSES)
    return {"status": {"threads": scores["posts"], "agreement": scores["hamming"], "statuses": scores["acts"]}}


def _transitions(truth: Targets, names: list[str]) -> tuple[np.ndarray, list[str], np.ndarray]:
    """The posts whose sequel is known; each one's acts as a Markov state; and its next acts with no reply last."""
    rows = truth.acts_known & truth.reply_known & (truth.next_known | truth.no_reply)
    outcome = np.column_stack([truth.next_acts & ~truth.no_reply[:, None], truth.no_reply])[rows]
    return rows, pc.binary_join(acts.to_lists(truth.acts[rows], names), " ").to_pylist(), outcome


def count_transitions(truth: Targets, names: list[str], counts: dict[str, np.ndarray]) -> None:
    """Adds to each state's counts: of each outcome, and last of posts."""
    _, states, outcome = _transitions(truth, names)
    distinct, state = np.unique(states, return_inverse=True)
    sums = np.zeros((len(distinct), outcome.shape[1] + 1))
    np.add.at(sums, state, np.column_stack([outcome, np.ones(len(outcome))]))
    for name, row in zip([*distinct.tolist(), ANY_ACTS], [*sums, sums.sum(0)], strict=True):
        counts[name] = counts.get(name, 0) + row


def markov(counts: dict[str, np.ndarray]) -> dict[str, list[float]]:
    """Each state's probabilities, smoothed towards those of all posts."""
    prior = (counts[ANY_ACTS][:-1] + 1) / (counts[ANY_ACTS][-1] + 2)
    smoothed = {state: (row[:-1] + _PRIOR_POSTS * prior) / (row[-1] + _PRIOR_POSTS) for state, row in counts.items()}
    return {
        state: row.round(4).tolist()
        for state, row in smoothed.items()
        if counts[state][-1] >= _PRIOR_POSTS or state == ANY_ACTS
    }


def _next_scores(outcome: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    """Accuracy: the likeliest outcome is among the true ones. Log loss: nats a post, summed over the outcomes."""
    p = probabilities.astype(np.float64).clip(1e-6, 1 - 1e-6)
    chosen = np.eye(p.shape[1], dtype=bool)[p.argmax(1)]
    return {
        "accuracy": round(100 * float((chosen & outcome).any(1).mean()), 2),
        "macro_f1": act_scores(outcome, chosen, [str(i) for i in range(p.shape[1])])["macro_f1"],
        "log_loss": round(float(-np.log(np.where(outcome, p, 1 - p)).sum(1).mean()), 4),
    }


def score(info: ModelInfo, threads: Threads, truth: Targets, predictions: Predictions) -> dict[str, Any]:
    """The Markov baseline is told each post's true acts, which the model is not."""
    chosen = acts.decide(predictions.probabilities, info.thresholds) & threads.has_text[:, None]
    known = truth.acts_known
    scores = act_scores(truth.acts[known], chosen[known], info.acts)
    scores["intervals"] = _intervals(truth.acts[known], chosen[known], threads.thread[known])
    for act, total in zip(info.acts, predictions.probabilities[known].sum(0).tolist(), strict=True):
        scores["acts"][act]["expected"] = round(total, 1)
    scores |= _status_scores(threads, truth, chosen, info.acts)
    rows, states, outcome = _transitions(truth, info.acts)
    if states:
        baseline = np.array([info.transitions.get(state, info.transitions[ANY_ACTS]) for state in states])
        scores["next_act"] = {
            "posts": len(states),
            "model": _next_scores(outcome, predictions.next_probabilities[rows]),
            "markov": _next_scores(outcome, baseline),
        }
    return scores
