"""Why one thread's posts got their acts: the phrases, and the history posts, that weighed most."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from darlib import acts, schema
from darlib.columns import Ragged, filled
from darlib.history import select
from darlib.inference import passes
from darlib.models.cnn import CNN
from darlib.models.huh import History
from darlib.models.inputs import Batch, Windows, roles
from darlib.models.model import Model
from darlib.output import layout
from darlib.output.catalog import Catalog
from darlib.storage import tables
from darlib.storage.blocks import Blocks
from darlib.text.tokens import RESERVED
from darlib.threads import Threads

_PHRASES, _PHRASE_TOKENS, _PHRASE_CHARACTERS = 3, 4, 80
_FAINT = 0.25
"""A token or phrase with less than this share of the strongest one's weight is left out."""
_WORD = re.compile(r"\w+([.'\N{RIGHT SINGLE QUOTATION MARK}]\w+)*|\S")


class HistoryPost(NamedTuple):
    post_id: str
    act: str
    weight: float
    """In the act's label node, by equation 18; if that is normalised, times the node's strongest edge."""


class Explanation(NamedTuple):
    phrases: dict[str, dict[str, list[str]]] | None
    """By post id and act, strongest first. None for a transformer."""
    history: list[HistoryPost]
    """Heaviest first."""


def explain(
    out: str, catalog: Catalog, forum: str, part: int, thread_id: str, wanted: dict[str, list[str]]
) -> Explanation:
    """`wanted` has the acts to explain, by post id. The history is the store's as it stands now."""
    model = Model.load(f"{out}/{layout.MODEL}")
    stored = Blocks.read(f"{out}/{layout.input_file(forum, part)}").unpack(schema.STORED)
    threads = Threads.ordered(stored.filter(pc.equal(stored["thread_id"], thread_id)))
    history, heaviest = _history(out, catalog, model, threads) if catalog.history else (None, [])
    return Explanation(phrases(model, threads, history, wanted), heaviest)


@torch.no_grad()
def _history(out: str, catalog: Catalog, model: Model, threads: Threads) -> tuple[History, list[HistoryPost]]:
    queries = select.queries(threads, model.glove.pool(threads.model_text).vectors)
    authors = queries["author_key"].combine_chunks()
    pieces = [select.ENTRIES.empty_table()]
    for bucket in np.unique(filled(authors, 0) & (catalog.buckets - 1)):
        store = tables.read_arrow(f"{out}/{layout.bucket_file('history', bucket)}")
        pieces.append(store.filter(pc.is_in(store["author_key"], authors)))
    pool = pa.concat_tables(pieces)
    selection, bank = passes.select_history(model, threads, pool, queries)
    history = bank.history(bank.rows(selection), model.network)

    first = passes.first_pass(model, threads, states=False)
    h_BND, p_BNS = (torch.from_numpy(first.by_post(x))[None] for x in (first.states, first.scores))
    real_BN = torch.ones(h_BND.shape[:2], dtype=torch.bool)
    weight_SK = model.network.huh.label_nodes(h_BND, p_BNS, real_BN, history)[1][0]
    if model.info.settings.history.normalised:  # each node's weights sum to 1, however little its act matters here
        weight_SK = weight_SK * p_BNS[0].softmax(1).amax(0)[:, None]
    names = dict(zip(pool["post_key"].to_pylist(), pool["post_id"].to_pylist(), strict=True))
    key_SK = selection.post_key_TSK[0]
    heaviest: dict[str, HistoryPost] = {}
    for act, k in sorted(np.argwhere(key_SK).tolist(), key=lambda at: -abs(weight_SK[at[0], at[1]])):
        post_id = names[key_SK[act, k]]
        heaviest.setdefault(post_id, HistoryPost(post_id, model.info.acts[act], float(weight_SK[act, k])))
    return history, list(heaviest.values())


def phrases(
    model: Model, threads: Threads, history: History | None, wanted: dict[str, list[str]]
) -> dict[str, dict[str, list[str]]] | None:
    """The runs of tokens that raised each act's final score most, by gradient times embedding."""
    encoder = model.network.encoder
    if not isinstance(encoder, CNN):
        return None
    post_ids, texts = threads.posts["post_id"].to_pylist(), threads.model_text
    chosen = acts.to_matrix(
        pa.array([wanted.get(post_id) for post_id in post_ids], pa.list_(pa.string())), model.info.acts
    )
    tokens = encoder.tokenise(texts)
    found: dict[str, dict[str, list[str]]] = {}
    for row, act, weights in _token_weights(model, threads, tokens, history, chosen):
        runs = _strongest_runs(weights)
        if encoder.settings.tokeniser == "nltk":  # it keeps no offsets
            words = encoder.vocabulary.words.take(tokens.take(np.array([row])).values).to_pylist()
            spelt = [" ".join(words[run]) for run in runs]
        else:
            read = encoder.spelt(texts[row : row + 1])
            starts = encoder.vocabulary.tokenise(read, encoder.settings.max_tokens).starts
            spelt = [_spell(texts[row].as_py(), read[0], starts[run]) for run in runs]
        found.setdefault(post_ids[row], {})[model.info.acts[act]] = list(dict.fromkeys(spelt))
    return found


def _token_weights(
    model: Model, threads: Threads, tokens: Ragged, history: History | None, chosen: np.ndarray
) -> Iterator[tuple[int, int, np.ndarray]]:
    """A post's row, one of its chosen acts, and what each of its own tokens adds to that act's score."""
    network, encoder = model.network, model.network.encoder
    role, known = roles(threads, tokens.lengths), acts.to_matrix(threads.known_acts, model.info.acts)
    windows, embeddings, encoded = Windows(threads, model.info.settings), encoder.embeddings, []

    def scores(own: Ragged, batch: Batch) -> torch.Tensor:
        first = network(own, role, threads, batch, known)
        speaker_BN, real_BN = network.tensor(threads.speaker[batch.rows_BN]), network.tensor(batch.real_BN)
        return network.huh.second_pass(first.h_BND, first.first_BNS, speaker_BN, real_BN, history)[0]

    # Each occurrence of a word gets an embedding of its own, so that it gets a gradient of its own.
    ids = np.concatenate([np.arange(len(RESERVED)), tokens.values])
    own = Ragged(np.arange(len(RESERVED), len(ids), dtype=tokens.values.dtype), tokens.offsets)
    encoder.embeddings = words = torch.nn.Parameter(embeddings.detach()[ids])
    ends_sentence, encoder.ends_sentence = encoder.ends_sentence, encoder.ends_sentence[ids]
    hook = encoder.register_forward_hook(lambda module, inputs, u_NU: encoded.append(u_NU))
    try:
        for window in range(len(windows)):
            batch = windows.batch(np.array([window]))
            rows, score_NS, u_NU = batch.rows_BN[0], scores(own, batch), encoded.pop()
            asked_NS = chosen[rows] & batch.owned_BN[0, :, None]
            for act in np.flatnonzero(asked_NS.any(0)).tolist():
                posts, pull_NU = np.flatnonzero(asked_NS[:, act]), torch.zeros_like(u_NU)
                for n in posts:
                    pull_NU[n] = torch.autograd.grad(score_NS[n, act], u_NU, retain_graph=True)[0][n]
                (gradient,) = torch.autograd.grad(u_NU, words, pull_NU, retain_graph=True)
                for row in rows[posts]:
                    span = slice(*(tokens.offsets[row : row + 2] + len(RESERVED)))
                    yield row, act, (gradient[span] * words.detach()[span]).sum(1).numpy()
    finally:
        hook.remove()
        encoder.embeddings, encoder.ends_sentence = embeddings, ends_sentence


def _strongest_runs(weights: np.ndarray) -> list[slice]:
    runs: list[slice] = []
    left, strongest = weights.copy(), 0.0
    while len(runs) < _PHRASES and left.max(initial=0) > 0:
        start = int(np.convolve(left.clip(0), np.ones(_PHRASE_TOKENS))[_PHRASE_TOKENS - 1 :].argmax())
        window = left[start : start + _PHRASE_TOKENS]
        strong = start + np.flatnonzero(window >= _FAINT * window.max())
        run = slice(strong[0], strong[-1] + 1)
        strongest = max(strongest, weight := left[run].clip(0).sum())
        if weight < _FAINT * strongest:
            break
        runs.append(run)
        window[:] = 0
    return runs


def _spell(written: str, read: pa.StringScalar, starts: np.ndarray) -> str:
    """As written, to the end of the last word. `starts` count bytes of `read` in lower case, a character for each."""
    lower = pc.utf8_lower(read).as_py().encode()
    first, last = (len(lower[:start].decode()) for start in starts[[0, -1]])
    for word in _WORD.finditer(written, max(first - _PHRASE_CHARACTERS, 0)):
        if word.start() <= first < word.end():
            first = word.start()
        if word.end() > last:
            last = word.end()
            break
    return " ".join(written[first:last].split())[:_PHRASE_CHARACTERS]
