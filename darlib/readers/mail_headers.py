"""Who sent a mail and when, from headers as lists and archivers have rewritten them."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import lru_cache
from typing import NamedTuple

from darlib.errors import DarError
from darlib.readers import times

# Pipermail spells out the @. R's lists also replace letters, so that "sending from" becomes "@end|ng |rom".
_SPELLED = re.compile(
    r"\s*(\S+?)(?: (?:at|en|AT|@end\|ng \|rom|@ending from|@t|m@iii@g oii|m@ili\S+ o\S+) |@(?=[^@\s]+(?:\s*\(|\s*$)))"
    r"([^\s(]+)\s*(?:\((.*)\))?\s*$"
)
_NAME_FIRST = re.compile(r'\s*"?(.*?)"?\s*<([^<>]+)>\s*$')
_VIA = re.compile(r"'?(.*?)'? \(?via .*")
_FORMAT_1_SPELLED = re.compile(r"\s*(\S+)(?: at |@)(\S+)\s*(?:\((.*)\))?")
_DOTTED_CLOCK = re.compile(r" (\d\d)\.(\d\d)\.(\d\d)\b")
_FROM_LINE_TIME = re.compile(r"(?:[A-Z][a-z]{2},? +){1,2}\d.*|\d{4}-\d\d-\d\d.*")
_MONTHS = {"mär": "Mar", "mrz": "Mar", "mai": "May", "okt": "Oct", "dez": "Dec", "ene": "Jan", "abr": "Apr"}
_MONTHS |= {"ago": "Aug", "dic": "Dec", "fév": "Feb", "avr": "Apr", "déc": "Dec", "mei": "May", "maj": "May"}
_FOREIGN_DATE = re.compile(r"^\D*(\d\d?)\.? ([^\W\d]{3})\S*")


class Sender(NamedTuple):
    address: str
    name: str
    format_1_address: str | None = None
    """As output format 1 has it, where that differs. An author who was erased under it stays erased."""


def _parsed(header: str) -> tuple[str, str | None]:
    from fast_mail_parser import parse_email

    found = parse_email(f"From: {header}\n\n".encode(), mode="metadata").from_
    return (found.address, found.display_name) if found else (header, None)


def _mailbox(header: str) -> tuple[str, str]:
    """The address in lower case, and the name or else nothing."""
    name = None
    if named := _NAME_FIRST.match(header):
        header, name = named[2], named[1].replace('\\"', '"')
    if spelled := _SPELLED.match(header):
        header, name = f"{spelled[1]}@{spelled[2]}", name or spelled[3]
    elif not named:
        header, name = _parsed(header)
    return unicodedata.normalize("NFC", header.strip().lower()), (name or "").strip(" \"'")


def _format_1_address(header: str, reply_to: str) -> str:
    spelled = "<" not in header and _FORMAT_1_SPELLED.match(header)
    address, name = (f"{spelled[1]}@{spelled[2]}", spelled[3]) if spelled else _parsed(header)
    return (_parsed(reply_to)[0] if " via " in (name or "") and "@" in reply_to else address).lower().strip()


@lru_cache(1 << 14)
def sender(header: str, original: str = "", reply_to: str = "", copied_to: str = "") -> Sender:
    """From the headers From, X-Original-From, Reply-To and Cc."""
    address, name = _mailbox(header)
    if via := _VIA.fullmatch(name):
        # The list has put its own address in From. The sender's is in one of the others, or else only the name is.
        name = via[1]
        others = [
            _mailbox(one) for value in (reply_to, copied_to) for one in re.split(r"(?<=>),", value) if one.strip()
        ]
        if original:
            address = _mailbox(original)[0]
        else:
            named = [found for found, other_name in others if other_name == name and found != address]
            replied = [found for found, _ in others[: bool(reply_to)] if found != address]
            address = [*named, *replied, f"{name.lower()} via {address}"][0]
    former = _format_1_address(header, reply_to)
    return Sender(address, name or address.partition("@")[0] or address, former if former != address else None)


def _time(text: str) -> datetime | None:
    """Programs have written dates in their own language, and with dots in the clock."""
    text = _DOTTED_CLOCK.sub(r" \1:\2:\3", text.strip())
    text = _FOREIGN_DATE.sub(lambda date: f"{date[1]} {_MONTHS.get(date[2].lower(), date[2])}", text)
    with suppress(DarError):
        if time := times.from_words(text, "Date", None):
            return time.replace(tzinfo=time.tzinfo or UTC)
    with suppress(ValueError, OverflowError):
        time = parsedate_to_datetime(text)
        return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
    return None


def sent_at(header: str, from_line: str, latest_year: int) -> datetime | None:
    """By Date, unless that cannot be read or comes from a clock that was never set. Then by the archive's From line."""
    received = _FROM_LINE_TIME.search(from_line)
    found = [time for text in (header, received[0] if received else "") if text and (time := _time(text))]
    return next((time for time in found if is_plausible(time, latest_year)), None)


def is_plausible(time: datetime, latest_year: int) -> bool:
    return 1980 < time.year <= latest_year
