import bz2
import gzip
import io
import json
import lzma
import random
import tarfile
import zipfile
from compression import zstd

import py7zr
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from darlib.errors import DarError
from darlib.readers import containers

ROWS = [{"thread_id": "t", "post_id": str(n), "body": random.Random(n).randbytes(40).hex()} for n in range(300)]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS).encode()


def long_zstd(data):
    """As `zstd --long=31` writes from a pipe: the frame asks for a 2 GiB window."""
    frame = bytearray(zstd.ZstdCompressor().compress(data, zstd.ZstdCompressor.FLUSH_BLOCK))
    frame[5] = (31 - 10) << 3
    return bytes(frame) + b"\x01\0\0"


def tar(members):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, data in members.items():
            header = tarfile.TarInfo(name)
            header.size = len(data)
            archive.addfile(header, io.BytesIO(data))
    return buffer.getvalue()


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def seven(members):
    with py7zr.SevenZipFile(buffer := io.BytesIO(), "w", filters=[{"id": py7zr.FILTER_BZIP2}]) as archive:
        for name, data in members.items():
            archive.writestr(data, name)
    return buffer.getvalue()


PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": long_zstd,
    "tar": lambda data: tar({"a": data}),
    "zip": lambda data: zipped({"a": data}),
    "7z": lambda data: seven({"a": data}),
    "nested": lambda data: gzip.compress(tar({"a.zip": zipped({"b.gz": gzip.compress(data)})})),
}


@pytest.mark.parametrize("kind", PACKERS)
def test_whole_and_cut_in_half(read, save, kind):
    packed = PACKERS[kind](LINES)
    assert read(save("dump", packed))("post_id", "body") == [(row["post_id"], row["body"]) for row in ROWS]
    with pytest.raises(DarError, match=r"half.* is cut short or damaged"):
        read(save("half", packed[: len(packed) // 2]))


def test_the_long_window_is_one_that_zstd_refuses_by_default():
    with pytest.raises(zstd.ZstdError, match="too much memory"):
        zstd.decompress(long_zstd(LINES))


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zstd.compress])
def test_streams_joined_end_to_end(read, save, compress):
    assert len(read(save("dump", compress(LINES[:999]) + compress(LINES[999:]))).posts) == len(ROWS)


def test_a_cut_csv_fails_as_such(read, save):
    text = "thread_id,post_id,body\n" + "".join(f"t,{n},{random.Random(n).random()}\n" for n in range(200_000))
    with pytest.raises(DarError, match=r"a\.csv\.gz is cut short"):
        read(save("a.csv.gz", gzip.compress(text.encode(), 1)[:-9000]), max_record_bytes=1 << 20)


def test_a_tar_cut_between_members_fails(read, save):
    whole = tar({"a": LINES, "b": LINES})
    with pytest.raises(DarError, match="cut short"):
        read(save("a.tar", whole[: 512 + -(-len(LINES) // 512) * 512]))


@pytest.mark.parametrize("pack", [tar, zipped, seven])
def test_archives_of_mixed_files(read, save, pack):
    pq.write_table(pa.Table.from_pylist(ROWS[:2]), parquet := io.BytesIO())
    members = {
        "d/README": b"Posts, as exported",
        "d/Votes.xml": b"<votes/>",
        "d/.DS_Store": b"\0",
        "__MACOSX/d/._a.csv": b"\0",
        "d/a.csv": b"thread_id,post_id,body\n1,x,Hi\n",
        "d/b.parquet": parquet.getvalue(),
        "d/users.csv": b"id,name\n1,ann\n",
    }
    result = read(path := save("dump", pack(members)))
    assert result("post_id", "source") == [("x", f"{path}/d/a.csv"), *((n, f"{path}/d/b.parquet") for n in "01")]
    assert [(reject["source"], reject["reason"]) for reject in result.rejects] == [
        (f"{path}/d/users.csv", "unrelated_file")
    ]


@pytest.mark.parametrize("pack", [tar, zipped])
def test_member_names_are_only_names(read, save, pack, tmp_path):
    path = save("in/dump", pack({"../out.jsonl": LINES}))
    assert len(read(path).posts) == len(ROWS)
    assert sorted(tmp_path.rglob("*")) == [path.parent, path]


def test_expansion_is_limited(read, save, monkeypatch):
    monkeypatch.setattr(containers, "FREE_BYTES", 1000)
    path = save("a.xz", lzma.compress(LINES[: LINES.index(b"\n") + 1] * 5000))
    with pytest.raises(DarError, match=r"a\.xz unpacks to more than 500 times.*read\.max_expansion"):
        read(path)
    assert len(read(path, max_expansion=10_000).posts) == 5000


def test_layers_are_limited(read, save):
    data = LINES
    for _ in range(containers.MAX_LAYERS + 1):
        data = gzip.compress(data)
    with pytest.raises(DarError, match="layers"):
        read(save("a.gz", data))
