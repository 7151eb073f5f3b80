import csv
import io
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import darlib
from darlib import storage
from darlib.analytics import remote, terminal
from tests.analytics.known import ESCAPES, ODD, ROWS
from tests.support import forum, post


@pytest.fixture
def on_terminal(monkeypatch, capsys):
    monkeypatch.setattr(type(sys.stdout), "isatty", lambda _: True)
    monkeypatch.setenv("COLUMNS", "60")


def test_every_command_works_on_disk_and_on_s3(place, tagged, dar, rows):
    out = tagged(ROWS, f"{place}/forum=x [1] it's")
    assert rows(out, "SELECT forum, count(*) AS n FROM posts GROUP BY ALL ORDER BY ALL") == [
        {"forum": "help", "n": 29},
        {"forum": ODD, "n": 4},
    ]
    assert rows(out, "--named", "helpers", "--forum", ODD)[0]["author"] == "@bob"
    assert "why" not in (shown := dar("show", out, "fixed", "--why"))
    assert "as potential_answer · cy" in shown
    assert "newest post" in dar("status", out, status=3)
    assert "MSCK REPAIR TABLE darlib.posts;" in dar("ddl", out)
    dar("report", out, "--html", f"{place}/report.html")
    assert b"About shared" in storage.read(f"{place}/report.html")

    notebook = darlib.open(out)
    counts = "SELECT (SELECT count(*) FROM threads), (SELECT count(*) FROM runs), (SELECT count(*) FROM set_aside)"
    assert notebook.sql(counts).fetchall() == [(13, 1, 0)]
    tagged([post("new", "new-1", forum="help")], out)
    assert notebook.sql(counts).fetchall() == [(14, 2, 0)]
    assert not notebook.sql("FROM duckdb_extensions() WHERE loaded AND install_mode <> 'STATICALLY_LINKED'").fetchall()

    dar("sample", out, "--csv", f"{place}/sample.csv")
    storage.write(f"{place}/labels.csv", storage.read(f"{place}/sample.csv").rstrip() + b"junk\n")
    assert "Corrected 1 posts" in dar("correct", out, f"{place}/labels.csv", "--set", "workers=1")
    dar("query", out, "SELECT acts FROM posts WHERE post_id = 'new-1'", "--output", f"{place}/result.parquet")
    assert pq.read_table(pa.py_buffer(storage.read(f"{place}/result.parquet"))).to_pylist() == [{"acts": ["junk"]}]


def test_a_forum_name_stays_text(tagged, rows):
    names = ["007", "2020-01-01", "NULL", "a+b %41 é*"]
    out = tagged([post("t", "p", f"Hello from {name}", forum=name) for name in names])
    assert [row["forum"] for row in rows(out, "SELECT forum FROM threads ORDER BY ALL")] == names
    assert rows(out, "SELECT forum FROM posts", "--forum", names[-1]) == [{"forum": names[-1]}]


def test_querying_does_not_import_torch(known):
    script = """
import sys, darlib
from darlib.cli.main import main
out = sys.argv[1]
darlib.open(out).sql("FROM posts").fetchall()
assert not any(map(main, (["query", out, "--named", "helpers"], ["show", out, "news"], ["ddl", out])))
assert not {"torch", "numba"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script, known], check=True, stdout=subprocess.DEVNULL)


def test_ctrl_c_stops_an_endless_query(known):
    script = """
import signal, sys, darlib.analytics.results
from darlib.cli.main import main
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.alarm(2)
sys.exit(main(["query", sys.argv[1], "SELECT sum(hash(range)) FROM range(1e15::BIGINT)"]))
"""
    assert subprocess.run([sys.executable, "-c", script, known], timeout=30).returncode == 130


def test_csv_holds_no_formula(known, dar):
    cells = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t1", " =1", "\r=1"]
    harmless = ["-1", "a=b", 'say "x",\nthen']
    listed = ", ".join(f"'{cell}'" for cell in cells + harmless)
    printed = dar("query", known, f'SELECT unnest([{listed}]) AS "=x", -1.5 AS n;', "--format", "csv")
    expected = [["'=x", "n"], *([f"'{cell}", "-1.5"] for cell in cells), *([cell, "-1.5"] for cell in harmless)]
    assert list(csv.reader(io.StringIO(printed, newline=""))) == expected


def test_json_keeps_text_exactly(known, rows):
    assert rows(known, "SELECT title FROM threads WHERE asker = '=cmd'") == [{"title": ESCAPES}]


@pytest.mark.parametrize("kind", ["table", "csv", "json"])
def test_no_format_sends_escapes_to_a_terminal(known, dar, on_terminal, kind):
    printed = dar("query", known, "SELECT title FROM threads WHERE asker = '=cmd'", "--format", kind)
    assert "red" in printed
    assert not set(printed) & set("\x1b\x07\x9b\u202e\r")


def test_a_table_fits_a_terminal_and_says_when_rows_are_left_out(known, dar, on_terminal):
    sql = "SELECT range AS n, repeat('word ', 40) AS text, 0.25::FLOAT AS p FROM range(100)"
    *lines, note = dar("query", known, sql).splitlines()
    assert (len(lines), max(map(len, lines))) == (42, 60)
    assert lines[2].endswith("…  0.25")
    assert "first 40 rows" in note
    assert len(dar("query", known, sql, "--limit", 70).splitlines()) == 72
    assert "--output" in dar("query", known, sql, "--format", "parquet", status=1)


def test_a_piped_table_is_whole(known, dar):
    assert dar("query", known, "SELECT repeat('x', 500) FROM range(100)").count("x" * 500) == 100


def test_wide_characters_keep_columns_aligned():
    lines = terminal.table(["a", "n"], [["日本", "1"], ["x\ny", "22"]], right=[1])
    assert list(lines) == ["a      n", "----  --", "日本   1", "x y   22"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["SELECT titel FROM threads"], "title"),
        (["SELECT title::INTEGER FROM threads WHERE asker = '=cmd'"], r"red \x1b[31m"),
        ([], "--named"),
        (["--named", "helper"], "helpers"),
        (["--named", "helpers", "--forum", "x' OR '1'='1"], "It has: 'help'"),
        (["--named", "helpers", "--since", "03/04/2021"], "2024-06-01"),
        (["FROM posts", "--since", "1d"], "recent(created_at)"),
        (["FROM posts", "--output", "posts.xlsx"], "--format"),
    ],
)
def test_mistakes_get_a_remedy(known, dar, arguments, message):
    assert message in dar("query", known, *arguments, status=1)


def test_a_failed_query_keeps_the_earlier_file(known, dar, tmp_path):
    (file := tmp_path / "result.csv").write_text("earlier")
    dar("query", known, "SELECT text::INTEGER FROM posts", "--output", file, status=1)
    assert file.read_text() == "earlier"


def test_a_result_is_not_written_among_the_tables(known, dar):
    assert "elsewhere" in dar("query", known, "FROM posts", "--output", f"{known}/posts/all.parquet", status=1)


def test_what_is_no_output_is_refused(tmp_path, dar):
    assert "not an output" in dar("query", tmp_path, "FROM posts", status=1)


def test_posts_without_times(tagged, dar, rows, tmp_path):
    out = tagged([row | {"created_at": None} for row in forum(labelled=True)])
    assert "no times" in dar("query", out, "--named", "helpers", "--since", "1d", status=1)
    assert rows(out, "--named", "helpers")
    assert rows(out, "--named", "time_to_answer") == []
    dar("report", out, "--html", tmp_path / "report.html")


@pytest.mark.s3
def test_threads_that_share_a_file_on_s3_each_read_their_own_bytes(bucket):
    storage.write(f"{bucket}/runs/a.parquet", content := bytes(range(251)) * 5000)
    files = remote.Remote(bucket)
    file, both_have_sought = files.open(*files.glob(f"{remote.ROOT}/runs/*.parquet")), threading.Barrier(2)

    def read(position):
        file.seek(position)
        both_have_sought.wait()
        return file.read(10)

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(read, [5, 1_200_000])) == [content[5:15], content[1_200_000:1_200_010]]
