"""The Switchboard Dialog Act corpus as generic rows, with Tanaka's nine tags."""

import csv
import io
import itertools
import json
import re
import tarfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.corpus import Post

WINDOW = 5
_WHOLE = {"qy^d", "qw^d", "b^m", "nn^e", "ny^e"}
_SAME = {"qr": "qy", "fe": "ba", "fx": "sv", '"': "o"}
# Transcribers' marks. Those at an utterance's end would tell whether its speaker goes on.
_MARKS = re.compile(r"\*.*|\{\w|[{}\[\]<>()+/#]|(?<!\w)-+")


def _damsl(tag: str) -> str:
    tag = re.split(r"\s*[,;]\s*", tag.strip())[0]
    if tag not in _WHOLE:
        tag = re.sub(r"[()@*]", "", re.sub(r"(?<=.)\^.*", "", tag))
    return _SAME.get(tag, tag)


def read(archive: Path, mapping: Path) -> Iterator[Post]:
    """A conversation is a thread."""
    names = {tag: name for name, tags in json.loads(mapping.read_text()).items() for tag in tags}
    with tarfile.open(archive) as tar:
        for member in (member for member in tar if member.name.endswith(".utt.csv")):
            latest: dict[str, str] = {}
            for number, row in enumerate(csv.DictReader(io.TextIOWrapper(tar.extractfile(member)))):
                thread, caller, tag = f"sw{row['conversation_no']}", row["caller"], _damsl(row["act_tag"])
                if tag != "+":  # which continues the caller's previous utterance
                    latest[caller] = names[tag]
                if caller in latest:
                    ids = {"forum": "swda", "thread_id": thread, "post_id": f"{thread}-{number}"}
                    body = " ".join(_MARKS.sub(" ", row["text"]).split())
                    yield ids | {"author": thread + caller, "body": body, "acts": [latest[caller]]}


def windows(posts: list[Post]) -> Iterator[list[Post]]:
    """Each run of five utterances and the one that follows them, as a thread."""
    for _, group in itertools.groupby(posts, lambda post: post["thread_id"]):
        conversation = list(group)
        for start in range(len(conversation) - WINDOW):
            thread, run = conversation[start]["post_id"], conversation[start : start + WINDOW + 1]
            yield [post | {"thread_id": thread, "post_id": f"{thread}-{place}"} for place, post in enumerate(run)]
