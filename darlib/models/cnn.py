"""Equation 1: Kim's CNN over a post's tokens, max-pooled.

`plain` is the definition. `pool` computes the same from a table of each token's product with each filter tap,
so that a position costs a few row additions and nothing is padded.
"""

from typing import Any

import numba
import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from darlib.columns import Column, Ragged, among
from darlib.compiled import compiled, prefetch_row
from darlib.history.glove import max_pool
from darlib.models.layers import Linear
from darlib.models.settings import EncoderSettings
from darlib.text.tokens import PAD, UNKNOWN, Vocabulary, paper_words, without_accents

_SHORTEST_SENTENCE, _LONGEST_SENTENCE = 5, 40


class CNN(nn.Module):
    padded = False
    """True runs `plain`, as a GPU does."""

    def __init__(self, settings: EncoderSettings, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.settings, self.vocabulary = settings, vocabulary
        self.widths = sorted(settings.widths, reverse=True)
        filters = len(self.widths) * settings.filters
        self.width = filters * (2 if settings.opening else 1) + settings.sentence_layer
        self.ends_sentence = among(vocabulary.words, pa.array([".", "?", "!"]))
        self.embeddings = nn.Parameter(torch.zeros(len(vocabulary), settings.embedding))
        self.convolutions: Any = nn.ModuleList(nn.Conv1d(settings.embedding, settings.filters, w) for w in self.widths)
        if settings.sentence_layer:
            self.sentence = Linear(filters, settings.sentence_layer)
        # Tap k is columns taps[k]:taps[k + 1] of the table. The widest filters come first, so it adds to a prefix.
        self.taps = np.cumsum([0, *(settings.filters * sum(w > k for w in self.widths) for k in range(self.widths[0]))])
        self._frozen: tuple[np.ndarray, np.ndarray] | None = None

    def files(self) -> dict[str, bytes]:
        return {"vocabulary.txt": "\n".join(self.vocabulary.words.to_pylist()).encode()}

    def spelt(self, texts: Column) -> Column:
        return without_accents(texts) if self.settings.fold_accents else texts

    def tokenise(self, texts: Column) -> Ragged:
        texts = self.spelt(texts)
        if self.settings.tokeniser == "nltk":
            return self.vocabulary.look_up(paper_words(texts, self.settings.max_tokens))
        return self.vocabulary.tokenise(texts, self.settings.max_tokens).ids

    def plain(self, tokens: Ragged) -> Tensor:
        """[posts, width], on a padded batch. A filter may reach past a post's end, where it sees zeros."""
        real = torch.from_numpy(np.arange(tokens.lengths.max(initial=1)) < tokens.lengths[:, None])
        ids = torch.full(real.shape, PAD).masked_scatter(real, torch.tensor(tokens.values).long())
        real = real.to(self.embeddings.device)[:, None]
        words = nn.functional.embedding(ids.to(real.device), self.embeddings).transpose(1, 2) * real
        maps = [convolve(pad(words, (0, w - 1))) for w, convolve in zip(self.widths, self.convolutions, strict=True)]
        return torch.cat([(scores.relu() * real).amax(2) for scores in maps], 1)

    def forward(self, tokens: Ragged) -> Tensor:
        edges = firsts = tokens.offsets
        if self.settings.sentence_layer:
            edges, firsts = _sentences(self.ends_sentence, *tokens)
        if self.training:
            dropped = torch.rand(len(tokens.values)).numpy() < self.settings.word_dropout
            tokens = Ragged(np.where(dropped, UNKNOWN, tokens.values), tokens.offsets)
        spans = [Ragged(tokens.values, edges)]
        if self.settings.opening:
            spans.append(tokens.heads(self.settings.opening))
        if self.padded or self.embeddings.is_cuda:
            pooled = [self.plain(span) for span in spans]
        else:
            pooled = list(self.pool(Ragged.stacked(spans)).split([len(span.offsets) - 1 for span in spans]))
        if self.settings.sentence_layer:
            pooled[:1] = (_highest(x, firsts) for x in (pooled[0], self.sentence(pooled[0]).relu()))
        return torch.cat(pooled, 1)

    def pool(self, tokens: Ragged) -> Tensor:
        bias = torch.cat([convolution.bias for convolution in self.convolutions])
        if self._frozen:
            return torch.from_numpy(_pool_frozen(*self._frozen, bias.detach().numpy(), self.taps, *tokens))
        return (self.peaks(tokens)[0] + bias).relu_() * torch.from_numpy(tokens.lengths > 0)[:, None]

    def _table(self, words: Tensor) -> Tensor:
        taps = [c.weight[:, :, k] for k in range(self.widths[0]) for c in self.convolutions if c.weight.shape[2] > k]
        return words @ torch.cat(taps).T

    def peaks(self, tokens: Ragged) -> tuple[Tensor, np.ndarray]:
        """Each filter's highest sum in each post, with gradients, and the index in `tokens.values` where it starts."""
        words, ids = np.unique(np.append(tokens.values, UNKNOWN), return_inverse=True)
        table = self._table(nn.functional.embedding(torch.from_numpy(words), self.embeddings)).float()
        starts = _peak_starts(table.detach().numpy(), self.taps, ids, tokens.offsets)
        pooled = torch.zeros(starts.shape)
        for tap, columns in enumerate(table.split(np.diff(self.taps).tolist(), 1)):
            at = starts[:, : columns.shape[1]] + tap
            inside = torch.from_numpy(at < tokens.offsets[1:, None])
            products = columns.gather(0, torch.from_numpy(ids.take(at, mode="clip"))) * inside
            pooled = pooled + pad(products, (0, starts.shape[1] - columns.shape[1]))
        return pooled, starts

    @torch.no_grad()
    def freeze(self) -> None:
        """Fixes the whole vocabulary's table as int8, with one scale a filter. Training must be over."""
        table = self._table(self.embeddings)
        filters = torch.from_numpy(np.concatenate([np.arange(size) for size in np.diff(self.taps)]))
        largest = torch.maximum(table.amax(0), -table.amin(0))
        scale = torch.full([self.taps[1]], 1e-12).scatter_reduce(0, filters, largest, "amax") / 127
        table[PAD] = 0  # what a filter sees past the end of a post
        self._frozen = table.div_(scale[filters]).round_().to(torch.int8).numpy(), scale.numpy()


def _highest(sentences: Tensor, firsts: np.ndarray) -> Tensor:
    """Each post's highest values. torch also notes where each is, which is slow and which only gradients need."""
    if not (sentences.requires_grad or sentences.is_cuda):
        return torch.from_numpy(max_pool(sentences.numpy(), np.arange(len(sentences)), firsts))
    rows, starts = torch.arange(len(sentences), device=sentences.device), torch.from_numpy(firsts).to(sentences.device)
    return nn.functional.embedding_bag(rows, sentences, starts, mode="max", include_last_offset=True)


@compiled
def _sentences(ends_sentence: np.ndarray, ids: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sentences' offsets in `ids`, and each post's offset among the sentences. A post has at least one."""
    edges, firsts, count = np.empty(len(ids) + len(offsets), np.int64), np.zeros(len(offsets), np.int64), 0
    edges[0] = offsets[0]
    for post in range(len(offsets) - 1):
        for at in range(offsets[post] + 1, offsets[post + 1] - _SHORTEST_SENTENCE + 1):
            length = at - edges[count]
            if length == _LONGEST_SENTENCE or (length >= _SHORTEST_SENTENCE and ends_sentence[ids[at - 1]]):
                count += 1
                edges[count] = at
        count += 1
        edges[count], firsts[post + 1] = offsets[post + 1], count
    return edges[: count + 1], firsts


@numba.njit(inline="always")
def _add_taps(
    sums: np.ndarray, table: np.ndarray, taps: np.ndarray, ids: np.ndarray, at: int, end: int, first: int
) -> None:
    for tap in range(first, min(len(taps) - 1, end - at)):
        row = table[ids[at + tap], taps[tap] : taps[tap + 1]]
        for f in range(len(row)):
            sums[f] += row[f]


@compiled
def _pool_frozen(
    table: np.ndarray, scale: np.ndarray, bias: np.ndarray, taps: np.ndarray, ids: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """The first three taps are added and pooled in one loop. Unsigned indexes spare Numba a test for negative ones."""
    pooled = np.empty((len(offsets) - 1, taps[1]), np.float32)
    ones, twos, threes = np.append(np.diff(taps), [0, 0]).astype(np.uint64)[:3]  # the filters with at least so many
    peak, further = np.empty(taps[1], np.int16), np.zeros(taps[1], np.int16)
    for post in range(len(pooled)):
        peak[:], end = -32768, offsets[post + 1]
        for at in range(offsets[post], end):
            prefetch_row(table, ids[min(at + 6, len(ids) - 1)])
            if len(taps) > 4:
                further[:] = 0
                _add_taps(further, table, taps, ids, at, end, 3)
            a, b, c = ids[at], ids[at + 1] if at + 1 < end else PAD, ids[at + 2] if at + 2 < end else PAD
            for f in range(threes):
                peak[f] = max(
                    peak[f], np.int16(table[a, f] + table[b, ones + f] + table[c, ones + twos + f] + further[f])
                )
            for f in range(threes, twos):
                peak[f] = max(peak[f], np.int16(table[a, f] + table[b, ones + f]))
            for f in range(twos, ones):
                peak[f] = max(peak[f], np.int16(table[a, f]))
        out, has_tokens = pooled[post], np.float32(offsets[post] < offsets[post + 1])
        for f in range(len(out)):
            out[f] = max(peak[f] * scale[f] + bias[f], np.float32(0)) * has_tokens
    return pooled


@compiled
def _peak_starts(table: np.ndarray, taps: np.ndarray, ids: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    starts, sums = np.zeros((len(offsets) - 1, taps[1]), np.int32), np.empty(taps[1], np.float32)
    for post in range(len(starts)):
        start, peak = starts[post], np.full(len(sums), -np.inf, np.float32)
        for at in range(offsets[post], offsets[post + 1]):
            sums[:] = 0
            _add_taps(sums, table, taps, ids, at, offsets[post + 1], 0)
            for f in range(len(sums)):
                start[f] = np.int32(at) if sums[f] > peak[f] else start[f]
                peak[f] = max(peak[f], sums[f])
    return starts
