"""Token ids for a column of text, in one compiled loop: words and punctuation, whole or in word pieces."""

import re
import string
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib import hashing
from darlib.columns import Column, Ragged, offsets_of, to_bytes, where_found, whole
from darlib.compiled import compiled
from darlib.hashing import START, finish, step

PAD, UNKNOWN = 0, 1
RESERVED = ["[PAD]", "[UNK]"]
"""Every vocabulary starts with these."""
SPARE = [f"[SPARE{number}]" for number in range(8192)]
"""HUH gives each unknown word a random vector. Here a hash picks one of these, so a model keeps no user's words."""
_LONGEST_SPLIT = 28
_ACCENTED, _ACCENTS = re.compile("[\u00c0-\u04ff\u1e00-\u1fff]+"), re.compile("[\u0300-\u036f]")
_BLANK, _LETTER, _SIGN = range(3)
_COLON, _SLASH, _HASH, _APOSTROPHE = b":/#'"


def _byte_kinds() -> np.ndarray:
    """Two-byte characters from U+00C0 on are letters; longer ones (signs, CJK, emoji) stand alone."""
    kinds = np.full(256, _SIGN, np.uint8)
    kinds[:33] = _BLANK
    kinds[list((string.ascii_letters + string.digits).encode())] = _LETTER
    kinds[0x80:0xC0] = kinds[0xC3:0xE0] = _LETTER
    return kinds


_KINDS = _byte_kinds()


class Tokens(NamedTuple):
    ids: Ragged
    starts: np.ndarray
    """Each token's byte offset within its lower-cased text."""


class Vocabulary:
    """`words` start with RESERVED. With "##" pieces among them, an unknown word is split as BERT does."""

    def __init__(self, words: Sequence[str] | pa.Array) -> None:
        self.words = pa.array(words, pa.string())
        self._pieces = bool(pc.any(pc.match_substring_regex(self.words, r"^##\w")).as_py())
        self._slots = _hash_table(hashing.key(self.words).view(np.uint64))

    def __len__(self) -> int:
        return len(self.words)

    def tokenise(self, texts: Column, limit: int = 1 << 30) -> Tokens:
        """A text of more than `limit` tokens is cut in the middle, since people greet and ask at its ends."""
        data, offsets = to_bytes(pc.utf8_lower(whole(texts)))
        sizes = np.diff(offsets)
        ids, starts = np.empty((2, np.minimum(sizes, limit).sum() + sizes.max(initial=0)), np.int32)
        ends = _tokenise(data, offsets, self._slots, self._pieces, limit, ids, starts)
        return Tokens(Ragged(ids[: ends[-1]], ends), starts[: ends[-1]])

    def look_up(self, words: pa.ListArray) -> Ragged:
        """Ids of words that another tokeniser has split. An unknown one is a SPARE, if the vocabulary has those."""
        spare = pc.index_in(pa.array(SPARE), self.words).take(hashing.key(words.flatten()) % len(SPARE))
        ids = pc.coalesce(pc.index_in(words.flatten(), self.words), spare).fill_null(UNKNOWN).to_numpy()
        return Ragged(ids, offsets_of(words.value_lengths().to_numpy()))


def without_accents(texts: Column) -> pa.Array:
    """Of Latin, Greek and Cyrillic letters."""

    def folded(text: str) -> str:
        return _ACCENTED.sub(lambda letter: _ACCENTS.sub("", unicodedata.normalize("NFD", letter[0])), text)

    return where_found(whole(texts), _ACCENTED.pattern, folded)


def paper_words(texts: Column, limit: int) -> pa.ListArray:
    """HUH's preprocessing: punctuation stripped, lower case, NLTK's tokeniser."""
    from nltk import word_tokenize  # slow to import, and the default model does not need it

    bare = pc.utf8_lower(pc.replace_substring_regex(whole(texts), "[[:punct:]]", ""))
    return pa.array(
        [word_tokenize(text, preserve_line=True)[:limit] for text in bare.to_pylist()], pa.list_(pa.string())
    )


# A slot is a word's hash with its id in the low bits, so that a look-up touches one cache line.
_ID = np.uint64((1 << 22) - 1)


@compiled
def _hash_table(hashes: np.ndarray) -> np.ndarray:
    size = 4
    while size < 2 * len(hashes):
        size *= 2
    slots = np.zeros(size, np.uint64)
    for word in range(UNKNOWN + 1, len(hashes)):
        at = np.int64(hashes[word] & np.uint64(size - 1))
        while slots[at]:
            at = (at + 1) & (size - 1)
        slots[at] = (hashes[word] & ~_ID) | np.uint64(word)
    return slots


@numba.njit(inline="always")
def _find(slots: np.ndarray, state: np.uint64) -> int:
    wanted, mask = finish(state), np.uint64(len(slots) - 1)
    at = wanted & mask
    while slots[at] and (slots[at] ^ wanted) > _ID:
        at = (at + np.uint64(1)) & mask
    return int(np.int64(slots[at] & _ID)) if slots[at] else UNKNOWN


@compiled
def _split(word: np.ndarray, slots: np.ndarray, ids: np.ndarray) -> int:
    """Writes the longest known piece again and again; returns how many, or 1 with UNKNOWN."""
    count, start = 0, 0
    while start < len(word):
        state = step(step(START, _HASH), _HASH) if start else START
        ids[count] = UNKNOWN
        for at in range(start, len(word)):
            state = step(state, word[at])
            piece = _find(slots, state)
            if piece != UNKNOWN:
                ids[count], start = piece, at + 1
        if ids[count] == UNKNOWN:
            ids[0] = UNKNOWN
            return 1
        count += 1
    return count


@compiled
def _scan(text: np.ndarray, slots: np.ndarray, pieces: bool, ids: np.ndarray, starts: np.ndarray) -> int:
    at, count, end = 0, 0, len(text)
    while at < end:
        start, kind, state = at, _KINDS[text[at]], step(START, text[at])
        at += 1
        if kind == _BLANK:
            continue
        while at < end and (_KINDS[text[at]] == _LETTER if kind == _LETTER else text[at] >> 6 == 2):
            state = step(state, text[at])
            at += 1
        if text[start] == 0xC2 and text[start + 1] == 0xA0:  # no-break space
            continue
        if text[start] == 0xE2 and text[start + 1] == 0x80 and text[start + 2] == 0x99:  # curly apostrophe
            state = step(START, _APOSTROPHE)
        ids[count], starts[count] = _find(slots, state), start
        if pieces and ids[count] == UNKNOWN and at - start <= _LONGEST_SPLIT:
            made = _split(text[start:at], slots, ids[count:])
            starts[count : count + made] = start
            count += made - 1
        count += 1
        if at + 2 < end and text[at] == _COLON and text[at + 1] == _SLASH and text[at + 2] == _SLASH:
            while at < end and _KINDS[text[at]] != _BLANK:  # of a URL only the scheme is kept
                at += 1
    return count


@compiled
def _tokenise(
    data: np.ndarray,
    offsets: np.ndarray,
    slots: np.ndarray,
    pieces: bool,
    limit: int,
    ids: np.ndarray,
    starts: np.ndarray,
) -> np.ndarray:
    ends = np.zeros(len(offsets), np.int64)
    for row in range(len(offsets) - 1):
        first = ends[row]
        count = _scan(data[offsets[row] : offsets[row + 1]], slots, pieces, ids[first:], starts[first:])
        if count > limit:
            for at in range(first + limit - limit // 3, first + limit):
                ids[at], starts[at] = ids[at + count - limit], starts[at + count - limit]
        ends[row + 1] = first + min(count, limit)
    return ends
