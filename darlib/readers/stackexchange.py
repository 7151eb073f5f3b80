"""Posts.xml, Comments.xml and Users.xml of a Stack Exchange data dump.

XML parsers refuse the control characters that these files hold, and take three times as long. A dump's values never
hold a raw `<` or `"`, so those two bytes divide a whole block into rows and attributes at once.
"""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib.readers import generic, parsing, times, values
from darlib.readers.parsing import Checks, Parsed
from darlib.readers.source import Source, damaged, not_text

_ROOT = re.compile(
    rb"(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>\[]*>)*+<(posts|comments|users)[\s/>]", re.DOTALL | re.IGNORECASE
)
BOUNDARY = re.compile(rb".(?=<row\s)", re.DOTALL)
_CLOSED = re.compile(rb"</(posts|comments|users)\s*>|<(posts|comments|users)\s*/>", re.IGNORECASE)
_NAME = re.compile(rb'(?:<row|")\s+([\w:.-]+)\s*=\s*')
_SINGLE_QUOTED = re.compile(rb"""(="[^"<]*")|=\s*'([^'<]*)'""")
_COMMON = {"&lt;": "<", "&gt;": ">", "&#xA;": "\n", "&quot;": '"', "&#xD;": "\r"}
_REFERENCE = re.compile(r"&(?:#(\d{1,7})|#x([0-9a-fA-F]{1,6})|apos);")
_COMMUNITY = "-1"
"""The site's own bot."""
_MADE_UP_IDS = ("1000000001", "1000000010")
"""Since 2025 the publisher adds an invented question and answer to each dump."""


def matches(source: Source) -> bool:
    return bool(_ROOT.match(source.head, source.bom))


def _character(reference: re.Match[str]) -> str:
    code = int(reference[1]) if reference[1] else int(reference[2] or "27", 16)
    return chr(min(code, 0x10FFFF)).replace("&", "&amp;")


def _unescape(texts: pa.Array) -> pa.Array:
    for reference, character in _COMMON.items():
        texts = pc.replace_substring(texts, reference, character)
    rare = pc.match_substring_regex(texts, "&(#|apos;)")
    if rare.true_count:
        # Emoji come as two references, one for each half of a UTF-16 pair.
        halves = (
            _REFERENCE.sub(_character, text).encode("utf-16", "surrogatepass")
            for text in texts.filter(rare).to_pylist()
        )
        texts = pc.replace_with_mask(texts, rare, pa.array([text.decode("utf-16", "replace") for text in halves]))
    return pc.replace_substring(texts, "&amp;", "&")


def _slices(block: bytes, starts: np.ndarray, stops: np.ndarray, present: np.ndarray | None = None) -> pa.Array:
    """For ascending ranges that do not overlap."""
    edges = np.zeros(2 * len(starts) + 1, np.int32)
    edges[1::2], edges[2::2] = starts, stops
    alternating = pa.Array.from_buffers(pa.string(), 2 * len(starts), [None, pa.py_buffer(edges), pa.py_buffer(block)])
    return alternating.take(pa.array(np.arange(1, 2 * len(starts), 2), mask=None if present is None else ~present))


class _Rows:
    """The <row> elements of a block."""

    def __init__(self, block: bytes) -> None:
        data = np.frombuffer(block, np.uint8)
        tags, quotes = np.flatnonzero(data == ord("<")), np.flatnonzero(data == ord('"'))
        ends = np.append(tags, len(block))[1:]
        is_row = np.asarray(
            pc.equal(pc.ascii_rtrim_whitespace(_slices(block, tags, np.minimum(tags + 5, ends))), "<row")
        )
        self.block, self.starts, self.ends = block, tags[is_row], ends[is_row]
        first, last = np.searchsorted(quotes, self.starts), np.searchsorted(quotes, self.ends)
        counts = (last - first) // 2
        self.row = np.repeat(np.arange(len(counts)), counts)
        """Each attribute's row."""
        nth = np.arange(len(self.row)) - (counts.cumsum() - counts)[self.row]
        opening = first[self.row] + 2 * nth
        self.value_starts, self.value_stops = quotes[opening] + 1, quotes[opening + 1]
        leads = _slices(block, np.where(nth, quotes[opening - 1], self.starts[self.row]), quotes[opening])
        leads = leads.view(pa.binary()).dictionary_encode()
        found = [_NAME.fullmatch(lead) for lead in leads.dictionary.to_pylist()]
        self.names = [name[1].decode().lower() if name else "" for name in found]
        self.lead = np.asarray(leads.indices)
        tails = _slices(block, np.where(last > first, np.append(quotes, 0)[last - 1], self.starts), self.ends)
        self.malformed = ((last - first) % 2 == 1) | ~np.asarray(pc.match_substring_regex(tails, r'^"\s*/?>'))
        self.malformed[self.row[self._named("")]] = True

    def _named(self, name: str) -> np.ndarray:
        return np.flatnonzero(np.array([ours == name for ours in self.names], bool)[self.lead])

    def __getitem__(self, name: str) -> pa.Array:
        """An attribute of every row, still escaped."""
        chosen = self._named(name.lower())
        chosen = chosen[np.diff(self.row[chosen], prepend=-1) > 0]
        edges, present = np.zeros((2, len(self.starts)), np.int32), np.zeros(len(self.starts), bool)
        edges[:] = self.starts
        edges[:, self.row[chosen]] = self.value_starts[chosen], self.value_stops[chosen]
        present[self.row[chosen]] = True
        texts = _slices(self.block, edges[0], edges[1], present)
        texts.validate(full=True)
        return texts


def _double_quoted(attribute: re.Match[bytes]) -> bytes:
    return attribute[1] or b'="' + attribute[2].replace(b'"', b"&quot;") + b'"'


def _posts(rows: _Rows, deleted: pa.Array) -> tuple[dict[str, pa.Array], Checks, Checks]:
    own, kind, parent = values.name(rows["Id"]), values.name(rows["PostTypeId"]), values.name(rows["ParentId"])
    question, answer = values.one_of(kind, "1"), values.one_of(kind, "2")
    tags = pc.utf8_trim(_unescape(rows["Tags"]), "<>|")
    columns = {
        "thread_id": pc.if_else(question, own, parent),
        "post_id": values.prefixed("p", own),
        "parent_id": values.prefixed("p", parent),
        "author": values.name(rows["OwnerUserId"]),
        "author_name": values.name(_unescape(rows["OwnerDisplayName"])),
        "updated_at": times.parse(rows["LastEditDate"], "LastEditDate"),
        "title": _unescape(rows["Title"]),
        "category": values.name(pc.replace_substring(pc.replace_substring(tags, "><", ","), "|", ",")),
        "body": _unescape(rows["Body"]),
        "markup": pa.repeat("html", len(own)),
        "accepted_id": values.prefixed("p", values.name(rows["AcceptedAnswerId"])),
        "is_opener": question,
        "url": values.prefixed("/questions/", pc.if_else(question, own, None)),
        "is_closed": values.name(rows["ClosedDate"]).is_valid(),
        "views": values.integers(rows["ViewCount"]),
        "deleted": deleted,
    }
    made_up = pc.and_(values.one_of(own, *_MADE_UP_IDS), values.one_of(columns["author"], _COMMUNITY))
    columns = parsing.withdraw(columns, {"made_up": made_up})
    unusable = {
        "missing_post_type": kind.is_null(),
        "missing_parent": pc.and_not(pc.and_(answer, parent.is_null()), columns["deleted"]),
    }
    return columns, unusable, {"wiki": pc.and_not(kind.is_valid(), pc.or_(question, answer))}


def _comments(rows: _Rows, deleted: pa.Array) -> tuple[dict[str, pa.Array], Checks, Checks]:
    parent = values.name(rows["PostId"])
    columns = {
        "post_id": values.prefixed("c", values.name(rows["Id"])),
        "parent_id": values.prefixed("p", parent),
        "author": values.name(rows["UserId"]),
        "author_name": values.name(_unescape(rows["UserDisplayName"])),
        "body": _unescape(rows["Text"]),
        "markup": pa.repeat("markdown", len(parent)),
        "is_opener": pa.repeat(False, len(parent)),
        "deleted": deleted,
    }
    return columns, {"missing_parent": pc.and_not(parent.is_null(), deleted)}, {}


def read(source: Source) -> Iterator[Parsed]:
    """Positions are byte offsets."""
    root = _ROOT.match(source.head, source.bom)
    table = root and root[1].lower()
    for at, block in source.blocks(BOUNDARY):
        if not source.peek() and not _CLOSED.search(block, max(block.rfind(b"<row"), 0)):
            raise damaged(source.name, "it has no closing tag")
        rows = _Rows(block)
        source.check_lengths(at, np.append(rows.starts, len(block)))
        where = parsing.origin(source.name, rows.starts + at)
        if rows.malformed.any():
            rows = _Rows(_SINGLE_QUOTED.sub(_double_quoted, block))
        source.reading.found = generic.shown([name for name in dict.fromkeys(rows.names) if name])
        if not len(where):
            continue
        try:
            if table == b"users":
                names = {"author": values.name(rows["Id"]), "author_name": values.name(_unescape(rows["DisplayName"]))}
                yield parsing.named(pa.table(names).drop_null())
                continue
            deleted, created = values.name(rows["DeletionDate"]).is_valid(), rows["CreationDate"]
            columns, unusable, left_out = (_posts if table == b"posts" else _comments)(rows, deleted)
        except pa.ArrowInvalid:
            raise not_text(source.name) from None
        columns["created_at"] = times.parse(created, f"{source.name}: CreationDate")
        columns["is_bot"] = values.one_of(columns["author"], _COMMUNITY)
        unusable = {
            "malformed": pa.array(rows.malformed),
            **unusable,
            "bad_created_at": values.lost(created, columns["created_at"]),
        }
        yield parsing.build(columns, where, unusable, left_out)
