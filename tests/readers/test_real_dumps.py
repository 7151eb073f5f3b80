import tarfile
from pathlib import Path

import pytest
from lxml import etree

DUMPS = Path(__file__).parents[3] / "shared/data/dumps"
pytestmark = pytest.mark.skipif(not DUMPS.is_dir(), reason="needs ../shared/data")


@pytest.mark.parametrize(
    ("name", "posts", "left_out", "threads"),
    [
        ("convokit/reddit-cornell-sample.tar.gz", 1519, 0, 50),
        ("discourse/urho3d.tar.xz", 36898, 92, 5046),
        ("jsonl/mixed-forums.jsonl.gz", 6096, 0, None),
        ("reddit/RC_2005-12.zst", 1075, 0, None),
        ("stackexchange/iot.stackexchange.com.7z", 1140 + 1607 - 312, 312, None),
    ],
)
def test_counts(read, name, posts, left_out, threads):
    result = read(DUMPS / name)
    assert len(set(result("forum", "post_id"))) == len(result.posts) == posts
    assert [reject["left_out"] for reject in result.rejects] == [True] * left_out
    assert threads in (None, len(set(result("thread_id"))))


def test_a_strangers_csv(read):
    result = read(DUMPS / "csv/beer-posts.csv.gz", columns={"post_id": "Id", "created_at": "CreationDate"})
    assert (len(result.posts), result.rejects) == (3579, [])
    assert all(result("created_at"))


def test_stack_exchange_bodies_equal_an_xml_parsers(read):
    path, expected = DUMPS / "stackexchange/dba.meta-2024.tar.gz", {}
    with tarfile.open(path) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            for row in etree.parse(archive.extractfile(member)).getroot():
                if row.get("PostTypeId", "1") in "12":
                    expected[("p" if row.get("PostTypeId") else "c") + row.get("Id")] = row.get("Body", row.get("Text"))
    assert dict(read(path)("post_id", "body")) == expected
