"""The ICSI MRDA corpus as generic rows: a meeting is a thread, and an utterance a post."""

import re
import tarfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.corpus import Post

_TAGS = """s qy qw qr qrr qo qh b fg fh h aa aap am ar arp ba bc bd bh bk br bs bsc bu by cc co cs d df e f fa fe ft
g j m na nd ng no r rt t tc t1 t3 2"""
TAGS = frozenset(_TAGS.split())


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
