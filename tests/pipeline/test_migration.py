"""An output that release 0.1.0 made, in format 1."""

import shutil
import tarfile
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import darlib
from darlib import schema
from darlib.errors import DarError
from darlib.output import layout
from darlib.output.catalog import read_catalog
from tests.pipeline.outputs import assert_same_rows, assert_same_tables, erase, holders, structure
from tests.pipeline.test_kill import kill_everywhere
from tests.released.dumps import CORRECTION, KILLED, MAILS, MASKED, NIGHT, OUTPUT, PARTS, ROWS, ZOE, mail
from tests.support import hour, post, posts_by_id, read, tag, write_jsonl

NEW = post("t9", "new", created_at=hour(9999))
STORED = len(ROWS) + len(MAILS) - 2


@pytest.fixture(autouse=True)
def released(out):
    with tarfile.open(OUTPUT) as packed:
        packed.extractall(out)


def mbox(out, *mails):
    Path(f"{out}.mbox").write_text("".join(mails))
    return [f"{out}.mbox"]


def test_it_can_be_queried_as_it_is(out):
    with darlib.open(out) as tables:
        assert tables.sql("SELECT count(*), count_if(is_bot OR is_staff) FROM posts").fetchall() == [(STORED, 0)]
        assert tables.sql("SELECT DISTINCT is_closed, views FROM threads").fetchall() == [(False, None)]
    assert read_catalog(out).format == 1


def test_any_run_gives_all_files_one_schema_and_keeps_the_rows(out):
    before = [row | {"is_bot": False, "is_staff": False} for row in read(out) if "@" not in row["post_id"]]
    tag([NEW], out, PARTS)
    catalog = read_catalog(out)
    assert (catalog.format, len(read(out))) == (schema.OUTPUT_FORMAT, STORED + 1)
    for table in layout.PART_TABLES:
        expected = getattr(schema, table)(catalog.acts)
        assert all(pq.read_schema(file).equals(expected) for file in Path(out, table).rglob("*.parquet"))
    assert [posts_by_id(out)[row["post_id"]] for row in before] == before
    assert holders(out, "eve@", "zebrafish", "Zebrafish") == []


def test_the_same_dumps_again_double_nothing_and_read_as_in_a_new_output(out):
    fresh = f"{out}-fresh"
    for output in (out, fresh):
        model = {"model": f"{out}/_state/model"} if output == fresh else {}
        tag(ROWS, output, PARTS, mode="full", **model)
        tag(mbox(out, *MAILS), output, PARTS, forum="list", mode="full")
    erase(fresh, ZOE)
    erase(fresh, "eve@ex@mp|e@org", forum="list")
    ours, theirs = ([row for row in structure(one) if not row[0].startswith("erased-")] for one in (out, fresh))
    assert (ours, len(read(out))) == (theirs, STORED)
    assert posts_by_id(out)["1.ann@example.org"]["text"] == "Why does my boiler not start?"
    assert posts_by_id(out)[CORRECTION[0]]["acts"] == CORRECTION[1]
    assert tag(mbox(out, *MAILS), out, PARTS, forum="list", mode="full")["posts_retagged"] == 0


def test_an_erased_author_stays_erased_though_the_id_is_now_read_otherwise(out):
    later = mail(9, MASKED, "Another zebrafish", subject="Zebrafish again")
    assert tag(mbox(out, *MAILS, later), out, forum="list")["left_out"] == {"erased": 2}
    assert tag([post("t7", "composed", "zebrafish", author="zoë"), NEW], out)["left_out"] == {"erased": 1}
    assert holders(out, "zebrafish", "Zebrafish", "Eve Example", "eve@") == []


def test_a_lost_list_of_erased_authors_is_noticed(out):
    Path(out, layout.ERASED).unlink()
    with pytest.raises(DarError, match="erased authors would come back"):
        tag(ROWS, out)


def test_its_model_gives_the_probabilities_that_it_gave(out):
    shutil.copytree(out, before := f"{out}-before")
    tag([], out, PARTS, rebuild=True)
    unchanged = {"thread_id", "post_id", "acts"} | {name for name in read(before)[0] if name.startswith("p_")}
    ours, theirs = (
        [{name: row[name] for name in unchanged} for row in read(one) if row["thread_id"] in ("t0", "t1")]
        for one in (out, before)
    )
    assert_same_rows(ours, theirs, "post_id")


def test_a_migration_killed_at_every_step(out, monkeypatch):
    inputs = [write_jsonl(f"{out}.jsonl", [NEW])]
    kill_everywhere(out, lambda: tag(inputs, out, PARTS), monkeypatch, moving={"5.ann@example.org"})


@pytest.mark.parametrize("moved", [0, 1, 5, -2, -1, None])
def test_a_run_that_the_release_was_publishing_when_it_was_killed_is_completed(out, moved):
    with tarfile.open(KILLED) as packed:
        packed.extractall(killed := f"{out}-killed")
    waves = (Path(killed, layout.STAGING, wave) for wave in ("interim", "final", "catalog", "run"))
    moves = [(file, file.relative_to(wave)) for wave in waves for file in sorted(wave.rglob("*.*"))]
    assert len(moves) > 8
    for file, path in moves[:moved]:
        file.replace(Path(killed, path))
    tag(NIGHT, out, PARTS)
    for output in (killed, out):
        tag([NEW], output, PARTS)
        assert tag([], output, PARTS, rebuild=True)["posts_retagged"] == STORED + 2
        assert tag([ROWS[-1], NEW], output, PARTS)["left_out"] == {"erased": 1}
    assert_same_tables(killed, out)
    assert len(read(killed, "runs")) == len(read(out, "runs"))
    assert posts_by_id(killed)[CORRECTION[0]]["acts"] == CORRECTION[1]
    assert holders(killed, "eve@", "zebrafish") == []
