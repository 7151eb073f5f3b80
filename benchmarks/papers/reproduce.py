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
from darlib.acts import to_matrix
from darlib.cli.main import main as dar
from darlib.config import JobSettings
from darlib.inference.rows import chosen_acts
from darlib.training.evaluate import load_labelled, predict_blind
from darlib.training.metrics import act_scores

CONF = Path(__file__).parents[2] / "conf"
GLOVE = DATA / "glove/glove.6B.50d.top100k.txt.gz"
_NO_DENOISE = [f"model.history.{step}=false" for step in ("selection", "similarity_reweighting", "edge_reweighting")]
# The row, its overrides, and the paper's two figures.
HUH = [
    ("HUH", [], "70.1 / 70.7"),
    ("w/o graph", ["model.graph=0"], "68.8 / 68.9"),
    ("w/o user's history", ["model.history.enabled=false"], "69.1 / 69.7"),
    ("w/o denoise", _NO_DENOISE, "69.2 / 69.9"),
]
SEEDS = [f"seed={seed}" for seed in range(3)]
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


def mrda_data(work: Path, name: str) -> Path:
    """The name is conversations, for meetings that are cut up as in the paper, or else meetings."""
    splits = _splits("mrda", mrda.read(DATA / "mrda/mrda_archive.tar.gz"))
    train, dev, test = map(mrda.conversations, splits) if name == "conversations" else splits
    return _write(work / "mrda" / name, train=train, dev=dev, test=test)


def _meeting_counts(model_uri: str, data: Path) -> np.ndarray:
    """For each test meeting: utterances, their summed Hamming scores, twice the hits, and true plus said acts."""
    train, test = (load_labelled(f"{data}/{name}.jsonl", JobSettings()) for name in ("train", "test"))
    model = Tagger.load(model_uri).model
    said = chosen_acts(test, predict_blind(model, test, pools=[train]), model.info)
    true = to_matrix(test.known_acts, model.info.acts)
    hits = (true & said).sum(1)
    rows = np.column_stack([np.ones(len(hits)), hits / (true | said).sum(1), 2 * hits, true.sum(1) + said.sum(1)])
    meetings = np.array([name.partition("/")[0] for name in test.posts["thread_id"].to_pylist()])
    return np.array([rows[meetings == meeting].sum(0) for meeting in np.unique(meetings)])


def _figures(counts: np.ndarray) -> np.ndarray:
    """Hamming score and F1, from sums of _meeting_counts."""
    return 100 * np.stack([counts[..., 1] / counts[..., 0], counts[..., 2] / counts[..., 3]], -1)


def huh(work: Path) -> list[str]:
    """Each difference from HUH has a 95% interval, from a bootstrap that draws the same meetings and seeds for both."""
    data = mrda_data(work, "conversations")
    runs = np.array(
        [[_meeting_counts(_trained(data, "mrda", [*pairs, s]), data) for s in SEEDS] for _, pairs, _ in HUH]
    )
    draw, (_, seeds, meetings, _) = np.random.default_rng(0), runs.shape
    by_seed, by_meeting = (draw.multinomial(n, np.full(n, 1 / n), 2000) for n in (seeds, meetings))
    resampled = _figures(np.einsum("vsmc,rs,rm->vrc", runs, by_seed, by_meeting))[..., 1]
    lines = ["| MRDA | Paper: Hamming / F1 | Ours | F1 of each seed | F1 against HUH |", "|---|--:|--:|--:|--:|"]
    for (title, pairs, paper), counts, f1 in zip(HUH, runs, resampled, strict=True):
        scores = _figures(counts.sum(1))
        interval = "{:+.2f} to {:+.2f}".format(*np.percentile(f1 - resampled[0], [2.5, 97.5])) if pairs else ""
        each = ", ".join(f"{one:.1f}" for one in scores[:, 1])
        lines.append("| {} | {} | {:.1f} / {:.1f} | {} | {} |".format(title, paper, *scores.mean(0), each, interval))
    data = mrda_data(work, "meetings")
    best = _figures(_meeting_counts(_trained(data, "mrda-best", []), data).sum(0))
    return [
        *lines,
        "| Our best, punctuation kept (paper: HUH + BERT) | 70.9 / 71.1 | {:.1f} / {:.1f} | | |".format(*best),
    ]


def _transitions(windows: list[list[Post]], acts: list[str]) -> np.ndarray:
    """How often each act follows each."""
    counts = np.zeros((len(acts), len(acts)))
    true = _true_acts(windows, acts)
    np.add.at(counts, (true[:, :-1], true[:, 1:]), 1)
    return counts


def _true_acts(windows: list[list[Post]], acts: list[str]) -> np.ndarray:
    return np.array([[acts.index(post["acts"][0]) for post in window] for window in windows])


def _next_scores(tagger: Tagger, windows: list[list[Post]], transitions: np.ndarray) -> list[str]:
    """Accuracy and macro-F1 of the model, of the model favouring rare acts, and of Max-Probability."""
    acts, true = tagger.acts, _true_acts(windows, tagger.acts)
    tagged = tagger.tag(pa.Table.from_pylist(list(itertools.chain(*windows))))
    p = np.column_stack([tagged[f"p_next_{act}"] for act in acts]).reshape(*true.shape, -1)[:, :-1]
    one_hot = np.eye(len(acts), dtype=bool)
    return [
        "{hamming:.1f} / {macro_f1:.1f}".format(
            **act_scores(one_hot[true[:, 1:].ravel()], one_hot[scores.argmax(2).ravel()], acts)
        )
        for scores in (p, p / transitions.sum(0) ** _RARE_POWER, transitions[true[:, :-1]])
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
        transitions = _transitions(windows[2 * tenth :], tagger.acts)
        theirs, ours = (_next_scores(tagger, some, transitions) for some in (windows[:tenth], unseen))
        lines.append(f"| {' | '.join([title, paper, *theirs[:2], *ours[:2]])} |")
    return [*lines, f"| Max-Probability | 54.8 / 16.9 | {theirs[2]} | | {ours[2]} | |"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path("build/papers"))
    parser.add_argument("--only", choices=["huh", "tanaka"])
    arguments = parser.parse_args()
    tables = [paper(arguments.work) for paper in (huh, tanaka) if arguments.only in (None, paper.__name__)]
    print("\n\n".join(map("\n".join, tables)))
