"""The packaged model on real posts."""

import gzip
import json
import tarfile
from pathlib import Path

import pytest

from darlib import acts
from darlib.config import JobSettings
from darlib.inference.passes import predict
from darlib.models.model import Model
from darlib.models.settings import DEFAULT_MODEL, read_info
from darlib.training import data
from darlib.training.evaluate import evaluate
from tests.support import SHARED, needs_shared, read, tag


def test_it_is_small_and_has_a_card():
    assert sum(file.stat().st_size for file in Path(DEFAULT_MODEL).iterdir()) < 25e6
    assert "model-labelled" in Path(DEFAULT_MODEL, "README.md").read_text()


@needs_shared
def test_dar_tag_reaches_the_cards_scores_on_posts_without_labels(tmp_path):
    with gzip.open(SHARED / "forum-acts/test.jsonl.gz") as file:
        rows = list(map(json.loads, file))
    truth = {(row["forum"], row["post_id"]): set(row.pop("acts")) for row in rows}
    tag(rows, tmp_path / "out")
    pairs = [
        (truth[forum, row["post_id"]], set(row["acts"]))
        for forum in {forum for forum, _ in truth}
        for row in read(tmp_path / "out", f"posts/forum={forum}")
    ]
    assert len(pairs) == len(rows)

    def f1(names):
        hits = sum(len(true & said & names) for true, said in pairs)
        return 200 * hits / sum(len(true & names) + len(said & names) for true, said in pairs)

    micro, macro = f1(set(acts.DEFINITIONS)), sum(f1({act}) for act in acts.DEFINITIONS) / 12
    card = read_info(DEFAULT_MODEL).metrics["test"]
    assert micro >= 80.5
    assert macro >= 64
    assert (micro, macro) == pytest.approx((card["micro_f1"], card["macro_f1"]), abs=0.3)


@needs_shared
def test_next_act_beats_the_markov_baseline():
    threads = data.load([str(SHARED / "forum-acts/test.jsonl.gz")], JobSettings())
    scores = evaluate(Model.load(DEFAULT_MODEL).tuned(), threads)["next_act"]
    assert scores["model"]["accuracy"] > scores["markov"]["accuracy"]
    assert scores["model"]["log_loss"] < scores["markov"]["log_loss"]


@needs_shared
def test_the_tuned_path_gives_the_plain_paths_acts():
    threads = data.load([str(SHARED / "forum-acts/dev.jsonl.gz")], JobSettings()).without_labels()
    plain, tuned = Model.load(DEFAULT_MODEL), Model.load(DEFAULT_MODEL).tuned()
    plain.network.encoder.padded = True
    a, b = (acts.decide(predict(model, threads).probabilities, model.info.thresholds) for model in (plain, tuned))
    assert (a == b).all(1).mean() >= 0.995


@needs_shared
@pytest.mark.parametrize(
    ("dump", "posts"), [("discourse/urho3d.tar.xz", 36_898), ("stackexchange/cardano-2021.tar.gz", 4366)]
)
def test_a_real_dump_gives_every_post_once(tmp_path, dump, posts):
    with tarfile.open(SHARED / "dumps" / dump) as archive:
        archive.extractall(tmp_path / "dump", filter="data")
    tag([tmp_path / "dump"], tmp_path / "out", forum="real")
    rows = read(tmp_path / "out")
    assert len(rows) == len({row["post_id"] for row in rows}) == posts
    assert all(bool(row["acts"]) == bool(row["text"] or row["position"] == 1) and row["next_act"] for row in rows)
    threads = {}
    for row in rows:  # only a post with a confident act can be history
        if row["author"] and row["text"] and max(row[f"p_{act}"] for act in acts.DEFINITIONS) > 0.8:
            threads.setdefault(row["author"], set()).add(row["thread_id"])
    regulars = [row for row in rows if threads.get(row["author"], set()) - {row["thread_id"]}]
    assert len(regulars) > posts / 2
    assert all(row["history_posts"] for row in regulars)
