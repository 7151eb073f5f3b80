"""Scores of a model on labelled threads, in percent, and the Markov baseline for next acts."""

from typing import Any

import numpy as np

from darlib import acts
from darlib.columns import run_offsets
from darlib.inference.passes import Predictions
from darlib.inference.rows import chosen_acts
from darlib.inference.thread_status import CONFIRMED, FOLLOW_UP, NEEDS_REPLY, STATUSES, outcomes
from darlib.models.settings import ModelInfo
from darlib.threads import Threads
from darlib.training.states import Labelled
from darlib.training.targets import Targets, forum_facts, targets

_PRIOR_POSTS = 5
_RESAMPLES = 1000


def labelled(threads: Threads, names: list[str], quiet_days: float) -> Targets:
    known = threads.is_labelled
    return targets(threads, acts.to_matrix(threads.known_acts, names), known, forum_facts(threads), quiet_days)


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


def average_precision(truth: np.ndarray, scores: np.ndarray) -> float:
    """The mean, over the true cases, of the precision among all that score at least as high."""
    ranked, true = np.sort(scores), np.sort(scores[truth])
    precision = (len(true) - np.searchsorted(true, true)) / (len(ranked) - np.searchsorted(ranked, true))
    return round(float(precision.sum() / max(len(true), 1)), 3)


def status_scores(info: ModelInfo, threads: Threads, labelled: Labelled, predictions: Predictions) -> dict[str, Any]:
    """`threads` end where their reader stopped. One with an open follow-up has no true status, only a need."""
    outcome = outcomes(threads, chosen_acts(threads, predictions, info), info.acts, predictions.thread_states)
    true, said, has_status = labelled.state, outcome.status, labelled.state != FOLLOW_UP
    if (said < 0).any() or not has_status.any():
        return {}
    one_hot = np.eye(len(STATUSES), dtype=bool)
    scores = act_scores(one_hot[true[has_status]], one_hot[said[has_status]], STATUSES)
    found = {"threads": scores["posts"], "agreement": scores["hamming"], "statuses": scores["acts"]}
    is_solved = (true == CONFIRMED) & (said == CONFIRMED)
    found["answer_agreement"] = float(_ratio((outcome.answer == labelled.answer)[is_solved].sum(), is_solved.sum()))
    if predictions.thread_states:
        for name, truth in (("needs_reply", np.isin(true, NEEDS_REPLY)), ("solved", true == CONFIRMED)):
            p = getattr(outcome, f"p_{name}")
            counts = {"support": int(truth.sum()), "expected": round(float(p.sum()), 1)}
            found[name] = {"average_precision": average_precision(truth, p)} | counts
    return {"status": found}


def markov(state: np.ndarray, thread: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """For each post, how often each outcome follows its state in other threads, smoothed towards all their posts."""
    counted = np.column_stack([outcome, np.ones(len(outcome))])

    def sums(group: np.ndarray) -> np.ndarray:
        distinct, index = np.unique(group, return_inverse=True)
        np.add.at(total := np.zeros((len(distinct), counted.shape[1])), index, counted)
        return total[index]

    everywhere, alike = counted.sum(0) - sums(thread), sums(state) - sums(state * (thread.max() + 1) + thread)
    prior = everywhere[:, :-1] / np.maximum(everywhere[:, -1:], 1)
    return (alike[:, :-1] + _PRIOR_POSTS * prior) / (alike[:, -1:] + _PRIOR_POSTS)


def _log_loss(truth: np.ndarray, probabilities: np.ndarray) -> float:
    """Nats a post, summed over the columns."""
    p = probabilities.astype(np.float64).clip(1e-6, 1 - 1e-6)
    return round(float(-np.log(np.where(truth, p, 1 - p)).sum(1).mean()), 4)


def _next_scores(outcome: np.ndarray, p: np.ndarray) -> dict[str, float]:
    """Accuracy: the likeliest outcome is among the true ones."""
    chosen = np.eye(p.shape[1], dtype=bool)[p.argmax(1)]
    return {
        "accuracy": round(100 * float((chosen & outcome).any(1).mean()), 2),
        "macro_f1": act_scores(outcome, chosen, [str(i) for i in range(p.shape[1])])["macro_f1"],
        "log_loss": _log_loss(outcome, p),
    }


def score(info: ModelInfo, threads: Threads, truth: Targets, predictions: Predictions) -> dict[str, Any]:
    """The Markov baseline is told each post's true acts, which the model is not."""
    chosen = chosen_acts(threads, predictions, info)
    known = truth.acts_known
    scores = act_scores(truth.acts[known], chosen[known], info.acts)
    scores["intervals"] = _intervals(truth.acts[known], chosen[known], threads.thread[known])
    for act, total in zip(info.acts, predictions.probabilities[known].sum(0).tolist(), strict=True):
        scores["acts"][act]["expected"] = round(total, 1)
    scores["log_loss"] = _log_loss(truth.acts[known], predictions.probabilities[known])
    rows = known & truth.reply_known & (truth.next_known | truth.no_reply)
    if rows.any():
        outcome = np.column_stack([truth.next_acts & ~truth.no_reply[:, None], truth.no_reply])[rows]
        state = np.unique(truth.acts[rows], axis=0, return_inverse=True)[1]
        scores["next_act"] = {
            "posts": len(outcome),
            "model": _next_scores(outcome, predictions.next_probabilities[rows]),
            "markov": _next_scores(outcome, markov(state, threads.thread[rows], outcome)),
        }
    return scores
