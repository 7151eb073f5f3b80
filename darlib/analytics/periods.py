"""Lengths of time, as people type and read them."""

import re
from contextlib import suppress
from datetime import date, timedelta

from darlib.errors import DarError

_HOURS = {"h": 1, "d": 24, "w": 7 * 24, "m": 30 * 24, "y": 365 * 24}
_LENGTH = re.compile(r"(\d{1,5}) ?(h|hours?|d|days?|w|weeks?|m|months?|y|years?)")
_EXAMPLES = "36h, 30d, 8w, 6m (months) or 1y"


def length(text: str) -> timedelta:
    if not (found := _LENGTH.fullmatch(text.strip().lower())):
        raise DarError(f"{text!r} is not a length of time. Give one such as {_EXAMPLES}")
    return timedelta(hours=int(found[1]) * _HOURS[found[2][0]])


def start(text: str) -> date | timedelta:
    """A day, or how far to count back."""
    with suppress(ValueError):
        return date.fromisoformat(text)
    with suppress(DarError):
        return length(text)
    raise DarError(f"--since takes a date such as 2024-06-01, or a length such as {_EXAMPLES}, not {text!r}")


def spoken(hours: float) -> str:
    if hours < 1:
        return f"{hours * 60:.0f} min"
    return f"{hours:.1f} h" if hours < 48 else f"{hours / 24:,.0f} days"
