import re

import numpy as np
import pytest
import torch

from darlib.inference import explain, passes
from darlib.output.catalog import read_catalog
from tests import support, tiny
from tests.analytics.known import ODD
from tests.support import forum, post


def test_a_thread_with_its_acts_and_next_acts(known, dar):
    lines = dar("show", known, "solved", "--forum", "help").splitlines()
    answer = next(row for row in support.read(known) if row["author"] == "bob" and row["thread_id"] == "solved")
    assert lines[:2] == ["About solved", "help · thread solved · confirmed · https://forum.example/t?a=1&b=2"]
    assert lines[8:12] == [
        "#2 bob · 2020-01-06 02:00 · post solved-2 · the answer",
        "  | Try turning it off and on.",
        "  acts: potential_answer (input)",
        f"  next: {answer['next_act']} {answer['p_next_' + answer['next_act']]:.2f}",
    ]


def test_a_post_cannot_drive_the_terminal_or_forge_a_line(known, dar):
    shown = dar("show", known, "solved", "--forum", ODD)
    assert not set(shown) & set("\x1b\x07\x9b\u202e\r")
    assert r"red \x1b[31m" in shown
    assert "forged" in shown
    assert "\n  acts: forged" not in shown


def test_finding_the_thread(known, dar):
    assert "thread it's" in dar("show", known, "it's")
    assert "--forum" in dar("show", known, "solved", status=1)
    assert "no thread" in dar("show", known, "x' OR true --", status=1)


@pytest.mark.parametrize("history", [True, False])
def test_why_quotes_the_post_and_its_authors_other_threads(tagged, dar, history):
    rows = [row if row["thread_id"] != "t0" else row | {"acts": None} for row in forum(labelled=True)]
    shown = dar("show", tagged(rows, history=history), "t0", "--why")
    phrases = [phrase for line in re.findall("  why .*", shown) for phrase in re.findall('"(.+?)"', line)]
    assert phrases
    assert all(any(phrase in row["body"] for row in rows if row["thread_id"] == "t0") for phrase in phrases)
    elsewhere = re.findall(r"as \w+ · (\w+) · thread (\w+)", shown)
    assert len(elsewhere) == 5 * history
    for author, thread_id in elsewhere:
        assert thread_id != "t0"
        assert author in {row["author"] for row in rows if row["thread_id"] == "t0"}
    assert ("No history was used" in shown) != history


def test_the_history_is_what_tagging_used(tagged):
    out = tagged(forum(labelled=True), bucket_posts=20)
    found = explain.explain(out, read_catalog(out), "f", 0, "t3", {})
    assert len(found.history) == support.posts_by_id(out)["p3-0"]["history_posts"] > 0
    weights = [abs(one.weight) for one in found.history]
    assert weights == sorted(weights, reverse=True)


@pytest.mark.parametrize(("tokeniser", "spelt"), [("fast", "ROUTER"), ("nltk", "router")])
def test_the_phrase_is_the_one_word_that_the_model_can_see(tokeniser, spelt):
    """Also past a thread's first window, and after letters whose lower case has another length."""
    model = tiny.model(encoder={"embedding": 6, "filters": 4, "tokeniser": tokeniser})
    encoder = model.network.encoder
    with torch.no_grad():
        encoder.embeddings[np.array(encoder.vocabulary.words.to_pylist()) != "router"] = 0
    texts = ["İİİ Ⱥ try the {} and then reset the driver now", "try the cable"]

    def threads(word):
        return tiny.threads_of([post("t", n, texts[n != 40].format(word)) for n in range(45)])

    seen, unseen = (passes.predict(model, threads(word), False).probabilities[40] for word in ("ROUTER", "camera"))
    raised = model.info.acts[(seen - unseen).argmax()]
    found = explain.phrases(model, threads("ROUTER"), None, {"40": [raised], "3": [raised]})
    assert found == {"3": {raised: []}, "40": {raised: [spelt]}}
