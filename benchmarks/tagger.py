"""`Tagger.tag` on one core, from raw markup to acts and next acts, with history."""

import cProfile
import pstats
import time
from collections.abc import Iterator
from pathlib import Path

import nltk
import pyarrow as pa
import torch

from benchmarks import corpus, peers
from benchmarks.table import Row, faster
from darlib import Tagger
from darlib.models.model import Model
from darlib.models.settings import DEFAULT_MODEL
from darlib.text.markup import to_text

SIZES = {"forum": 60_000, "chat": 60_000, "long_posts": 2500, "long_threads": 60_000, "skewed": 60_000}
_PLAIN_POSTS, _PEER_POSTS = 2000, 500
_STEPS = {
    "markup": [("markup", "to_text")],
    "word pieces": [("cnn", "tokenise")],
    "CNN and sentence layer": [("cnn", "forward")],
    "projection": [("network", "vectors")],
    "BiLSTM": [("huh", "first_pass")],
    "next act": [("next_act", "forward"), ("next_act", "causal_scores")],
    "GloVe words and pooling": [("glove", "pool")],
    "history selection": [
        ("passes", "history_entries"),
        *(("select", name) for name in ("queries", "top_k_by_author", "top_k_by_thread")),
    ],
    "graph": [("passes", "second_pass")],
}


def cleaned(posts: pa.Table, most: int) -> list[str]:
    """The texts of an even sample."""
    sample = posts.take(list(range(0, len(posts), max(len(posts) // most, 1))))
    return to_text(sample["body"], sample["markup"]).to_pylist()


def _rate(tagger: Tagger, posts: pa.Table, repeats: int) -> tuple[float, pa.Table]:
    tagger.tag(posts[:50])
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        tagged = tagger.tag(posts)
        seconds.append(time.perf_counter() - began)
    if not tagged["post_id"].equals(posts["post_id"]) or tagged["next_act"].null_count:
        raise AssertionError("a post is missing, or has no next act")
    return len(posts) / min(seconds), tagged


def _as_in_the_paper() -> Tagger:
    """The same weights behind NLTK and padded convolutions."""
    model = Model.load(DEFAULT_MODEL)
    encoder, tokenise = model.network.encoder, model.network.encoder.tokenise
    encoder.padded = True
    # NLTK's words are looked up as the model's own, since the weights know no others.
    encoder.tokenise = lambda texts: tokenise(
        pa.array(" ".join(nltk.word_tokenize(text, preserve_line=True)) for text in texts.to_pylist())
    )
    return Tagger(model)


def _steps(tagger: Tagger, posts: pa.Table) -> Iterator[Row]:
    """Where a post's time goes, under the profiler."""
    profile = cProfile.Profile()
    profile.runcall(tagger.tag, posts)
    cumulative = {(Path(file).stem, name): row[3] for (file, _, name), row in pstats.Stats(profile).stats.items()}
    spent = {step: sum(cumulative[function] for function in functions) for step, functions in _STEPS.items()}
    spent["projection"] -= spent["CNN and sentence layer"]
    spent["the rest: ordering, batching, rows"] = cumulative["tagger", "tag"] - sum(spent.values())
    return (Row(f"of a post: {step}", f"{1e6 * seconds / len(posts):.1f} µs") for step, seconds in spent.items())


def rows() -> Iterator[Row]:
    torch.set_num_threads(1)
    pa.set_cpu_count(1)
    tagger = Tagger.load(device="cpu")
    for shape, size in SIZES.items():
        posts = pa.Table.from_pylist(list(corpus.posts(size, shape)))
        rate, _ = _rate(tagger, posts, 3)
        sample = cleaned(posts, _PEER_POSTS // 4 if shape == "long_posts" else _PEER_POSTS)
        yield faster(f"`Tagger.tag`, {corpus.SHAPES[shape]}", rate, "MiniLM", peers.minilm_rate(sample))
        if shape != "forum":
            continue
        yield faster("the same", rate, "fastText", peers.fasttext_rate(cleaned(posts, 20_000)))
        some = posts[:_PLAIN_POSTS]
        plain_rate, plain = _rate(_as_in_the_paper(), some, 1)
        alike = sum(a == b for a, b in zip(plain["acts"], tagger.tag(some)["acts"], strict=True))
        if alike < 0.85 * len(some):  # NLTK splits "don't" and addresses in its own way
            raise AssertionError(f"only {alike} of {len(some)} posts get the same acts in both forms")
        yield faster("the same", rate, "NLTK, padding, plain torch", plain_rate)
        yield Row("`Tagger.tag`, one thread of 8 posts", f"{8000 / _rate(tagger, posts[:8], 20)[0]:.1f} ms")
        yield from _steps(tagger, posts)
