"""Trains the papers' settings on their corpora, and prints the test scores beside the papers' own.

Models are kept in the work folder, so a second call trains only what is missing.
"""

import argparse
import json
from collections.abc import Callable, Iterable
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
    ("Proposed model", "swda", [], "69.7 / 32.4"),
    ("Without gold acts or the next speaker", "swda", ["model.next_protocol=causal"], ""),
]
TANAKA_BASELINES = {
    "Utterance-only": "66.7 / 21.6",
    "Utterance-seq": "68.5 / 23.8",
    "DA+Utterance-seq": "68.7 / 30.3",
    "DAseq-only": "67.1 / 27.9",
    "DAseq+Utterance": "68.2 / 29.3",
}


def _write_splits(corpus: str, posts: list[Post], work: Path, cut: Callable[[str, list[Post]], Iterable[Post]]) -> Path:
    splits = json.loads((DATA / corpus / "split_lee_dernoncourt_2016.json").read_text())
    (folder := work / corpus / "data").mkdir(parents=True, exist_ok=True)
    for name, theirs in (("train", "train"), ("dev", "valid"), ("test", "test")):
        if not (path := folder / f"{name}.jsonl").exists():
            threads = set(splits[theirs])
            rows = cut(name, [post for post in posts if post["thread_id"] in threads])
            path.write_bytes(msgspec.json.Encoder().encode_lines(rows))
    return folder


def _trained(data: Path, preset: str, pairs: list[str]) -> str:
    out = data.parent / "-".join([preset, *(pair.rpartition(".")[2] for pair in pairs)])
    command = ["train", "--config", f"{CONF}/{preset}.yaml", "--data", str(data), "--out", str(out), f"glove={GLOVE}"]
    if not (out / "model.json").exists() and dar([*command, *pairs]):
        raise SystemExit(1)
    return str(out)


def huh(work: Path) -> list[str]:
    data = _write_splits("mrda", list(mrda.read(DATA / "mrda/mrda_archive.tar.gz")), work, lambda _, posts: posts)
    train, test = (load_labelled(f"{data}/{name}.jsonl", JobSettings()) for name in ("train", "test"))
    lines = ["| MRDA | Paper: Hamming / F1 | Ours | 95% interval of F1 |", "|---|--:|--:|--:|"]
    for title, preset, pairs, paper in HUH:
        scores = evaluate(Tagger.load(_trained(data, preset, pairs)).model, test, pools=[train])
        interval = "{} to {}".format(*scores["intervals"]["micro_f1"])
        lines.append(f"| {title} | {paper} | {scores['hamming']:.1f} / {scores['micro_f1']:.1f} | {interval} |")
    return lines


def _next_scores(true: np.ndarray, said: np.ndarray, acts: list[str]) -> str:
    """Both are [windows, 5] indexes of acts."""
    one_hot = np.eye(len(acts), dtype=bool)
    return "{hamming:.1f} / {macro_f1:.1f}".format(**act_scores(one_hot[true.ravel()], one_hot[said.ravel()], acts))


def tanaka(work: Path) -> list[str]:
    posts = list(swda.read(DATA / "swda/swda.tar.gz", DATA / "swda/tanaka_9_tag_mapping.json"))
    data = _write_splits(
        "swda", posts, work, lambda name, rows: swda.windows(rows, 1 if name == "test" else swda.WINDOW)
    )
    test = msgspec.json.Decoder().decode_lines((data / "test.jsonl").read_bytes())
    lines = ["| SwDA next act | Paper: accuracy / macro-F1 | Ours |", "|---|--:|--:|"]
    for title, preset, pairs, paper in TANAKA:
        tagger = Tagger.load(_trained(data, preset, pairs))
        acts, rows = tagger.acts, pa.Table.from_pylist(test)
        true = np.array([acts.index(post["acts"][0]) for post in test]).reshape(-1, swda.WINDOW + 1)
        tagged = tagger.tag(rows)
        p = np.column_stack([tagged[f"p_next_{act}"] for act in acts]).reshape(*true.shape, -1)[:, :-1]
        prior = np.array(tagger.model.info.transitions[ANY_ACTS][:-1])
        for row, scores in ((f"{title} | {paper}", p), ("the same, favouring rare acts |", p / prior**_RARE_POWER)):
            lines.append(f"| {row} | {_next_scores(true[:, 1:], scores.argmax(2), acts)} |")
    likeliest = np.array([np.argmax(tagger.model.info.transitions[act][:-1]) for act in acts])
    lines.append(f"| Max-Probability | 54.8 / 16.9 | {_next_scores(true[:, 1:], likeliest[true[:, :-1]], acts)} |")
    return lines + [f"| {title} | {paper} | |" for title, paper in TANAKA_BASELINES.items()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path("build/papers"))
    parser.add_argument("--only", choices=["huh", "tanaka"])
    arguments = parser.parse_args()
    tables = [paper(arguments.work) for paper in (huh, tanaka) if arguments.only in (None, paper.__name__)]
    print("\n\n".join(map("\n".join, tables)))
