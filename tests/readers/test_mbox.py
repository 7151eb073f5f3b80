from datetime import UTC, datetime

import pytest

MBOX = """From ann at example.org  Mon Jan  6 10:00:00 2020
From: ann at example.org (Ann A)
Date: Mon, 6 Jan 2020 11:00:00 +0100
Subject: =?utf-8?q?Caf=C3=A9?=
List-Id: Help <help.example.org>
Message-ID: <a@x>

Hello
From what I see it fails.
>From here too.

From bo@example.org Mon Jan  6 11:00:00 2020
From: Bo <Bo@Example.org>
message-id: <b@x>
In-Reply-To: <a@x> (Ann's message)
Content-Type: text/plain; charset=iso-8859-1
Content-Transfer-Encoding: quoted-printable

Voil=E0

From list@example.org Mon Jan  6 12:00:00 2020
From: Cy via Help <list@example.org>
Reply-To: cy@example.org
Message-ID: <c@x>
References: <a@x>
 <b@x>
Content-Type: multipart/mixed; boundary=z

--z
Content-Type: text/html

<p>Thanks</p>
--z
Content-Type: text/plain
Content-Disposition: attachment; filename=log.txt

a log
--z--
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_messages(read, save, newline):
    result = read(save("2020-January.txt", MBOX.replace("\n", newline)))
    assert result("post_id", "references", "parent_id", "author", "body", "markup") == [
        ("a@x", "", None, "ann@example.org", "Hello\nFrom what I see it fails.\nFrom here too.", "email"),
        ("b@x", "a@x", "a@x", "bo@example.org", "Voilà", "email"),
        ("c@x", "a@x b@x", "b@x", "cy@example.org", "Thanks", "email"),
    ]
    first = ("help.example.org", "Café", "Ann A", datetime(2020, 1, 6, 10, tzinfo=UTC))
    assert result("forum", "title", "author_name", "created_at")[0] == first


def test_messages_without_an_id_get_a_stable_one(read, save):
    text = MBOX.replace("Message-ID", "X-Other")
    ids = read(save("a.mbox", text))("post_id")
    assert len(set(ids)) == 3
    assert read(save("b.mbox", "\n" + text + "\n"), split_bytes=100)("post_id") == ids
