"""One pass over a column of HTML that drops tags, and turns quotes, code and pictures into markers.

Building a tree for each post costs more than the whole network does. On sound HTML the tests hold this to a real
parser's result. On broken HTML it differs on purpose: a parser lets an unclosed element swallow the rest of the post,
and takes `List<Kettle>` for a tag. Here both stay text.
"""

import numba
import numpy as np

from darlib.columns import Ragged
from darlib.compiled import compiled

TEXT, UNKNOWN, INLINE, BLOCK, BOX, IMAGE, EMOJI, HIDDEN, QUOTE, CODE, PREVIEW = range(11)
"""What a tag stands for. From HIDDEN on, the element's content goes too."""
_ELEMENTS = {
    INLINE: "a b i u s em strong span font sub sup small big strike del ins kbd tt mark abbr wbr tbody thead",
    BLOCK: "p br li ul ol dl dt dd hr tr th table h1 h2 h3 h4 h5 h6 details summary section article header footer",
    BOX: "div td aside",  # forum software marks its quotes, code and link previews by these elements' class
    HIDDEN: "script style",
    QUOTE: "blockquote",
    CODE: "pre code",
    IMAGE: "img video iframe",
}
_WORDS = {QUOTE: "[quote]", CODE: "[code]", PREVIEW: "[link]", IMAGE: "[image]", EMOJI: "[emoji]"}
_MARKERS = np.array([list(_WORDS.get(kind, "").encode().ljust(8, b"\0")) for kind in range(PREVIEW + 1)], np.uint8)
LESS, GREATER, SLASH, BANG, DASH, EQUALS, ASK, SPACE, NEWLINE, DOUBLE, SINGLE, COLON, BRACKET = b"<>/!-=? \n\"':["
_BARE, _STRAY_WORDS, _VALUES, _QUOTED_VALUES = range(4)
"""What follows the name in a tag."""
_SLOTS = 251


def _word(text: str) -> int:
    """A name as a number: its last seven bytes."""
    return int.from_bytes(text.encode()[-7:])


_NAMES, _KINDS = np.array(sorted((_word(n), kind) for kind, names in _ELEMENTS.items() for n in names.split())).T.copy()
_DIV, _CELL, _DOCTYPE, _XML = map(_word, ["div", "td", "doctype", "xml"])
_CLASS, _OPEN, _HIDDEN = map(_word, ["class", "open", "hidden"])
_QUOTE, _CODE, _META, _ONEBOX, _EMOJI, _SMILIES = map(_word, ["quote", "code", "meta", "onebox", "emoji", "smilies"])


@numba.njit(inline="always")
def _is_letter(byte: int) -> bool:
    return 97 <= (byte | 32) <= 122


@numba.njit(inline="always")
def _extend(word: int, byte: int) -> int:
    return ((word & 0xFFFFFFFFFFFF) << 8) | byte | 32


@compiled
def _read_name(page: np.ndarray, at: int) -> tuple[int, int]:
    """Where the name at `at` ends, and the name. It is 0 if no tag can have it, as in <ann@example.org>."""
    name = 0
    if at < len(page) and _is_letter(page[at]):
        while at < len(page) and (_is_letter(page[at]) or 48 <= page[at] <= COLON or page[at] == DASH):
            name = _extend(name, page[at])
            at += 1
    is_whole = at < len(page) and (page[at] <= SPACE or page[at] == GREATER or page[at] == SLASH)
    return at, name if is_whole and page[at - 1] != COLON else 0


@compiled
def _read_attributes(page: np.ndarray, at: int) -> tuple[int, int]:
    """Where the tag ends and what it holds; or, if it never ends, how far it was read and -1."""
    holds, word, words = _BARE, 0, 0
    while at < len(page) and page[at] != GREATER and page[at] != LESS:
        if page[at - 1] == EQUALS and (page[at] == DOUBLE or page[at] == SINGLE):
            mark, first_end, holds = page[at], 0, _QUOTED_VALUES
            at += 1
            while at < len(page) and page[at] != mark and not (first_end and page[at] == LESS):
                first_end = first_end or (at + 1 if page[at] == GREATER else 0)
                at += 1
            is_sound = at + 1 < len(page) and page[at] == mark and page[at + 1] in (SPACE, NEWLINE, SLASH, GREATER)
            if first_end and not is_sound:  # the quote was never closed
                return first_end, holds
        elif page[at] == EQUALS:
            holds = max(holds, _VALUES)
        elif page[at] > SPACE and page[at] != SLASH:
            words += page[at - 1] <= SPACE
            word = _extend(word, page[at])
        at += 1
    if at >= len(page) or page[at] == LESS:
        return min(at, len(page)), -1
    is_flag = words == 1 and (word in (_OPEN, _HIDDEN))
    return at + 1, _STRAY_WORDS if holds == _BARE and word and not is_flag else holds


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
        elif in_class and word in (_QUOTE, _CODE, _META, _ONEBOX):
            return QUOTE if word == _QUOTE else CODE if word == _CODE else HIDDEN if word == _META else PREVIEW
        word = 0
    return kind


@compiled
def _read_tag(page: np.ndarray, at: int) -> tuple[int, int, int, int]:
    """The tag at `at`: where it ends, its name, what it stands for, and what follows its name."""
    closes = page[at + 1] == SLASH
    end, name = _read_name(page, at + 1 + closes)
    if not name:
        return at, name, TEXT, _BARE
    end, holds = _read_attributes(page, end)
    if holds < 0 or holds == _STRAY_WORDS:
        return end, name, TEXT, holds
    slot = min(np.searchsorted(_NAMES, name), len(_NAMES) - 1)
    kind = _KINDS[slot] if _NAMES[slot] == name else UNKNOWN
    if not closes and kind in (BOX, IMAGE):
        kind = _by_class(page[at:end], kind)
    has_no_content = closes or (page[end - 2] == SLASH and kind not in (IMAGE, EMOJI))
    if (has_no_content and kind not in (BLOCK, BOX)) or (kind == UNKNOWN and holds == _QUOTED_VALUES):
        kind = INLINE
    return end, name, kind, holds


@compiled
def _element_end(page: np.ndarray, at: int, name: int) -> int:
    """Just past the closing tag of the element whose content starts at `at`, or -1 if there is none."""
    depth = 1
    while at + 1 < len(page):
        # Only this element's own tags count, so a bare "<" in code or a script does no harm.
        if page[at] == LESS:
            closes = page[at + 1] == SLASH
            after, found = _read_name(page, at + 1 + closes)
            if found == name:
                after, holds = _read_attributes(page, after)
                if holds >= 0 and holds != _STRAY_WORDS:
                    depth += -1 if closes else 1
                if not depth:
                    return after
                at = after - 1
        at += 1
    return -1


@compiled
def _find_unclosed(page: np.ndarray) -> np.ndarray:
    """True at each opening tag that nothing closes. One pass for all, since a search for each would be quadratic."""
    unclosed, names, waiting = np.zeros(len(page), np.bool_), np.zeros(_SLOTS, np.int64), np.zeros(_SLOTS, np.int64)
    for at in range(len(page) - 2, -1, -1):
        if page[at] == LESS:
            closes = page[at + 1] == SLASH
            name = _read_name(page, at + 1 + closes)[1]
            slot = name % _SLOTS
            for _ in range(8):
                slot = (slot + 1) % _SLOTS if waiting[slot] and names[slot] != name else slot
            count = waiting[slot] if names[slot] == name else 0
            unclosed[at] = not closes and not count
            if name and (closes or count):
                names[slot], waiting[slot] = name, count + (1 if closes else -1)
    return unclosed


@compiled
def _declaration_end(page: np.ndarray, at: int, last_comment_end: int) -> int:
    """Just past the comment, <!DOCTYPE>, <![endif]> or <?xml?> at `at`; or -1 if it is none, or never ends."""
    if at + 3 < len(page) and page[at + 1] == BANG and page[at + 2] == DASH and page[at + 3] == DASH:
        for end in range(at + 4, last_comment_end + 1):
            if page[end] == GREATER and page[end - 1] == DASH and page[end - 2] == DASH:
                return end + 1
        return -1
    after, name = _read_name(page, at + 2 + (at + 2 < len(page) and page[at + 2] == BRACKET))
    if name in (_DOCTYPE, _XML) or (page[at + 1] == BANG and after > at + 3 and page[at + 2] == BRACKET):
        after, holds = _read_attributes(page, after)
        return after if holds >= 0 and (name or after - at < 12) else -1
    return -1


@compiled
def _last_comment_end(page: np.ndarray) -> int:
    for at in range(len(page) - 1, 1, -1):
        if page[at] == GREATER and page[at - 1] == DASH and page[at - 2] == DASH:
            return at
    return 0


@compiled
def _strip(page: np.ndarray, out: np.ndarray) -> int:
    at, size, gap = 0, 0, 0  # gap: the white space that the next visible byte is owed
    # Most posts need neither of the first two, so each is worked out when first asked for.
    unclosed, last_comment_end, text_until = np.zeros(0, np.bool_), -1, 0
    while at < len(page):
        byte, kind = page[at], TEXT
        if byte <= SPACE:
            gap = NEWLINE if byte == NEWLINE else gap or SPACE
            at += 1
            continue
        if byte == LESS and text_until <= at < len(page) - 1 and page[at + 1] in (BANG, ASK):
            last_comment_end = _last_comment_end(page) if last_comment_end < 0 else last_comment_end
            end = _declaration_end(page, at, last_comment_end)
            if end >= 0:
                at = end
                continue
        elif byte == LESS and text_until <= at < len(page) - 1:
            end, name, kind, holds = _read_tag(page, at)
            text_until = end if kind == TEXT else 0
            if kind >= HIDDEN or kind == UNKNOWN:
                after = -1 if kind == UNKNOWN or (len(unclosed) and unclosed[at]) else _element_end(page, end, name)
                if after < 0 and not len(unclosed):
                    unclosed = _find_unclosed(page)
                if after >= 0:
                    end = after
                elif unclosed[at] and kind != QUOTE and (kind == UNKNOWN or holds == _BARE):
                    kind = TEXT  # the writer names an element, as in "add a <script> tag"
                else:
                    kind = INLINE if kind == UNKNOWN else BLOCK
            if kind != TEXT:
                is_box = kind in (BLOCK, BOX) or name in (_DIV, _CELL)
                at, gap = end, NEWLINE if is_box else gap
                if not _MARKERS[kind, 0]:
                    continue
        if gap and size:
            out[size] = gap
            size += 1
        gap = NEWLINE if kind in (QUOTE, PREVIEW) else 0
        if kind != TEXT:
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
    out = np.empty(2 * (pages.offsets[-1] - pages.offsets[0]) + 16, np.uint8)  # "<img>" grows to "[image]"
    ends = _strip_all(pages.values, pages.offsets, out)
    return Ragged(out[: ends[-1]], ends)
