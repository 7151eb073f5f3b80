"""Strangers' text on a terminal: nothing in it moves the cursor, and columns stay aligned."""

import re
from collections.abc import Collection, Sequence
from operator import itemgetter

from rich.cells import cell_len, set_cell_size

# Control characters other than tab and newline, and the marks that reorder a line.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_NARROWEST = 16


def harmless(text: str) -> str:
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return text if text.isprintable() else " ".join(harmless(text).split())


def cut(text: str, width: int) -> str:
    return text if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"


def table(
    names: Sequence[str], rows: Sequence[Sequence[str]], right: Collection[int] = (), width: int | None = None
) -> list[str]:
    """Lines, with the columns numbered in `right` aligned right. To fit `width`, the widest of the others are cut."""
    columns = [[name, *map(itemgetter(number), rows)] for number, name in enumerate(names)]
    columns = [cells if "".join(cells).isprintable() else list(map(one_line, cells)) for cells in columns]
    widths = [list(map(len if "".join(cells).isascii() else cell_len, cells)) for cells in columns]
    rule = ["-" * max(own) for own in widths]
    if width:
        return _fitted([[cells[0], line, *cells[1:]] for cells, line in zip(columns, rule, strict=True)], right, width)
    # A table for a file may have a million rows, and rich would take minutes to lay them out.
    padded = []
    for number, (cells, own, line) in enumerate(zip(columns, widths, rule, strict=True)):
        lengths = [len(line) + len(cell) - size for cell, size in zip(cells, own, strict=True)]
        padded.append(map(str.rjust if number in right else str.ljust, cells, lengths, strict=True))
    lines = list(map(str.rstrip, map("  ".join, zip(*padded, strict=True))))
    return [lines[0], "  ".join(rule), *lines[1:]]


def _fitted(columns: list[list[str]], right: Collection[int], width: int) -> list[str]:
    from rich.console import Console  # slow to import, and only a terminal needs these
    from rich.table import Table
    from rich.text import Text

    grid = Table.grid(padding=(0, 2))
    for number in range(len(columns)):
        grid.add_column(justify="right" if number in right else "left", no_wrap=number in right)
    for row, cells in enumerate(zip(*columns, strict=True)):
        grid.add_row(*(Text(cell, no_wrap=True, overflow="crop" if row == 1 else "ellipsis") for cell in cells))
    needed = sum(min(len(cells[1]), _NARROWEST) + 2 for cells in columns)
    lines = Console(width=max(width, needed)).render_lines(grid, pad=False)
    return ["".join(segment.text for segment in line).rstrip() for line in lines]
