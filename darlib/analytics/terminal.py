"""Strangers' text on a terminal: nothing in it moves the cursor, and columns stay aligned."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from itertools import repeat
from operator import itemgetter

# Control characters other than tab and newline, and the marks that reorder a line.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_BEYOND_LATIN = re.compile("[^\x00-\u02ff]")
_GAP = "  "
_NARROWEST = 16


def harmless(text: str) -> str:
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return text if text.isprintable() else " ".join(harmless(text).split())


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    rare = _BEYOND_LATIN.findall(text)
    return len(text) + sum(-1 if unicodedata.combining(c) else unicodedata.east_asian_width(c) in "WF" for c in rare)


def cut(text: str, width: int) -> str:
    if _width(text) <= width:
        return text
    text = text[: width - 1]
    while _width(text) >= width:
        text = text[:-1]
    return text + "…"


def table(
    names: Sequence[str], rows: Sequence[Sequence[str]], right: Collection[int] = (), width: int | None = None
) -> Iterator[str]:
    """Lines, with the columns numbered in `right` aligned right. To fit `width`, the widest of the others are cut."""
    columns = [[name, *map(itemgetter(number), rows)] for number, name in enumerate(names)]
    columns = [cells if "".join(cells).isprintable() else list(map(one_line, cells)) for cells in columns]
    widths = [max(map(len if "".join(cells).isascii() else _width, cells)) for cells in columns]
    if width:
        texts = [number for number in range(len(names)) if number not in right]
        for number in texts:
            widths[number] = min(widths[number], width)
        while texts and sum(widths) + len(_GAP) * (len(widths) - 1) > width:
            if widths[widest := max(texts, key=widths.__getitem__)] <= _NARROWEST:
                break
            widths[widest] -= 1
        columns = [[cut(cell, size) for cell in cells] for cells, size in zip(columns, widths, strict=True)]
    padded = []
    for number, (cells, size) in enumerate(zip(columns, widths, strict=True)):
        align = str.rjust if number in right else str.ljust
        cells.insert(1, "-" * size)
        sizes = repeat(size) if "".join(cells).isascii() else _lengths(cells, size)
        padded.append(map(align, cells, sizes, strict=False))
    return map(str.rstrip, map(_GAP.join, zip(*padded, strict=True)))


def _lengths(cells: list[str], width: int) -> list[int]:
    """How many characters make each cell so wide."""
    return [width if cell.isascii() else width + len(cell) - _width(cell) for cell in cells]
