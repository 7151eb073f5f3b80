"""The one table that `make bench` prints."""

from collections.abc import Iterable
from typing import NamedTuple


class Row(NamedTuple):
    what: str
    ours: str
    beside: str = ""
    ratio: str = ""


def faster(what: str, rate: float, peer: str, peer_rate: float, unit: str = "posts/s") -> Row:
    ratio = rate / peer_rate
    return Row(what, f"{rate:,.0f} {unit}", f"{peer}: {peer_rate:,.0f}", f"{ratio:,.{0 if ratio >= 10 else 2}f}x")


def show(rows: Iterable[Row]) -> None:
    print("| What | darlib | Beside | Ratio |\n|---|--:|---|--:|")
    for row in rows:
        print("|", " | ".join(row), "|", flush=True)
