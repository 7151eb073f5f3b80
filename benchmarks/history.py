"""What history gains on forum-acts/test, overall and by how many posts a post's author has elsewhere."""

import argparse

import numpy as np

from benchmarks.accuracy import load
from darlib import Tagger, acts
from darlib.training.evaluate import predict_blind
from darlib.training.metrics import act_scores

GROUPS = {"all posts": (0, np.inf), "none elsewhere": (0, 1), "1 to 19": (1, 20), "20 or more": (20, np.inf)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--plain-model", help="one trained with model.history.enabled=false")
    parser.add_argument("--split", default="test")
    arguments = parser.parse_args()
    test, train, unlabelled = load(arguments.split), load("train", "train.hard"), load("unlabelled")
    authors = np.sort(np.concatenate([train.speaker, unlabelled.speaker]))
    elsewhere = np.searchsorted(authors, test.speaker, "right") - np.searchsorted(authors, test.speaker)
    groups = [(low <= elsewhere) & (elsewhere < high) for low, high in GROUPS.values()]
    model = Tagger.load(arguments.model).model
    cases = [
        ("none", model, False, []),
        ("first-pass, the test posts alone", model, True, []),
        ("first-pass, the whole archive", model, True, [train.without_labels(), unlabelled]),
        ("known labels", model, True, [train]),
    ]
    if arguments.plain_model:
        cases.insert(0, ("none, trained without", Tagger.load(arguments.plain_model).model, False, []))
    print("| History |", *(f"{name} ({rows.sum():,}) |" for name, rows in zip(GROUPS, groups, strict=True)))
    print("|---|" + "--:|" * len(groups))
    for title, one, history, pools in cases:
        truth = acts.to_matrix(test.known_acts, one.info.acts)
        chosen = acts.decide(predict_blind(one, test, history, pools).probabilities, one.info.thresholds)
        scores = (act_scores(truth[rows], (chosen & test.has_text[:, None])[rows], one.info.acts) for rows in groups)
        print("|", title, "|", *("{micro_f1:.1f} / {macro_f1:.1f} |".format(**score) for score in scores))
