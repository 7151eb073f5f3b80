"""The accuracy of TF-IDF and fastText on forum-acts. Both are told the author's role, and tune thresholds on dev."""

import re
from collections.abc import Callable

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline

from benchmarks.accuracy import load
from benchmarks.peers import train_fasttext
from darlib import acts
from darlib.training import calibration
from darlib.training.metrics import act_scores
from darlib.training.settings import TrainSettings

NAMES = list(acts.DEFINITIONS)
Predict = Callable[[list[str]], np.ndarray]


def _split(*names: str) -> tuple[list[str], np.ndarray]:
    threads = load(*names)
    roles = np.where(threads.is_opener, "_opener", np.where(threads.is_asker, "_asker", "_other"))
    words = (re.findall(r"\w+|[^\w\s]", text.lower()) for text in threads.model_text.to_pylist())
    # A role is repeated, or a long post's words would drown it out.
    lines = [" ".join([role] * (1 + len(line) // 10) + line) for role, line in zip(roles, words, strict=True)]
    return lines, acts.to_matrix(threads.known_acts, NAMES)


def tf_idf(lines: list[str], truth: np.ndarray) -> Predict:
    features = TfidfVectorizer(token_pattern=r"\S+", ngram_range=(1, 2), min_df=3, sublinear_tf=True)
    classifier = OneVsRestClassifier(LogisticRegression(C=6, solver="liblinear", dual=True))
    return make_pipeline(features, classifier).fit(lines, truth).predict_proba


def fasttext(lines: list[str], truth: np.ndarray) -> Predict:
    order = np.random.default_rng(0).permutation(len(lines))
    model = train_fasttext([lines[row] for row in order], acts.to_lists(truth[order], NAMES).to_pylist(), epochs=12)

    def predict(lines: list[str]) -> np.ndarray:
        # A line at a time: under NumPy 2 the call for a list gives every label the first one's probability.
        found = ({label: p for p, label in model.f.predict(f"{line}\n", -1, 0.0, "strict")} for line in lines)
        return np.array([[row[f"__label__{act}"] for act in NAMES] for row in found])

    return predict


if __name__ == "__main__":
    train, dev = _split("train", "train.hard", "train.kinds"), _split("dev", "dev.kinds")
    tests = list(map(_split, ["test", "test-kinds", "test-unseen"]))
    print("| Micro / macro-F1 | test | test-kinds | test-unseen |\n|---|--:|--:|--:|")
    for baseline in (fasttext, tf_idf):
        predict = baseline(*train)
        thresholds = calibration.thresholds(dev[1], predict(dev[0]), TrainSettings().macro_weight)
        scores = (act_scores(truth, acts.decide(predict(lines), thresholds), NAMES) for lines, truth in tests)
        print("|", baseline.__name__, "|", *("{micro_f1:.1f} / {macro_f1:.1f} |".format(**one) for one in scores))
