"""Trains the papers' settings on their corpora, and prints the test scores beside the papers' own.

Models are kept in the work folder, so a second call trains only what is missing.
"""

import argparse
import itertools
import json
import random
from collections.abc import Iterable
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa

from benchmarks.corpus import DATA, Post
from benchmarks.papers import mrda, swda
from darlib import Tagger
from darlib.cli.main import main as dar
from darlib.config import JobSettings
from darlib.training.evaluate import evaluate, load_labelled
from darlib.training.metrics import ANY_ACTS, act_scores

CONF = Path(__file__).parents[2] / "conf"
GLOVE = DATA / "glove/glove.6B.50d.top100k.txt.gz"
_NO_DENOISE = [f"model.history.{step}=false" for step in ("selection", "similarity_reweighting", "edge_reweighting")]
# The row, its preset and overrides, and the paper's two figures.
HUH = [
    ("HUH", "mrda", [], "70.1 / 70.7"),
    ("w/o graph", "mrda", ["model.graph=0", "first_epochs=4"], "68.8 / 68.9"),
    ("w/o user's history", "mrda", ["model.history.enabled=false"], "69.1 / 69.7"),
    ("w/o denoise", "mrda", _NO_DENOISE, "69.2 / 69.9"),
    ("Our best, punctuation kept (paper: HUH + BERT)", "mrda-best", [], "70.9 / 71.1"),
]
_RARE_POWER = 0.2  # chosen on the dev windows
TANAKA = [
    ("Proposed model", [], "69.7 / 32.4"),
    ("Our best: 3 epochs of Muon", ["optimiser=muon", "first_epochs=3"], ""),
    ("Without gold acts or the next speaker", ["model.next_protocol=causal"], ""),
    *(
        (title, [f"model.next_reads_posts={posts}", f"model.next_reads_acts={acts}"], paper)
        for title, posts, acts, paper in [
            ("Utterance-only", "last", "none", "66.7 / 21.6"),
            ("Utterance-seq", "all", "none", "68.5 / 23.8"),
            ("DA+Utterance-seq", "all", "last", "68.7 / 30.3"),
            ("DAseq-only", "none", "all", "67.1 / 27.9"),
            ("DAseq+Utterance", "last", "all", "68.2 / 29.3"),
        ]
    ),
]


def _splits(corpus: str, posts: Iterable[Post]) -> list[list[Post]]:
    """Lee and Dernoncourt's train, dev and test."""
    named, posts = json.loads((DATA / corpus / "split_lee_dernoncourt_2016.json").read_text()), list(posts)
    return [
        [post for post in posts if post["thread_id"] in threads]
        for threads in (set(named[name]) for name in ("train", "valid", "test"))
    ]


def _write(folder: Path, **splits: Iterable[Post]) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for name, posts in splits.items():
        if not (path := folder / f"{name}.jsonl").exists():  # a newer file would keep a training from resuming
            path.write_bytes(msgspec.json.Encoder().encode_lines(posts))
    return folder


def _trained(data: Path, preset: str, pairs: list[str]) -> str:
    out = data.parent / "-".join([preset, *(pair.rpartition(".")[2] for pair in pairs)])
    command = ["train", "--config", f"{CONF}/{preset}.yaml", "--data", str(data), "--out", str(out), f"glove={GLOVE}"]
    if not (out / "model.json").exists() and dar([*command, *pairs]):
        raise SystemExit(1)
    return str(out)


def huh(work: Path) -> list[str]:
    train, dev, test = _splits("mrda", mrda.read(DATA / "mrda/mrda_archive.tar.gz"))
    data = _write(work / "mrda/data", train=train, dev=dev, test=test)
    train, test = (load_labelled(f"{data}/{name}.jsonl", JobSettings()) for name in ("train", "test"))
    lines = ["| MRDA | Paper: Hamming / F1 | Ours | 95% interval of F1 |", "|---|--:|--:|--:|"]
    for title, preset, pairs, paper in HUH:
        scores = evaluate(Tagger.load(_trained(data, preset, pairs)).model, test, pools=[train])
        interval = "{} to {}".format(*scores["intervals"]["micro_f1"])
        lines.append(f"| {title} | {paper} | {scores['hamming']:.1f} / {scores['micro_f1']:.1f} | {interval} |")
    return lines


def _next_scores(tagger: Tagger, windows: list[list[Post]]) -> list[str]:
    """Accuracy and macro-F1 of the model, of the model favouring rare acts, and of Max-Probability."""
    acts, transitions, posts = tagger.acts, tagger.model.info.transitions, list(itertools.chain(*windows))
    true = np.array([acts.index(post["acts"][0]) for post in posts]).reshape(len(windows), -1)
    tagged = tagger.tag(pa.Table.from_pylist(posts))
    p = np.column_stack([tagged[f"p_next_{act}"] for act in acts]).reshape(*true.shape, -1)[:, :-1]
    markov = np.array([transitions[act][:-1] for act in acts])[true[:, :-1]]
    one_hot = np.eye(len(acts), dtype=bool)
    return [
        "{hamming:.1f} / {macro_f1:.1f}".format(
            **act_scores(one_hot[true[:, 1:].ravel()], one_hot[scores.argmax(2).ravel()], acts)
        )
        for scores in (p, p / np.array(transitions[ANY_ACTS][:-1]) ** _RARE_POWER, markov)
    ]


def tanaka(work: Path) -> list[str]:
    """The paper divides its overlapping windows at random. So do we, within the training conversations."""
    train, dev, test = _splits("swda", swda.read(DATA / "swda/swda.tar.gz", DATA / "swda/tanaka_9_tag_mapping.json"))
    windows, unseen = list(swda.windows(train)), list(swda.windows(test))
    random.Random(0).shuffle(windows)
    tenth = len(windows) // 10
    train, dev = itertools.chain(*windows[2 * tenth :]), itertools.chain(*list(swda.windows(dev))[:: swda.WINDOW])
    data = _write(work / "swda/data", train=train, dev=dev)
    lines = [
        "| SwDA: accuracy / macro-F1 | Paper | Ours | Rare acts favoured | Unseen conversations | Favoured |",
        "|---|--:|--:|--:|--:|--:|",
    ]
    for title, pairs, paper in TANAKA:
        tagger = Tagger.load(_trained(data, "swda", pairs))
        theirs, ours = _next_scores(tagger, windows[:tenth]), _next_scores(tagger, unseen)
        lines.append(f"| {' | '.join([title, paper, *theirs[:2], *ours[:2]])} |")
    return [*lines, f"| Max-Probability | 54.8 / 16.9 | {theirs[2]} | | {ours[2]} | |"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path("build/papers"))
    parser.add_argument("--only", choices=["huh", "tanaka"])
    arguments = parser.parse_args()
    tables = [paper(arguments.work) for paper in (huh, tanaka) if arguments.only in (None, paper.__name__)]
    print("\n\n".join(map("\n".join, tables)))
