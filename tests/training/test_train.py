import json

import numpy as np
import pyarrow as pa
import pytest

from darlib import Tagger, storage
from darlib.cli.main import main
from darlib.training import loop
from tests.support import PHRASES, forum, tag, write_jsonl

SMALL = ["model.encoder.filters=16", "model.projection=32", "model.hidden=16", "model.graph=8", "glove_words=8000"]
QUICK = ["first_epochs=3", "epochs=1", "batch_windows=8", "learning_rate=0.01", "workers=1"]


def data_folder(folder, change=lambda row: row, **splits):
    for seed, (name, threads) in enumerate(({"train": 100, "dev": 25, "test": 25} | splits).items()):
        rows = forum(threads, seed=seed, labelled=name != "unlabelled")
        named = [row | {key: name + row[key] for key in ("thread_id", "post_id")} for row in rows]
        write_jsonl(f"{folder}/{name}.jsonl", map(change, named))
    return str(folder)


def train(data, out, *pairs):
    return main(["train", "--data", data, "--out", str(out), *QUICK, *pairs])


def evaluate(capsys, data, model, *options):
    capsys.readouterr()
    assert main(["evaluate", "--data", data, "--model", str(model), "--json", *options]) == 0
    return json.loads(capsys.readouterr().out)


def test_a_model_learns_its_own_acts_from_partly_labelled_threads(place, capsys):
    def renamed(row):
        return row | {"acts": None if row["post_id"].endswith("-2") else [row["acts"][0].upper()]}

    data = data_folder(f"{place}/data", renamed)
    assert train(data, f"{place}/model", *SMALL, "first_epochs=5") == 0
    scores = evaluate(capsys, data, f"{place}/model")
    assert list(scores["acts"]) == sorted(act.upper() for act in PHRASES)
    assert scores["micro_f1"] > 95
    assert scores["next_act"].keys() == {"posts", "model", "markov"}
    assert not list(storage.walk(f"{place}/model/_state"))
    assert storage.exists(f"{place}/model/tensorboard/both/events.out.tfevents.darlib")


def test_evaluation_does_not_see_the_labels(tmp_path, capsys):
    rows = forum(30, labelled=True)
    honest, rotated = (
        evaluate(
            capsys,
            write_jsonl(tmp_path / "x.jsonl", [r | {"acts": rows[i - shift]["acts"]} for i, r in enumerate(rows)]),
            "default",
        )
        for shift in (0, 1)
    )
    assert honest["micro_f1"] > rotated["micro_f1"]
    assert [act["expected"] for act in honest["acts"].values()] == [act["expected"] for act in rotated["acts"].values()]


def test_a_resumed_training_equals_an_unbroken_one(tmp_path, monkeypatch):
    data, pairs = (
        data_folder(tmp_path / "data", train=30),
        [*SMALL, "first_epochs=1", "epochs=2", "checkpoint_seconds=0"],
    )
    assert train(data, tmp_path / "unbroken", *pairs) == 0
    step, steps = loop._Trainer._step, []

    def interrupted(trainer, done):
        steps.append(done)
        if len(steps) in (3, 8):
            raise KeyboardInterrupt
        step(trainer, done)

    monkeypatch.setattr(loop._Trainer, "_step", interrupted)
    assert [train(data, tmp_path / "resumed", *pairs) for _ in range(3)] == [130, 130, 0]
    assert len(steps) == 3 * 4 + 2
    assert len({(tmp_path / name / "weights.safetensors").read_bytes() for name in ("unbroken", "resumed")}) == 1


def test_soft_labels_let_unlabelled_posts_teach(tmp_path, capsys):
    data = data_folder(tmp_path / "data", train=8, unlabelled=150)
    assert train(data_folder(tmp_path / "all"), tmp_path / "teacher", *SMALL, "epochs=0") == 0
    tag([f"{data}/unlabelled.jsonl"], tmp_path / "taught", model=str(tmp_path / "teacher"), history=False)
    scores = []
    for name, pairs in (("alone", []), ("student", [f"soft_labels={tmp_path}/taught"])):
        assert train(data, tmp_path / name, *SMALL, "first_epochs=2", "epochs=0", *pairs) == 0
        scores.append(evaluate(capsys, data, tmp_path / name)["micro_f1"])
    assert scores[0] + 5 < scores[1]


def test_training_can_start_from_the_default_model_with_other_acts(tmp_path):
    data = data_folder(tmp_path / "data", lambda row: row | {"acts": [*row["acts"], "mine"]}, train=20)
    assert train(data, tmp_path / "model", "start=default", "first_epochs=1", "epochs=0", "learning_rate=0") == 0
    posts = pa.Table.from_pylist(forum(30))
    before, after = (Tagger.load(uri).tag(posts, history=False) for uri in (None, tmp_path / "model"))
    assert "p_mine" in after.column_names
    for act in PHRASES:
        assert np.corrcoef(before[f"p_{act}"], after[f"p_{act}"])[0, 1] > 0.9


def test_a_model_trained_on_from_the_default_one_keeps_the_acts_that_the_data_lacks(tmp_path):
    data = data_folder(tmp_path / "data", train=10)
    assert train(data, tmp_path / "model", "start=default", "first_epochs=1", "epochs=0") == 0
    assert Tagger.load(tmp_path / "model").acts == Tagger.load().acts


def test_a_few_labels_leave_the_default_models_knowledge_in_place(tmp_path):
    data = data_folder(tmp_path / "data", train=10)
    moved = []
    for name, pairs in (("gentle", []), ("bold", ["learning_rate=0.003"])):
        options = ["start=default", "first_epochs=1", "epochs=0", "workers=1", *pairs]
        assert main(["train", "--data", data, "--out", str(tmp_path / name), *options]) == 0
        before, after = (Tagger.load(uri).model.network.project.weight for uri in (None, tmp_path / name))
        moved.append((after - before).norm().item())
    assert 0 < moved[0] < moved[1] / 3


def test_the_papers_settings_train_with_one_act_a_post(tmp_path, capsys):
    data = data_folder(tmp_path / "data")
    paper = ["model.encoder.tokeniser=nltk", "model.roles=false", "model.projection=0", "history_labels=known"]
    assert (
        train(
            data, tmp_path / "model", *SMALL, *paper, "model.single_label=true", "buffer_posts=100", "part_bytes=9000"
        )
        == 0
    )
    assert evaluate(capsys, data, tmp_path / "model")["micro_f1"] > 90
    tagged = Tagger.load(tmp_path / "model").tag(pa.Table.from_pylist(forum(5)))
    np.testing.assert_allclose(sum(tagged[f"p_{act}"].to_numpy() for act in PHRASES), 1, atol=1e-5)


def test_a_transformer_trains_and_tags(tmp_path, capsys, minilm):
    data = data_folder(tmp_path / "data", train=20, dev=6, test=6)
    encoder = f"model.encoder.transformer={minilm}"
    assert train(data, tmp_path / "model", encoder, "first_epochs=2", "batch_windows=2", "learning_rate=0.003") == 0
    assert evaluate(capsys, data, tmp_path / "model")["micro_f1"] > 80
    assert tag(forum(3), tmp_path / "out", model=str(tmp_path / "model"))["posts_retagged"] == len(forum(3))


@pytest.mark.parametrize(
    ("change", "pair", "message"),
    [
        (lambda row: row | {"thread_id": row["thread_id"][-2:]}, "seed=0", "both the training and the dev"),
        (lambda row: row | {"acts": ["Junk" if row["post_id"].endswith("1") else "junk"]}, "seed=0", "two ways"),
        (lambda row: row | {"acts": None}, "seed=0", "acts"),
        (lambda row: row, "model.hiden=3", "hiden"),
        (lambda row: row, "glove=missing.txt", "missing.txt"),
        (lambda row: row, "soft_labels=nowhere", "not an output"),
    ],
)
def test_bad_data_or_settings_stop_training_with_the_cause(tmp_path, capsys, change, pair, message):
    assert train(data_folder(tmp_path / "data", change, train=12), tmp_path / "model", pair) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "model/model.json").exists()
