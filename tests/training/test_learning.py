"""Made-up forums in which only one part of the model can find the truth."""

import json
import random

import numpy as np
import pytest

from darlib.models.settings import read_info
from darlib.training.teaching import varied
from tests import tiny
from tests.support import THINGS, forum, hour, post, read, tag, write_jsonl
from tests.training.test_train import SMALL, data_folder, evaluate, train


def test_history_tells_what_the_text_cannot(tmp_path, capsys):
    """Every author asks or answers, says so in two threads, and writes the same words as all others in a third."""
    for name, authors in {"train": 150, "dev": 30, "test": 30}.items():
        rows = []
        for number in range(authors):
            act, words = [("asks", "why does the {} crash"), ("answers", "reset the {} and update it")][number % 2]
            bodies = [*(words.format(thing) for thing in random.Random(number).sample(THINGS, 2)), "see the picture"]
            author = f"{name}{number}"
            rows += [post(author + body, author + body, body, author=author, acts=[act]) for body in bodies]
        write_jsonl(tmp_path / f"data/{name}.jsonl", rows)
    data = str(tmp_path / "data")
    assert train(data, tmp_path / "model", *SMALL, "first_epochs=2", "epochs=3") == 0
    assert evaluate(capsys, data, tmp_path / "model")["micro_f1"] > 97
    assert evaluate(capsys, data, tmp_path / "model", "--no-history")["micro_f1"] < 90


def test_the_next_act_depends_on_the_time_since_the_previous_post(tmp_path, capsys):
    """A prompt reply gets thanks, and a late one nothing."""
    for name, threads in {"train": 200, "dev": 30, "test": 30}.items():
        rows = [post(f"{name}-last", f"{name}-last", created_at=hour(10**5 // 3), acts=["asks"])]
        for number in range(threads):
            steps = [("asks", 0), ("answers", 90)] if number % 2 else [("asks", 0), ("answers", 1), ("thanks", 2)]
            thread = f"{name}{number}"
            rows += [
                post(thread, thread + act, act, created_at=hour(100 * number + at), acts=[act]) for act, at in steps
            ]
        write_jsonl(tmp_path / f"data/{name}.jsonl", rows)
    data = str(tmp_path / "data")
    assert train(data, tmp_path / "model", *SMALL, "epochs=0", "next_weight=1", "reply_dropout=0") == 0
    scores = evaluate(capsys, data, tmp_path / "model")["next_act"]
    assert scores["model"]["accuracy"] == 100
    assert scores["markov"]["accuracy"] < 85


def with_states(folder):
    """Threads are judged by a title that no act shows: announcements are mere discussions."""
    lines = []
    for name in ("train", "dev", "test"):
        rows = list(map(json.loads, (folder / f"{name}.jsonl").read_text().splitlines()))
        for number, opener in enumerate(row for row in rows if row["post_id"].endswith("-0")):
            opener["title"], state = [("announcement", "discussion"), ("trouble", "unanswered")][number % 2]
            lines.append({"thread_id": opener["thread_id"], "posts": 1, "state": state})
        write_jsonl(folder / f"{name}.jsonl", rows)
    write_jsonl(folder / "thread-states.jsonl", lines)
    return str(folder)


def test_thread_states_are_learnt_taught_and_kept_in_refining(tmp_path, capsys):
    plain = data_folder(tmp_path / "plain", train=60)
    data_folder(tmp_path / "data")
    data = with_states(tmp_path / "data")
    long = [*SMALL, "epochs=0", "first_epochs=10", "state_weight=1"]
    assert train(data, tmp_path / "model", *long) == 0
    assert train(plain, tmp_path / "rules", *SMALL, "epochs=0", "first_epochs=1") == 0
    assert train(plain, tmp_path / "refined", f"start={tmp_path}/model", "learning_rate=0.0005") == 0
    (tmp_path / "data/thread-states.jsonl").rename(states := tmp_path / "states.jsonl")
    assert train(data, tmp_path / "student", *long, f"teachers=[{tmp_path}/model]", "variations=1") == 0
    scores = {
        name: evaluate(capsys, data, tmp_path / name, "--thread-states", str(states))["status"]
        for name in ("model", "refined", "student")
    }
    assert read_info(str(tmp_path / "rules")).settings.state == 0
    for name, found in scores.items():
        assert min(found["agreement"], 100 * found["needs_reply"]["average_precision"]) > 90, name

    titled = [post(title, title, "Why does my router not start?", title=title) for title in ("announcement", "trouble")]
    tag(titled, tmp_path / "out", model=str(tmp_path / "model"))
    rows = {row["title"]: row for row in read(tmp_path / "out", "threads")}
    assert [(rows[title]["status"], rows[title]["p_needs_reply"] > 0.5) for title in sorted(rows)] == [
        ("discussion", False),
        ("unanswered", True),
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ({"thread_id": "traint0", "state": "solved"}, "has the state 'solved'"),
        ({"thread_id": "traint0", "state": "answered", "posts": 99}, "after 99 posts"),
        ({"thread_id": "elsewhere", "state": "answered"}, "none of the threads"),
        ({"state": "answered"}, "thread_id"),
    ],
)
def test_bad_thread_states_stop_training_with_the_cause(tmp_path, capsys, line, message):
    data = data_folder(tmp_path / "data", train=12)
    assert train(data, tmp_path / "model", f"thread_states={write_jsonl(tmp_path / 'states.jsonl', [line])}") == 1
    assert message in capsys.readouterr().err


def test_a_variation_is_made_of_whole_sentences_of_posts_in_the_same_role():
    threads = tiny.threads_of([*forum(60), post("empty", "empty", "")])
    texts = varied(threads, np.random.default_rng(0)).posts["text"].to_pylist()
    assert 0.5 < np.mean([a != b for a, b in zip(texts, threads.posts["text"].to_pylist(), strict=True)]) < 1
    assert all(text.endswith(tuple(".?!")) for text in map(str.strip, texts) if text)
    assert not any("Why does" in text for text, opens in zip(texts, threads.is_opener, strict=True) if not opens)


def test_the_markov_baseline_is_the_same_beside_any_model(tmp_path, capsys):
    data = data_folder(tmp_path / "data", train=10)
    assert train(data, tmp_path / "model", "start=default", "first_epochs=1", "epochs=0") == 0
    ours, theirs = (evaluate(capsys, data, model)["next_act"]["markov"] for model in (tmp_path / "model", "default"))
    assert ours == theirs
