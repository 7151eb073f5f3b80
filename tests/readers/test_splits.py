import gzip
import json
import shutil
import subprocess
import sys
from xml.sax.saxutils import quoteattr

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from darlib import readers, storage
from darlib.config import ReadSettings
from darlib.errors import DarError

ROW = {"thread_id": "t", "post_id": "1", "body": "Hi"}
BODIES = st.lists(st.lists(st.sampled_from([*'a\n"é, ', "<row ", "From ", "word " * 9])).map("".join), min_size=1)


def write_every_format(folder, bodies):
    rows = [ROW | {"post_id": str(n) if n % 5 != 4 else None, "body": body} for n, body in enumerate(bodies)]
    (folder / "a.jsonl").write_text("\ufeff" + "".join(json.dumps(row) + "\n" for row in rows) + "{\n", "utf-8")
    pq.write_table(pa.Table.from_pylist(rows), folder / "b.parquet", row_group_size=2)
    xml = (f'<row Id="{n}" PostTypeId="{n % 3 + 1}" Body={quoteattr(body)}/>' for n, body in enumerate(bodies))
    (folder / "c.xml").write_text(f"\ufeff<posts>{''.join(xml)}</posts>", "utf-8")
    mails = (f"From a Mon Jan 6 10:00:00 2020\nMessage-ID: <{n}>\n\n{body}\n" for n, body in enumerate(bodies))
    (folder / "d.mbox").write_text("".join(mails), "utf-8")


@settings(derandomize=True, max_examples=20, deadline=None)
@given(BODIES, st.integers(40, 900))
def test_the_result_does_not_depend_on_split_bytes(read, tmp_path_factory, bodies, split_bytes):
    write_every_format(folder := tmp_path_factory.mktemp("dump"), bodies)
    whole, divided = read(folder), read(folder, split_bytes=split_bytes)
    assert divided.splits > whole.splits
    assert (divided.posts, divided.rejects) == (whole.posts, whole.rejects)
    assert len(whole.posts) + len(whole.rejects) == 4 * len(bodies) + 1


def test_disk_and_s3_give_the_same_rows(read, tmp_path, place):
    (folder := tmp_path / "dump").mkdir()
    write_every_format(folder, ["word " * 30] * 6)
    shutil.move(shutil.make_archive(tmp_path / "e", "zip", folder), folder)
    for file in folder.iterdir():
        storage.write(f"{place}/{file.name}", file.read_bytes())
    assert read(place, split_bytes=700).content == read(folder).content != []


@pytest.mark.parametrize("name", ["a.jsonl", "c.xml", "d.mbox"])
@pytest.mark.parametrize("split_bytes", [50_000, 1_200_000])
def test_a_compressed_file_in_pieces_gives_the_rows_and_positions_of_the_plain_one(read, tmp_path, name, split_bytes):
    write_every_format(tmp_path, [f"<row é\nFrom {'word ' * (n % 90)}" for n in range(9000)])
    plain, packed = read(tmp_path / name), tmp_path / f"{name}.gz"
    packed.write_bytes(gzip.compress((tmp_path / name).read_bytes(), 1))
    limits = ReadSettings(split_bytes=split_bytes)
    pieces = readers.read_or_unpack(readers.plan([str(packed)], limits)[0], limits)
    assert any(isinstance(piece, readers.Unpacked) for piece in pieces)
    packed.replace(tmp_path / name)
    found = read(tmp_path / name, split_bytes=split_bytes)
    assert (found.posts, found.rejects) == (plain.posts, plain.rejects)


def test_a_range_may_start_at_any_byte(read, save):
    path = save("a.jsonl", [ROW] * 3)
    assert read(path, split_bytes=1).posts == read(path).posts


def test_one_stream_gives_pieces_of_about_split_bytes(read, save):
    text = "thread_id,post_id,body\n" + "".join(f"t,{n},{'x' * 500}\n" for n in range(200))
    sizes = [500 * len(parsed.posts) for parsed in read(save("a.csv", text), split_bytes=10_000).pieces]
    assert sum(sizes) == 100_000
    assert 2000 < min(sizes) <= max(sizes) <= 12_500


def test_planning_opens_few_of_many_files(save, monkeypatch):
    for number in range(400):
        folder = save(f"d/{number}.json", ROW).parent
    opened, read_file = [], storage.read
    monkeypatch.setattr(storage, "read", lambda uri: opened.append(uri) or read_file(uri))
    splits = readers.plan([str(folder)], ReadSettings(split_bytes=5000))
    assert (len(splits), sum(len(split.files) for split in splits)) == (4, 400)
    assert 0 < len(opened) <= 16


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("b.csv", "id,text\n1,Hi\n", "Columns found: 'id', 'text'"),
        ("b.csv", "thread_id,post_id,words\n1,1,Hi\n", "no column 'body'"),
        ("b.json", {"posts": [ROW, ROW]}, "one object a line"),
        ("b.jsonl", (json.dumps(ROW) + "\n").encode("utf-16-le"), "read.encoding"),
        ("Posts.xml", "", "it is empty"),
    ],
)
def test_a_file_that_should_hold_posts_is_never_skipped(read, save, name, content, message):
    save("d/a.jsonl", [ROW])
    with pytest.raises(DarError, match=f"{name}.*{message}"):
        read(save(f"d/{name}", content).parent)


def test_inputs_without_a_dump(read, save, tmp_path):
    with pytest.raises(DarError, match="absent: no such file"):
        read(tmp_path / "absent")
    with pytest.raises(DarError, match=r"no post could be read.*Columns found: 'id', 'name'"):
        read(save("d/users.csv", "id,name\n1,ann\n").parent)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ([ROW, ROW | {"other": "x" * 500}], {"max_record_bytes": 400}, "record at 49 is longer than 400"),
        ([ROW, ROW | {"body": "x" * 9_000_000}], {"max_record_bytes": 400}, "longer than 400"),
        (json.dumps([ROW] * 9), {"max_document_bytes": 400}, "read.max_document_bytes"),
        (json.dumps(ROW) + '\n{"a": ' + "[" * 200_000 + "\n", {}, "nested"),
    ],
    ids=["record", "endless record", "document", "nesting"],
)
def test_limits(read, save, content, options, message):
    with pytest.raises(DarError, match=f"big.*{message}"):
        read(save("big", content), **options)


def test_importing_loads_no_format_library():
    libraries = "{'py7zr', 'pyarrow.parquet', 'pyarrow.csv', 'fast_mail_parser', 'isal', 'dateutil', 'pandas', 'boto3'}"
    code = f"import sys, darlib.readers; print({libraries} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
