"""A model's scores on each test split of forum-acts, and on each kind of community within them."""

import argparse
import gzip
from typing import Any

import msgspec
import pyarrow as pa

from benchmarks.corpus import DATA
from darlib import Tagger
from darlib.columns import among
from darlib.config import JobSettings
from darlib.threads import Threads
from darlib.training import data, states
from darlib.training.evaluate import evaluate, evaluate_states

ACTS = DATA / "forum-acts"


def load(*splits: str) -> Threads:
    return data.load([f"{ACTS}/{split}.jsonl.gz" for split in splits], JobSettings())


def forums_by_kind(split: str) -> dict[str, set[str]]:
    kinds: dict[str, set[str]] = {}
    for row in msgspec.json.Decoder().decode_lines(gzip.decompress((ACTS / f"{split}.jsonl.gz").read_bytes())):
        if "kind" in row:
            kinds.setdefault(row["kind"], set()).add(row["forum"])
    return dict(sorted(kinds.items()))


def act_row(title: str, scores: dict[str, Any]) -> str:
    acts = "{posts:,} | {micro_f1:.1f} ({0} to {1}) | {macro_f1:.1f}".format(*scores["intervals"]["micro_f1"], **scores)
    following = (f"{scores['next_act'][name]['accuracy']:.1f}" for name in ("model", "markov"))
    return f"| {' | '.join([title, acts, *following])} |"


def status_row(title: str, status: dict[str, Any]) -> str:
    ranked = (f"{status[p]['average_precision']:.2f}" if p in status else "" for p in ("needs_reply", "solved"))
    agreement = "{threads:,} | {agreement:.1f} | {answer_agreement:.1f}".format(**status)
    return f"| {' | '.join([title, agreement, *ranked])} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    model = Tagger.load(parser.parse_args().model).model
    print("| Split | Posts | Micro-F1 | Macro-F1 | Next act | Markov |\n|---|" + "--:|" * 5)
    for split in ("test", "test-new-forum", "test-kinds", "test-unseen"):
        print(act_row(f"`{split}`", evaluate(model, threads := load(split))))
        for kind, forums in forums_by_kind(split).items():
            posts = threads.posts.filter(among(threads.posts["forum"], pa.array(forums))).combine_chunks()
            print(act_row(f"`{split}`: {kind}", evaluate(model, Threads(posts))))

    labels = states.read([f"{ACTS}/thread-states.jsonl.gz"], JobSettings())
    print("\n| Split | Threads | Status | Answer | `p_needs_reply` | `p_solved` |\n|---|" + "--:|" * 5)
    seen, unseen = ("test", "test-kinds"), ("test-unseen", "test-new-forum")
    for title, splits in (("`test`", seen), ("`test-unseen`", unseen), ("both", seen + unseen)):
        print(status_row(title, evaluate_states(model, load(*splits), labels)["status"]))
