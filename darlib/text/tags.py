"""One pass over a column of HTML that drops tags, and turns quotes, code and pictures into markers.

Building a tree for each post costs more than the whole network does. The tests hold this to a real parser's result.
"""

import numba
import numpy as np

from darlib.columns import Ragged
from darlib.compiled import compiled

INLINE, BLOCK, BOX, HIDDEN, QUOTE, CODE, ASIDE, IMAGE, EMOJI = range(9)
_ELEMENTS = {
    BLOCK: "p br li ul ol dl dt dd hr tr th table h1 h2 h3 h4 h5 h6 details summary section article header footer",
    BOX: "div td",  # forum software marks its quotes and code by these elements' class
    HIDDEN: "script style svg head template",
    QUOTE: "blockquote",
    CODE: "pre code",
    ASIDE: "aside",  # Discourse: a quote, or the preview of a link
    IMAGE: "img video iframe",
}
_WORDS = {QUOTE: "[quote]", CODE: "[code]", ASIDE: "[link]", IMAGE: "[image]", EMOJI: "[emoji]"}
_MARKERS = np.array([list(_WORDS.get(kind, "").encode().ljust(8, b"\0")) for kind in range(9)], np.uint8)
LESS, GREATER, SLASH, BANG, DASH, EQUALS, ASK, SPACE, NEWLINE, DOUBLE, SINGLE = b"<>/!-=? \n\"'"


def _word(text: str) -> int:
    """A name as a number: its last seven bytes."""
    return int.from_bytes(text.encode()[-7:])


_NAMES, _KINDS = np.array(sorted((_word(n), kind) for kind, names in _ELEMENTS.items() for n in names.split())).T.copy()
_IMG, _CLASS, _QUOTE, _CODE, _META, _EMOJI, _SMILIES = map(
    _word, ["img", "class", "quote", "code", "meta", "emoji", "smilies"]
)


@numba.njit(inline="always")
def _is_letter(byte: int) -> bool:
    return 97 <= (byte | 32) <= 122


@numba.njit(inline="always")
def _extend(word: int, byte: int) -> int:
    return ((word & 0xFFFFFFFFFFFF) << 8) | byte | 32


@compiled
def _read_tag(page: np.ndarray, at: int) -> tuple[int, int, bool]:
    """The tag that starts at `at`: where it ends, its name (0 for a comment), and whether it closes an element."""
    end = len(page)
    if at + 3 < end and page[at + 1] == BANG and page[at + 2] == DASH and page[at + 3] == DASH:
        at += 4
        while at < end and not (page[at] == GREATER and page[at - 1] == DASH and page[at - 2] == DASH):
            at += 1
        return at + 1, 0, False
    closes = page[at + 1] == SLASH
    at += 2 if closes else 1
    name = 0
    while at < end and page[at] > SPACE and page[at] != GREATER and page[at] != SLASH:
        name = _extend(name, page[at])
        at += 1
    while at < end and page[at] != GREATER:
        if page[at - 1] == EQUALS and (page[at] == DOUBLE or page[at] == SINGLE):
            mark = page[at]
            at += 1
            while at < end and page[at] != mark:
                at += 1
        at += 1
    return at + 1, name, closes


@compiled
def _by_class(tag: np.ndarray, kind: int) -> int:
    word, in_class = 0, False
    for byte in tag:
        if _is_letter(byte) or byte == DASH:
            word = _extend(word, byte)
            continue
        if byte == EQUALS:
            in_class = word == _CLASS
        elif in_class and kind == IMAGE:
            if word in (_EMOJI, _SMILIES):
                return EMOJI
        elif in_class and word in (_QUOTE, _CODE, _META):
            return QUOTE if word == _QUOTE else CODE if word == _CODE else HIDDEN
        word = 0
    return kind


@compiled
def _skip_element(page: np.ndarray, at: int, name: int) -> int:
    depth = 1
    while depth and at + 1 < len(page):
        # Only this element's own tags count, so a bare "<" in code or a script does no harm.
        if page[at] == LESS:
            closes = page[at + 1] == SLASH
            found, after = 0, at + 1 + closes
            while after < len(page) and _is_letter(page[after]):
                found = _extend(found, page[after])
                after += 1
            if found == name:
                depth += -1 if closes else 1
                at = _read_tag(page, at)[0] - 1
        at += 1
    return len(page) if depth else at


@compiled
def _strip(page: np.ndarray, out: np.ndarray) -> int:
    at, size, gap = 0, 0, 0  # gap: the white space that the next visible byte is owed
    while at < len(page):
        byte = page[at]
        kind = -1
        if byte <= SPACE:
            gap = NEWLINE if byte == NEWLINE else gap or SPACE
            at += 1
            continue
        if byte == LESS and at + 1 < len(page) and (_is_letter(page[at + 1]) or page[at + 1] in (SLASH, BANG, ASK)):
            start = at
            at, name, closes = _read_tag(page, at)
            slot = min(np.searchsorted(_NAMES, name), len(_NAMES) - 1)
            kind = _KINDS[slot] if _NAMES[slot] == name else INLINE
            if kind in (BLOCK, BOX):
                gap = NEWLINE
            if not closes and kind in (BOX, ASIDE, IMAGE):
                kind = _by_class(page[start:at], kind)
            if closes or kind < HIDDEN:
                continue
            if name != _IMG and page[min(at, len(page)) - 2] != SLASH:
                at = _skip_element(page, at, name)
            if kind == HIDDEN:
                continue
        if gap and size:
            out[size] = gap
            size += 1
        gap = NEWLINE if kind in (QUOTE, ASIDE) else 0
        if kind >= 0:
            for letter in _MARKERS[kind]:
                out[size] = letter
                size += letter > 0
            continue
        out[size] = byte
        at, size = at + 1, size + 1
        while at < len(page) and page[at] != LESS and (page[at] > SPACE or _lone_space(page, at)):
            out[size] = page[at]
            at, size = at + 1, size + 1
    return size


@numba.njit(inline="always")
def _lone_space(page: np.ndarray, at: int) -> bool:
    return page[at] == SPACE and at + 1 < len(page) and page[at + 1] > SPACE and page[at + 1] != LESS


@compiled
def _strip_all(data: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> np.ndarray:
    ends = np.zeros(len(offsets), np.int64)
    for row in range(len(offsets) - 1):
        ends[row + 1] = ends[row] + _strip(data[offsets[row] : offsets[row + 1]], out[ends[row] :])
    return ends


def strip_tags(pages: Ragged) -> Ragged:
    """Entities stay as they are. White space shrinks to one space, or to one newline between lines and blocks."""
    out = np.empty(2 * (pages.offsets[-1] - pages.offsets[0]) + 16, np.uint8)  # "<img" grows to "[image]"
    ends = _strip_all(pages.values, pages.offsets, out)
    return Ragged(out[: ends[-1]], ends)
