import json
from datetime import UTC, datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from darlib import readers, schema
from darlib.config import ReadSettings
from darlib.errors import DarError
from darlib.readers import jsonfile

HEADER = "thread_id,post_id,body,author\n"
CSV = HEADER + '007,01,"He said ""no"";\nthen, left",ann\n007,02,Fine,[deleted]\n'
ROWS = [
    {"thread_id": "007", "post_id": "01", "body": 'He said "no";\nthen, left', "author": "ann"},
    {"thread_id": "007", "post_id": "02", "body": "Fine", "author": ""},
]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
NOON = datetime(2021, 4, 3, 12, tzinfo=UTC)


def row(number, **fields):
    return {"thread_id": "t", "post_id": number, "body": "Hi"} | fields


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        "\ufeff" + CSV.replace("ann\n", "ann\r\n").replace("author\n", "author\r\n"),
        CSV.replace(",", ";").replace("then;", "then,"),
        CSV.replace(",", "\t").replace("then\t", "then,"),
        "Export, of the forum\n\n" + CSV,
        "sep=,\n" + CSV.replace("ann\n", "ann\n\n,,,\n  \n").rstrip(),
        CSV.replace(HEADER, "Thread ID, PostId ,BODY,Author\n"),
        LINES,
        "\ufeff" + LINES.replace("}\n", "}\r\n\r\n"),
        LINES.replace("post_id", "postId"),
        json.dumps(ROWS),
        json.dumps(ROWS, indent=2),
        "\n".join(json.dumps(row, indent=2) for row in ROWS),
    ],
)
def test_files_as_people_save_them(read, save, text):
    result = read(save("posts", text))
    assert result("thread_id", "post_id", "body", "author", "markup") == [
        ("007", "01", 'He said "no";\nthen, left', "ann", "plain"),
        ("007", "02", "Fine", None, "plain"),
    ]
    assert not result.rejects


def test_views_may_have_their_thousands_parted(read, save):
    typed = ["1234", "1234.0", "1,234", "1.234", "1\u202f234", "1'234", "many"]
    rows = "".join(f"1;{number};Hi;{views}\n" for number, views in enumerate(typed))
    assert read(save("a.csv", f"thread_id;post_id;body;views\n{rows}"))("views") == [*[1234] * 6, None]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_another_encoding_needs_its_setting(read, save, encoding):
    path = save("a.csv", (HEADER + "1,1,Café,ann\n").encode(encoding))
    with pytest.raises(DarError, match=r"a\.csv.*read\.encoding"):
        read(path)
    assert read(path, encoding=encoding)("body") == ["Café"]


def test_mapped_columns_and_threads_by_parent(read, save):
    path = save("a.csv", "Id,ParentId,Text\n1,,Why\n2,1.0,Because\n")
    result = read(path, columns={"post_id": "Id", "body": "Text"}, markup="html")
    assert result("thread_id", "post_id", "parent_id", "markup") == [("1", "1", None, "html"), (None, "2", "1", "html")]
    with pytest.raises(DarError, match="no column 'Words'"):
        read(path, columns={"post_id": "Id", "body": "Words"})
    with pytest.raises(DarError, match="there is no column 'text'"):
        read(path, columns={"text": "Text"})


@pytest.mark.parametrize(
    "text",
    [
        "thread_id,post_id,words\n1,1,a\n",
        "thread_id,post_id,words,deleted\n1,1,a,false\n",
        '{"thread_id": 1, "post_id": 1, "words": "a"}',
        "thread_id,post_id,body,words\n",
        "thread_id,post_id,body,words\n1,,a,b\n",
    ],
)
def test_a_file_without_posts_shows_its_columns(read, save, text):
    with pytest.raises(DarError, match=r"posts.*Columns found: 'thread_id', 'post_id', .*'words'"):
        read(save("posts", text))


def test_an_empty_file_is_a_night_without_posts(read, save):
    assert read(save("a.jsonl", ""), save("b.json", "[]\n"))[:2] == ([], [])
    assert read(save("d/a.jsonl", "").parent).reasons == [("empty_file", True)]


def test_a_deletion_needs_only_its_id(read, save):
    assert read(save("a.csv", "post_id,deleted\n5,TRUE\n"))("post_id", "deleted") == [("5", True)]
    result = read(save("a.jsonl", [{"post_id": 5, "deleted": True}, row(6, thread_id="", parent_id=2)]))
    assert result("thread_id", "post_id", "deleted") == [(None, "5", True), (None, "6", None)]


def test_unusable_rows_are_set_aside_with_their_place(read, save):
    lines = [
        json.dumps(row(1, author=float("nan"), is_accepted=1)).encode(),
        b'{"thread_id": "t", "post',
        b"[1]",
        json.dumps(row(2, body="é"), ensure_ascii=False).encode("latin-1"),
        *(json.dumps(row(3, **{name: "odd"})).encode() for name in ("created_at", "deleted", "markup")),
        json.dumps(row(None)).encode(),
        json.dumps(row(4, thread_id=None)).encode(),
        json.dumps(row("x", is_accepted=False, body=None)).encode(),
    ]
    data = b"\n".join(lines)
    result = read(save("a.jsonl", data))
    assert result("post_id", "author", "is_accepted") == [("1", None, True), ("x", None, False)]
    reasons = "malformed malformed not_utf8 bad_created_at bad_deleted bad_markup missing_post_id missing_thread_id"
    places = [data.index(line + b"\n") for line in lines[1:-1]]
    assert [(reject["source_position"], reject["reason"]) for reject in result.rejects] == list(
        zip(places, reasons.split(), strict=True)
    )


def test_csv_positions_are_spreadsheet_rows(read, save):
    result = read(save("a.csv", "Title\n" + HEADER + '1,1,"a\nb",x\n\n1,2,too,many,cells\n1,3,c,y\n'))
    assert result("source_position") == [3, 6]
    assert [(reject["source_position"], reject["reason"]) for reject in result.rejects] == [(5, "wrong_field_count")]


def test_a_csv_of_many_blocks(read, save):
    lines = (f'1,{n},"{"word " * 40}\n",a' if n % 1000 else "ragged" for n in range(2, 20000))
    result = read(save("a.csv", HEADER + "\n".join(lines)), max_record_bytes=1 << 20)
    assert result("source_position") == [int(name) for name in result("post_id")]
    assert [reject["source_position"] for reject in result.rejects] == list(range(1000, 20000, 1000))
    assert len(result.posts) == 19998 - 19


def test_a_quote_left_open_fails(read, save):
    with pytest.raises(DarError, match=r"a\.csv ends inside a quoted field"):
        read(save("a.csv", 'thread_id,post_id,body\n1,1,fine\n1,2,"cut\n1,3,lost\n'))


def test_spaces_before_quotes_are_not_misread(read, save):
    with pytest.raises(DarError, match="spaces before quotes"):
        read(save("a.csv", 'thread_id, post_id, body\n1, 1, "Hi"\n'))


def test_a_long_csv_that_fails_early(read, save):
    with pytest.raises(DarError, match="not UTF-8"):
        read(save("a.csv", HEADER.encode() + b"1,1,\xff,a\n" * 900_000), max_record_bytes=1 << 20)


def test_acts(read, save):
    cells = ["a|b", '"a, b"', "\"['a', 'b']\"", "", "[]"]
    text = "thread_id,post_id,body,acts,position\n" + "".join(f"t,{n},x,{cell},{n}.0\n" for n, cell in enumerate(cells))
    assert read(save("a.csv", text))("acts", "rank") == [(["a", "b"], n) for n in range(3)] + [(None, 3), ([], 4)]
    rows = [row(1, acts=["ab", "c"]), row(2, acts="ab"), row(3)]
    assert read(save("a.jsonl", rows))("acts") == [["ab", "c"], ["ab"], None]


SPELLINGS = [
    *("2021-04-03T12:00:00Z", "2021-04-03 12:00:00", "2021-04-03T17:30:00+05:30", "2021-04-03T12:00:00.000000001Z"),
    *(1617451200, 1617451200000, "1617451200", 1617451200.0, 1617451200000000, "20210403120000"),
    *("Sat, 03 Apr 2021 07:00:00 EST", "April 3, 2021 12:00 PM", "2021/04/03 12:00", "03.04.2021 12:00"),
    *("Sat Apr 03 2021 13:00:00 GMT+0100 (British Summer Time)", "2021-04-03 12:00:00 UTC"),
]


@pytest.mark.parametrize("spellings", [SPELLINGS, *([spelling] for spelling in SPELLINGS)])
def test_times(read, save, spellings):
    rows = [row(number, created_at=spelling) for number, spelling in enumerate(spellings)]
    assert read(save("a.jsonl", rows))("created_at") == [NOON] * len(rows)


def test_a_spreadsheets_day_number(read, save):
    assert read(save("a.csv", "thread_id,post_id,body,created_at\n1,1,a,44289.5\n"))("created_at") == [NOON]


@pytest.mark.parametrize("split_bytes", [30, 1 << 20])
def test_day_and_month_are_decided_once_for_a_file(read, save, split_bytes):
    def first(*dates, **options):
        path = save("a.jsonl", [row(number, When=date) for number, date in enumerate(dates)])
        return read(path, split_bytes=split_bytes, columns={"created_at": "When"}, **options)("created_at")[0]

    assert first("03/04/2021 12:00", "25/04/2021") == first("04/03/2021 12:00", "04/25/2021") == NOON
    assert first("03/04/2021 12:00", "01/02/2021", date_order="dmy") == NOON
    for dates in (["03/04/2021", "01/01/2021"], ["03/04/2021", "25/04/2021", "04/25/2021"]):
        with pytest.raises(DarError, match=r"a\.jsonl: the column 'When' holds '03/04/2021'.*read\.date_order"):
            first(*dates)


FRAME = {
    "thread_id": [1, 1],
    "post_id": [2**53, 3],
    "parent_id": [None, 2**53],
    "body": ["Why", "So"],
    "author": ["ann", None],
    "title": [None, None],
    "created_at": [NOON.replace(tzinfo=None), None],
    "acts": [["junk"], None],
}


@pytest.mark.parametrize(
    "table",
    [
        pa.table(FRAME),
        pa.concat_tables([pa.table(FRAME)[:1], pa.table(FRAME)[1:]]),
        pa.Table.from_pandas(pd.DataFrame(FRAME).astype({"author": "category", "thread_id": "category"})),
        pl.DataFrame(FRAME).to_arrow(),
        pa.table(pl.DataFrame(FRAME).with_columns(pl.col("author").cast(pl.Categorical))),
    ],
    ids=["arrow", "chunked", "pandas", "polars", "polars with views"],
)
def test_tables_in_memory(table):
    posts, rejects, _ = readers.from_table(table, ReadSettings())
    assert posts.schema == schema.RAW
    assert not len(rejects)
    assert posts.select([*FRAME, "source_position"]).to_pydict() == FRAME | {
        "thread_id": ["1", "1"],
        "post_id": [str(2**53), "3"],
        "parent_id": [None, str(2**53)],
        "created_at": [NOON, None],
        "source_position": [0, 1],
    }


def test_a_table_without_rows():
    assert readers.from_table(pa.table(FRAME)[:0], ReadSettings()).posts == schema.RAW.empty_table()


def test_parquet(read, save, tmp_path):
    pq.write_table(pa.table(FRAME), path := tmp_path / "a.parquet")
    assert read(path).content == read(save("a.jsonl", pl.DataFrame(FRAME).write_ndjson())).content
    with pytest.raises(DarError, match=r"b\.parquet is cut short"):
        read(save("b.parquet", path.read_bytes()[:-20]))


@pytest.mark.parametrize("odd", [{}, {"post_id": "x"}, {"body": "\udc00"}, {"acts": "a|b"}, {"deleted": 0}])
def test_reading_by_column_equals_reading_by_record(read, save, monkeypatch, odd):
    rows = [row(number, created_at=1617451200, acts=["a"], is_accepted=True, other=[{}]) for number in range(3)]
    path = save("a.jsonl", [*rows, row(9) | odd])
    by_record = read(path).posts
    monkeypatch.setattr(jsonfile, "SHORTCUT_BYTES", 0)
    assert read(path).posts == by_record
    assert len(by_record) == 4


def test_a_key_that_first_comes_after_a_megabyte_is_read(read, save):
    rows = [row(number, body="x" * 500) for number in range(3000)]
    assert read(save("a.jsonl", [*rows, row(3000, title="Late")]))("title") == [None] * 3000 + ["Late"]


def test_parquet_partitioned_by_forum(read, tmp_path):
    table = pa.table({"forum": ["a/b c", "x"], "thread_id": [1, 1], "post_id": [1, 1], "body": ["Hi", "Yo"]})
    pq.write_to_dataset(table, tmp_path, partition_cols=["forum"])
    assert read(tmp_path)("forum", "body") == [("a/b c", "Hi"), ("x", "Yo")]
