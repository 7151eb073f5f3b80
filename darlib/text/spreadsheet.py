"""SQL for cells that a spreadsheet leaves as they are. A leading apostrophe keeps a cell text."""

GUARD = "'"
FORMULA = r"([\s\pZ]*[-=+@\x{FF0D}\x{FF1D}\x{FF0B}\x{FF20}]|[\t\r])"
"""How one starts."""


def text(cell: str) -> str:
    """Never a formula. A negative number, such as the author -1, is none."""
    formula = f"regexp_matches({cell}, '^{FORMULA}')"
    return rf"if({formula} AND NOT regexp_full_match({cell}, '-\d+(\.\d+)?'), '''' || {cell}, {cell})"


def key(cell: str) -> str:
    """Saved again as it was written: 007, 1e5, 3-4, mar1 and a number of many digits would not be."""
    kept = rf"regexp_matches({cell}, '^([1-9]\d{{0,10}}$|\pL)')"
    months = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
    converted = rf"regexp_matches({cell}, '^(({months})[a-z]*\W*\d|(true|false)$)', 'i')"
    return f"if({kept} AND NOT {converted}, {cell}, '''' || {cell})"
