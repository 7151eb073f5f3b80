"""The networks against the papers' equations, worked one post at a time in NumPy."""

import numpy as np
import pytest
import torch

from darlib.inference.passes import predict
from tests import tiny
from tests.support import PHRASES, forum

ACTS, K = list(PHRASES), 2
PAPER = {
    "roles": False,
    "parent": False,
    "projection": 0,
    "next_reads_time": False,
    "encoder": {"embedding": 6, "filters": 4, "widths": [2, 3], "opening": 0},
}
ROWS = forum(threads=12, authors=4, longest=6, labelled=True)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x) / np.exp(x).sum()


def cnn(w, ids):
    words, features = np.vstack([w["encoder.embeddings"][ids], np.zeros((2, 6))]), []
    for number, width in enumerate((3, 2)):
        kernel, bias = (w[f"encoder.convolutions.{number}.{name}"] for name in ("weight", "bias"))
        maps = [np.einsum("fek,ke->f", kernel, words[at : at + width]) + bias for at in range(len(ids))]
        features.append(np.maximum(np.max(maps, 0), 0))
    return np.concatenate(features)


def gates(w, name, x, h):
    return (w[f"{name}.weight_{kind}_l0"] @ v + w[f"{name}.bias_{kind}_l0"] for kind, v in (("ih", x), ("hh", h)))


def lstm(w, name, inputs):
    h = c = np.zeros(w[f"{name}.weight_hh_l0"].shape[1])
    for x in inputs:
        i, f, g, o = np.split(sum(gates(w, name, x, h)), 4)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        yield (h := sigmoid(o) * np.tanh(c))


def gru(w, name, inputs):
    h = np.zeros(w[f"{name}.weight_hh_l0"].shape[1])
    for x in inputs:
        (xr, xz, xn), (hr, hz, hn) = (np.split(part, 3) for part in gates(w, name, x, h))
        z = sigmoid(xz + hz)
        yield (h := (1 - z) * np.tanh(xn + sigmoid(xr + hr) * hn) + z * h)


def linear(w, name, *inputs):
    return w[f"{name}.weight"] @ np.concatenate(inputs) + w.get(f"{name}.bias", 0)


def first_pass(model, w, threads):
    """Adds u, h, p and the GloVe vector v to each post of each thread."""
    ids, words = model.network.encoder.tokenise(threads.model_text), model.glove.vocabulary.tokenise(threads.model_text)
    posts = threads.posts.to_pylist()
    for row, post in enumerate(posts):
        post["u"] = cnn(w, ids.take(np.array([row])).values)  # 1
        known = [word for word in words.ids.take(np.array([row])).values if word > 1]
        post["v"] = model.glove.vectors[known].max(0).astype(float)  # 11, 12
    grouped = [posts[start:end] for start, end in zip(threads.firsts, threads.lasts + 1, strict=True)]
    for thread in grouped:
        u = [post["u"] for post in thread]
        states = zip(thread, lstm(w, "huh.onward", u), list(lstm(w, "huh.backward", u[::-1]))[::-1], strict=True)
        for post, onward, backward in states:  # 2, 3
            post["onward"], post["h"] = onward, np.concatenate([onward, backward])  # 4
            post["p"] = linear(w, "huh.classify", post["u"], post["h"])  # 5
    return grouped


def label_nodes(w, thread, others, normalised):
    nodes, speakers, v = {}, {post["author"] for post in thread}, np.max([post["v"] for post in thread], 0)
    for j, act in enumerate(ACTS):
        pool = [post for post in others if post["author"] in speakers and act in post["acts"]]
        pool.sort(key=lambda post: (-round(post["v"] @ v / np.linalg.norm(post["v"]), 3), post["key"]))  # 13
        states = [np.round(post["h"] * 127) / 127 for post in pool[:K]]
        if states and normalised:
            scale = len(states[0]) ** 0.5
            likeness = np.exp([[w["huh.similarity.weight"] @ post["h"] @ s / scale for post in thread] for s in states])
            m = (likeness * [sigmoid(post["p"][j]) for post in thread]).max(1)
            nodes[j] = m / m.sum() @ np.array(states)
        elif states:
            m = [
                max(w["huh.similarity.weight"] @ post["h"] @ state * sigmoid(post["p"][j]) for post in thread)
                for state in states
            ]  # 14 to 18
            nodes[j] = np.array(m) @ np.array(states)  # 19
    return nodes


def second_pass(w, thread, nodes):
    speaker_weights = np.split(w["huh.graph.speaker.weight"], 4)
    for i, post in enumerate(thread):
        alpha = softmax(np.array([w["huh.attention.weight"] @ post["h"] @ other["h"] for other in thread]))  # 8
        relation = {j: 2 * (other["author"] == post["author"]) + (i < j) for j, other in enumerate(thread) if j != i}
        g = alpha[i] * w["huh.graph.root.weight"] @ post["h"]
        for j, r in relation.items():
            g += alpha[j] * speaker_weights[r] @ thread[j]["h"]  # 10
        for j, node in nodes.items():
            g += softmax(post["p"])[j] * w["huh.graph.label.weight"] @ node  # 20
        yield sigmoid(post["p"] + linear(w, "huh.classify_graph", np.maximum(g, 0)))  # 21, 6


def next_acts(w, thread):
    acts = [sigmoid(linear(w, "next_act.causal_head", post["u"], post["onward"])) for post in thread]
    turns = [[*post["u"], i > 0 and post["author"] != thread[i - 1]["author"]] for i, post in enumerate(thread)]
    for context, act in zip(
        gru(w, "next_act.context_encoder", turns), gru(w, "next_act.act_encoder", acts), strict=True
    ):
        hidden = np.maximum(linear(w, "next_act.classify.1", context, act), 0)
        *given_reply, no_reply = sigmoid(linear(w, "next_act.classify.3", hidden))
        yield [*(p * (1 - no_reply) for p in given_reply), no_reply]


@pytest.mark.parametrize("normalised", [False, True])
def test_both_models_compute_the_papers_equations(normalised):
    model, threads = tiny.model(**PAPER, history={"top_k": K, "normalised": normalised}), tiny.threads_of(ROWS)
    w = {name: tensor.double().numpy() for name, tensor in model.network.state_dict().items()}
    grouped = first_pass(model, w, threads)
    posts = [post for thread in grouped for post in thread]
    for post, key in zip(posts, threads.post_key, strict=True):
        post["key"] = key
    acts, following = [], []
    for thread in grouped:
        others = [post for post in posts if post["thread_id"] != thread[0]["thread_id"]]
        nodes = label_nodes(w, thread, others, normalised)
        acts += second_pass(w, thread, nodes)
        following += next_acts(w, thread)
    predicted = predict(model, threads)
    np.testing.assert_allclose(predicted.probabilities, acts, atol=2e-4)
    np.testing.assert_allclose(predicted.next_probabilities, following, atol=2e-5)


@pytest.mark.parametrize("step", ["enabled", "selection", "similarity_reweighting", "edge_reweighting"])
def test_each_ablation_changes_the_output(step):
    threads = tiny.threads_of(ROWS)
    whole, ablated = (predict(tiny.model(history={"top_k": K, step: on}), threads) for on in (True, False))
    assert np.abs(whole.probabilities - ablated.probabilities).max() > 1e-4
    np.testing.assert_array_equal(whole.next_probabilities, ablated.next_probabilities)


@pytest.mark.parametrize("encoder", ["posts", "acts"])
def test_tanakas_baselines_read_only_what_they_are_allowed(encoder):
    given = {"posts": torch.rand(1, 3, 8), "acts": torch.rand(1, 3, len(ACTS))}
    for reach, expected in (("all", [False, True, True]), ("last", [False, True, False]), ("none", [False] * 3)):
        next_act, changed = tiny.model(ACTS, **{f"next_reads_{encoder}": reach}).network.next_act, torch.ones(1, 3)
        other = given | {encoder: given[encoder] + torch.tensor([0, 1, 0])[:, None]}
        before, after = (next_act(x["posts"], changed, x["acts"], torch.zeros(1, 3, 3))[0] for x in (given, other))
        assert (before != after).any(1).tolist() == expected
