"""Each reader beside the fastest library parse of the same bytes, in rows a second of CPU time on one core.

The files are uncompressed. Stack Exchange, Discourse, Reddit and ConvoKit are real dumps, repeated to a measurable
size; the others hold real posts written in that format. A peer only parses, and makes no posts of what it parsed.
"""

import json
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator
from compression import zstd
from pathlib import Path
from typing import Any, NamedTuple
from xml.parsers import expat

import msgspec
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet as pq
from fast_mail_parser import parse_email
from lxml import etree

from darlib import readers
from darlib.config import ReadSettings

DATA = Path(__file__).parents[2] / "shared/data"
REPEATS = 5
Parse = Callable[[bytes], Any]


class Case(NamedTuple):
    reader: str
    files: dict[str, bytes]
    rows: int
    peers: dict[str, Parse]


def _arrow_json(data: bytes) -> pa.Table:
    return pyarrow.json.read_json(pa.BufferReader(data), pyarrow.json.ReadOptions(use_threads=False))


def _arrow_csv(data: bytes) -> pa.Table:
    options = pyarrow.csv.ReadOptions(use_threads=False), pyarrow.csv.ParseOptions(newlines_in_values=True)
    return pyarrow.csv.read_csv(pa.BufferReader(data), *options)


def _mail(data: bytes) -> list[Any]:
    return [parse_email(message.partition(b"\n")[2]) for message in data.split(b"\nFrom ")]


JSON = {"msgspec": msgspec.json.decode}
LINES = {"msgspec": msgspec.json.Decoder().decode_lines, "pyarrow.json": _arrow_json}
XML = {"lxml": etree.fromstring, "expat": lambda data: expat.ParserCreate().Parse(data, True)}
PARQUET = {"pyarrow.parquet": lambda data: pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)}


def _members(name: str) -> dict[str, bytes]:
    with tarfile.open(DATA / "dumps" / name) as archive:
        return {Path(member.name).name: archive.extractfile(member).read() for member in archive if member.isfile()}


def _written(write: Callable[[pa.Table, Any], None], table: pa.Table) -> bytes:
    write(table, sink := pa.BufferOutputStream())
    return sink.getvalue().to_pybytes()


def _github_user(login: str) -> dict[str, Any]:
    """With the links that the REST API repeats in every comment."""
    links = "avatar html followers following gists starred subscriptions organizations repos events received_events"
    return {"login": login, "id": 1} | {
        f"{to}_url": f"https://api.github.com/users/{login}/{to}" for to in links.split()
    }


def _real() -> Iterator[Case]:
    site = {}
    for name, data in _members("stackexchange/beer-2020.tar.gz").items():
        start, stop = data.index(b"<row"), data.rindex(b"</")
        site[name] = data[:start] + data[start:stop] * 4 + data[stop:]
    yield Case("Stack Exchange", site, sum(data.count(b"<row") for data in site.values()), XML)
    yield Case("Discourse", _members("discourse/urho3d.tar.xz"), 36895 + 95, JSON)
    packed = (DATA / "dumps/reddit/RC_2006-01.zst").read_bytes()
    comments = zstd.decompress(packed, options={zstd.DecompressionParameter.window_log_max: 31}) * 10
    yield Case("Reddit", {"RC": comments}, comments.count(b"\n"), LINES)
    corpus = _members("convokit/reddit-cornell-sample.tar.gz")
    corpus = {"conversations.json": corpus["conversations.json"], "utterances.jsonl": corpus["utterances.jsonl"] * 20}
    yield Case("ConvoKit", corpus, 1519 * 20, LINES)


def _rewritten() -> Iterator[Case]:
    lines = pa.input_stream(DATA / "dumps/jsonl/mixed-forums.jsonl.gz").read() * 3
    posts = [json.loads(line) for line in lines.splitlines()]
    rows, table = len(posts), pa.Table.from_pylist(posts)
    yield Case("JSONL", {"posts": lines}, rows, LINES)
    yield Case("CSV", {"posts": _written(pyarrow.csv.write_csv, table)}, rows, {"pyarrow.csv": _arrow_csv})
    yield Case("Parquet", {"posts": _written(pq.write_table, table)}, rows, PARQUET)
    dialogs: dict[str, Any] = {}
    comments, mails = [], []
    for number, post in enumerate(posts):
        body, author, when = post["body"], post["author"], post["created_at"]
        said = dialogs.setdefault(f"{number // 6096}-{post['thread_id']}", {"title": post["title"], "utterances": []})
        utterance = {"id": number, "utterance_pos": len(said["utterances"]) + 1, "user_id": author, "utterance": body}
        said["utterances"].append(utterance | {"utterance_time": when, "tags": "FD NF"})
        address = f"https://github.com/o/r/issues/{number // 6}"
        comment = {"id": number, "html_url": f"{address}#issuecomment-{number}", "issue_url": address, "body": body}
        comments.append(comment | {"user": _github_user(author), "created_at": when, "updated_at": when})
        headers = f"From: Ann <{author}@example.org>\nDate: Mon, 6 Jan 2020 11:00:00 +0100\nSubject: Re: help\n"
        headers += f"Message-ID: <{number}@x>\nReferences: <{number // 6}@x>\nContent-Type: text/plain; charset=utf-8\n"
        mails.append(f"From ann Mon Jan  6 10:00:00 2020\n{headers}\n" + body.replace("\nFrom ", "\n>From ") + "\n\n")
    yield Case("MSDialog", {"dialogs": json.dumps(dialogs).encode()}, rows, JSON)
    yield Case("GitHub", {"comments": json.dumps(comments).encode()}, rows, JSON)
    yield Case("mbox", {"list": "".join(mails).encode()}, rows, {"fast-mail-parser": _mail})


def _seconds(work: Callable[[], Any]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def _compare(case: Case, folder: Path) -> tuple[str, float, str, float]:
    for name, data in case.files.items():
        (folder / name).write_bytes(data)
    settings = ReadSettings()

    def ours() -> None:
        splits = readers.plan([str(folder)], settings)
        rows = 0
        for split in splits:
            for posts, rejects, _ in readers.read(split, settings):
                rows += len(posts) + sum(rejects["left_out"].to_pylist())
        if rows != case.rows:
            raise AssertionError(f"{case.reader}: read {rows} rows of {case.rows}")

    def peer(parse: Parse) -> Callable[[], None]:
        def work() -> None:
            for name in case.files:
                parse((folder / name).read_bytes())

        return work

    works = {"": ours, **{name: peer(parse) for name, parse in case.peers.items()}}
    rounds = [{name: _seconds(work) for name, work in works.items()} for _ in range(REPEATS)]
    rates = {name: case.rows / min(times[name] for times in rounds) for name in works}
    fastest = max(case.peers, key=rates.__getitem__)
    return case.reader, rates[""], fastest, rates[fastest]


def measure() -> list[tuple[str, float, str, float]]:
    """The reader, its rows a second, the fastest peer, and that one's rows a second."""
    results = []
    for cases in (_real(), _rewritten()):
        for case in cases:
            with tempfile.TemporaryDirectory() as folder:
                results.append(_compare(case, Path(folder)))
    return results
