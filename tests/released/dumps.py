"""Invented dumps, and the script with which release 0.1.0 (commit 6a21eb1) made the two archives of them.

In a checkout of that commit, with this folder copied in: python -m tests.released.dumps
"""

import os
import tarfile
import tempfile
import unicodedata
from contextlib import suppress
from pathlib import Path
from unittest import mock

from tests import tiny
from tests.pipeline.outputs import correct, erase
from tests.support import forum, hour, post, tag

OUTPUT = Path(__file__).with_name("output-1.tar.xz")
KILLED = OUTPUT.with_name("output-1-killed.tar.xz")
"""The same output, with the run of NIGHT committed and killed before it moved any file."""
PARTS = "part_bytes=1800"
ZOE = unicodedata.normalize("NFD", "zoë")
ROWS = [*forum(4, longest=4, seed=3), post("t0", "by-zoe", "zebrafish", author=ZOE, created_at=hour(9))]
CORRECTION = ("p1-0", ["repeat_question"])
NIGHT = [ROWS[-2] | {"thread_id": "t0"}, ROWS[0] | {"body": "Edited"}, post("t8", "late", created_at=hour(900))]
# The sender as R's lists mask it, and as format 1 read it.
MASKED, MASKED_ID = "eve @end|ng |rom ex@mp|e@org (Eve Example)", "eve @end|ng |rom ex@mp|e@org"


def mail(number, sender, body, parent=None, subject="Kettle", headers=""):
    """`number` is the hour of the day, and with the sender's first word makes the Message-ID."""
    reply = f"In-Reply-To: <{parent}>\n" if parent else ""
    return (
        f"From someone Mon Jan  6 {number:02}:00:00 2020\nFrom: {sender}\nSubject: {subject}\n"
        f"Date: Mon, 6 Jan 2020 {number:02}:00:00 +0000\n"
        f"Message-ID: <{number}.{sender.split()[0].lower()}@example.org>\n{reply}{headers}\n{body}\n\n"
    )


MAILS = [
    mail(1, "Ann <ann@example.org>", "Why does my boiler not start?\n-- \nAnn"),
    mail(2, "bo @end|ng |rom ex@mp|e@org (Bo)", "Try the cable.", "1.ann@example.org"),
    mail(3, "Ann <ann@example.org>", "That worked.", "2.bo@example.org"),
    mail(4, MASKED, "My zebrafish printer?", subject="Zebrafish"),
    mail(5, "Ann <ann@example.org>", "Reset it.", "4.eve@example.org", "Re: Zebrafish"),
]


def make(folder):
    tiny.model().save(model := f"{folder}/model")
    (archive := Path(folder, "list.mbox")).write_text("".join(MAILS))
    tag(ROWS, out := f"{folder}/out", PARTS, model=model)
    tag([archive], out, PARTS, forum="list")
    correct(out, [CORRECTION], PARTS)
    for forum_name, author in (("f", ZOE), ("list", MASKED_ID)):
        assert erase(out, author, PARTS, forum=forum_name)["posts_deleted"] == 1
    pack(out, OUTPUT)

    def replace(source, target, replace=os.replace):
        if os.path.exists(f"{out}/_state/commit.json"):
            raise KeyboardInterrupt
        replace(source, target)

    with mock.patch("os.replace", replace), suppress(KeyboardInterrupt):
        tag(NIGHT, out, PARTS)
    pack(out, KILLED)


def without_owner(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def pack(out, archive):
    with tarfile.open(archive, "w:xz") as packed:
        packed.add(out, ".", filter=without_owner)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        make(scratch)
