import gzip
import json
import shutil
from pathlib import Path

import pytest

from darlib import storage
from darlib.cli.main import main
from darlib.output import layout
from tests.pipeline.outputs import versions
from tests.support import forum, post, read, write_jsonl

ROWS = forum(4)
LINES = "".join(json.dumps(row) + "\n" for row in ROWS).encode()
BAD = {
    "a cut file": (gzip.compress(LINES)[:-40], [], "dump"),
    "other columns": (b"Id,Text\n1,Hello\n", [], "Columns found: 'Id', 'Text'"),
    "no dump": (bytes(range(256)) * 4, [], "dump"),
    "no forum": (b"thread_id,post_id,body\n1,1,Hi\n", [], "--forum"),
    "several forums": (LINES + json.dumps(post(1, 1, forum="g")).encode(), ["--forum", "x"], "would merge"),
    "a blank forum": (LINES, ["--forum", " "], "blank or too long"),
    "unreadable rows": (LINES + b"{broken\n" * 5, [], "the brake"),
    "an unknown act": (json.dumps(post(1, 1, acts=["shrug"])).encode(), [], "'shrug'"),
    "an unknown act in a dry run": (json.dumps(post(1, 1, acts=["shrug"])).encode(), ["--dry-run"], "'shrug'"),
    "an unknown setting": (LINES, ["--set", "brakes=1"], "brakes"),
    "no model": (LINES, ["--model", "nowhere"], "not a model"),
    "no file": (None, [], "no such file"),
}


@pytest.fixture
def dar(capsys):
    def run(*arguments):
        status = main([*map(str, arguments), "--set", "workers=1"])
        return status, *capsys.readouterr()

    return run


def assert_refused(result, message):
    status, printed, error = result
    assert (status, printed, error.count("dar: "), error[:5]) == (1, "", 1, "dar: ")
    assert message in error


@pytest.mark.parametrize("case", BAD)
def test_bad_input_gives_one_message_and_does_no_damage(dar, out, tmp_path, case):
    content, options, message = BAD[case]
    if content:
        (tmp_path / "dump").write_bytes(content)
    command = ["tag", tmp_path / "dump", "--out", out, *options]
    assert_refused(dar(*command), message)
    assert not Path(out).exists()
    assert dar("tag", write_jsonl(f"{out}.jsonl", ROWS), "--out", out)[0] == 0
    before = versions(out)
    assert_refused(dar(*command), message)
    assert versions(out) == before


def test_the_summaries(dar, out):
    dump = write_jsonl(f"{out}.jsonl", [*ROWS, ROWS[0]])
    balance = f"rows: {len(ROWS) + 1} in = {len(ROWS)} tagged + 1 left out + 0 set aside\n    left out: 1 duplicate\n"
    assert f"Dry run: {out} is unchanged.\n  {balance}" in dar("tag", dump, "--out", out, "--dry-run")[1]
    assert f"Published to {out}\n  {balance}" in dar("tag", dump, "--out", out)[1]
    theirs, erase = sum(row["author"] == "user3" for row in ROWS), ["erase", out, "--forum", "f", "--author", "user3"]
    assert f"would remove {theirs} posts" in dar(*erase, "--dry-run")[1]
    status, printed, _ = dar(*erase)
    assert (status, len(read(out))) == (0, len(ROWS) - theirs)
    assert all(words in printed for words in (f"Erased {theirs} posts", "quotations", "raw dumps", "object versions"))
    assert "No stored post has this author" in (printed := dar(*erase)[1])
    assert "will not bring the author back" not in printed


def test_a_run_in_phases(dar, out):
    command = ["tag", write_jsonl(f"{out}.jsonl", ROWS), "--out", out, "--phase"]
    assert_refused(dar(*command, "history"), "ingest phase has not run")
    for phase in ("ingest", "ingest", "first_pass", "history"):
        assert f"Phase {phase} is done" in dar(*command, phase)[1]
        assert read(out) == []
    assert "Published" in dar(*command, "second_pass")[1]


def test_places_that_are_no_output(dar, out, tmp_path):
    dump = write_jsonl(f"{out}.jsonl", ROWS)
    assert_refused(dar("tag", "--out", out), "give an input")
    assert_refused(dar("tag", "--out", out, "--rebuild"), "not an output")
    assert_refused(dar("erase", out, "--forum", "f", "--author", "a"), "not an output")
    assert_refused(dar("tag", tmp_path, "--out", out), "lies inside the input")
    assert_refused(dar("tag", dump, "--out", dump), "is a file")
    assert [path.name for path in tmp_path.iterdir()] == ["out.jsonl"]
    storage.write(f"{out}/posts/mine.parquet", b"")
    assert_refused(dar("tag", dump, "--out", out), "holds posts but no")


def test_unknown_format_versions_are_refused(dar, out, tiny_model):
    def bump(path):
        Path(path).write_text(json.dumps(json.loads(Path(path).read_text()) | {"format": 99}))

    dump = write_jsonl(f"{out}.jsonl", ROWS)
    bump(f"{shutil.copytree(tiny_model, f'{out}-model')}/model.json")
    assert_refused(dar("tag", dump, "--out", out, "--model", f"{out}-model"), "model format 99")
    dar("tag", dump, "--out", out)
    bump(f"{out}/{layout.CATALOG}")
    storage.write(f"{out}/{layout.COMMIT}", b"a newer darlib's")
    before = versions(out)
    for command in (["tag", dump, "--out", out], ["erase", out, "--forum", "f", "--author", "user1"]):
        assert_refused(dar(*command), "output format 99")
    assert versions(out) == before


@pytest.mark.parametrize("lost", [layout.bucket_file("post_index", 0), layout.input_file("f", 0), layout.CATALOG])
def test_damaged_state_is_named(dar, out, lost):
    dar("tag", write_jsonl(f"{out}.jsonl", ROWS), "--out", out)
    storage.write(f"{out}/{lost}", b"torn")
    assert_refused(dar("tag", write_jsonl(f"{out}.jsonl", [post("t0", "new")]), "--out", out), f"{lost} is ")
