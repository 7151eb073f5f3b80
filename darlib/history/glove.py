"""Equations 11 and 12: posts and threads as max-pooled GloVe vectors.

The vectors are int8, so every dot product is exact and every machine ranks history alike.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from darlib.columns import Column
from darlib.compiled import compiled
from darlib.text.tokens import UNKNOWN, Vocabulary

NOTHING = -128
"""Fills the vector of a text without a known word. Real values stop at -127, so it is neutral in a maximum."""


class Pooled(NamedTuple):
    vectors: np.ndarray
    words: int
    unknown_words: int


@dataclass(frozen=True)
class Glove:
    vocabulary: Vocabulary
    vectors: np.ndarray

    @classmethod
    def quantised(cls, words: list[str], vectors: np.ndarray) -> Glove:
        return cls(Vocabulary(words), np.round(vectors * (127 / np.abs(vectors).max())).astype(np.int8))

    @classmethod
    def from_files(cls, files: dict[str, bytes]) -> Glove:
        vectors = safetensors.numpy.load(files["weights.safetensors"])["glove"]
        return cls(Vocabulary(files["glove.txt"].decode().split("\n")), vectors)

    def pool(self, texts: Column) -> Pooled:
        ids = self.vocabulary.tokenise(texts).ids
        width = self.vectors.shape[1]
        # Rows of whole SIMD registers pool several times faster.
        padded = np.pad(self.vectors, ((0, 0), (0, -width % 64)))
        padded[UNKNOWN] = NOTHING
        return Pooled(max_pool(padded, *ids)[:, :width], len(ids.values), int(np.count_nonzero(ids.values == UNKNOWN)))


@compiled
def max_pool(vectors: np.ndarray, ids: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """For each run of `ids`, the highest value in each column of those rows of `vectors`, and at least NOTHING."""
    pooled = np.full((len(offsets) - 1, vectors.shape[1]), NOTHING, vectors.dtype)
    for text in range(len(pooled)):
        out = pooled[text]
        for word in ids[offsets[text] : offsets[text + 1]]:
            vector = vectors[word]
            for i in range(len(out)):
                out[i] = max(out[i], vector[i])
    return pooled
