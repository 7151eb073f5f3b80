"""The ICSI MRDA corpus as generic rows: a meeting is a thread, and an utterance a post."""

import itertools
import re
import tarfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from benchmarks.corpus import Post

_TAGS = """s qy qw qr qrr qo qh b fg fh h aa aap am ar arp ba bc bd bh bk br bs bsc bu by cc co cs d df e f fa fe ft
g j m na nd ng no r rt t tc t1 t3 2"""
TAGS = frozenset(_TAGS.split())
CONVERSATION = 90


def read(archive: Path) -> Iterator[Post]:
    """Utterances without any of HUH's 50 tags are left out."""
    with tarfile.open(archive) as tar:
        files = {Path(m.name).name: tar.extractfile(m).read().decode().splitlines() for m in tar if m.isfile()}
    for meeting in sorted(name.removesuffix(".dadb") for name in files if name.endswith(".dadb")):
        texts = dict(line.split(",")[:2] for line in files[f"{meeting}.trans"])
        for fields in (line.split(",") for line in files[f"{meeting}.dadb"]):
            utterance, tag, speaker = fields[2], fields[5], fields[7]
            if acts := sorted(TAGS.intersection(re.split(r"[\^|.:]", tag))):
                ids = {"forum": "mrda", "thread_id": meeting, "post_id": utterance}
                yield ids | {"author": speaker, "body": texts[utterance], "acts": acts}


def conversations(posts: Iterable[Post]) -> Iterator[Post]:
    """The paper cuts each meeting into runs of 90 utterances, and selects history for each run."""
    for meeting, utterances in itertools.groupby(posts, lambda post: post["thread_id"]):
        for number, post in enumerate(utterances):
            yield post | {"thread_id": f"{meeting}/{number // CONVERSATION}"}
