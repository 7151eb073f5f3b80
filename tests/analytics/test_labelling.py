import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from darlib.acts import DEFINITIONS
from darlib.config import JobSettings
from darlib.models.settings import read_info
from darlib.output import layout
from darlib.storage import tables
from darlib.training import data
from tests import support
from tests.analytics.known import NO, YES, A, Q
from tests.support import forum, post, posts_by_id

ONE = ["--set", "workers=1"]
IDS = ["007", "7", "1e5", "3-4", "mar1", "123456789012345678", "=x", "'007", "p1"]


def read_csv(file):
    with open(file, encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def write_csv(file, rows):
    with open(file, "w", encoding="utf-8-sig", newline="") as stream:
        writer = csv.DictWriter(stream, rows[0], delimiter=";")
        writer.writeheader()
        writer.writerows(rows)
    return file


def test_sample_takes_each_acts_most_doubtful_post_with_its_surroundings(tagged, dar, tmp_path):
    given = forum(12, longest=40)
    out = tagged([row | {"acts": [A]} if row["post_id"].endswith("-1") else row for row in given])
    dar("sample", out, "--csv", file := tmp_path / "sample.csv", "--posts", 12)
    rows, posts = read_csv(file), posts_by_id(out)
    chosen = [row for row in rows if row["in_doubt"]]
    assert len(chosen) == 12
    unlabelled = [post for post in posts.values() if post["acts_source"] == "model"]
    nearest = {min(unlabelled, key=lambda post: abs(post[f"p_{act}"] - 0.5))["post_id"] for act in DEFINITIONS}
    assert nearest <= {row["post_id"] for row in chosen}
    expected = set()
    for row in chosen:
        ids, at = [one["post_id"] for one in given if one["thread_id"] == row["thread_id"]], int(row["position"]) - 1
        expected |= {ids[0], ids[-1], *ids[max(at - 3, 0) : at + 4]}
        assert (row["acts"], row["suggested"].split()) == ("", posts[row["post_id"]]["acts"])
    assert sorted(row["post_id"] for row in rows) == sorted(expected)
    assert {row["acts"] for row in rows if row["position"] == "2"} == {A}
    assert "exists" in dar("sample", out, "--csv", file, status=1)


def test_train_and_correct_both_take_a_filled_in_sample(tagged, dar, tmp_path):
    given = forum(40, labelled=True)
    out, truth = tagged([row | {"acts": None} for row in given]), {row["post_id"]: row["acts"] for row in given}
    dar("sample", out, "--csv", file := tmp_path / "sample.csv", "--posts", 80)
    rows = [row | {"acts": truth[row["post_id"]][0] if row["in_doubt"] else ""} for row in read_csv(file)]
    labels = {row["post_id"]: [row["acts"]] for row in rows if row["acts"]}
    write_csv(file, rows)

    threads, posts = data.load([str(file)], JobSettings()), posts_by_id(out)
    ids = threads.posts["post_id"].to_pylist()
    assert threads.known_acts.to_pylist() == [labels.get(post_id) for post_id in ids]
    assert threads.is_asker.tolist() == [posts[post_id]["is_asker"] for post_id in ids]
    assert len(labels) == 80 < len(ids)
    start = f"start={out}/{layout.MODEL}"
    dar("train", "--data", file, "--out", tmp_path / "own", start, "first_epochs=1", "epochs=0", "workers=1")
    assert Q in read_info(str(tmp_path / "own")).acts

    dar("correct", out, file, *ONE)
    assert {id_: row["acts"] for id_, row in posts_by_id(out).items() if row["acts_source"] != "model"} == labels
    assert "Nothing to change" in dar("correct", out, file, *ONE)


def test_sample_survives_a_spreadsheet(tagged, dar, tmp_path):
    bodies = ["=1+1", "x " * 30_000, *["- a list"] * (len(IDS) - 2)]
    given = [post("01", id_, body, forum="-f", author="@a", title="+1") for id_, body in zip(IDS, bodies, strict=True)]
    dar("sample", out := tagged(given), "--csv", file := tmp_path / "sample.csv")
    rows = read_csv(file)
    assert [row["post_id"] for row in rows] == [id_ if id_ in ("7", "p1") else f"'{id_}" for id_ in IDS]
    assert not any(cell.startswith(tuple("=+-@")) or len(cell) > 32_767 for row in rows for cell in row.values())
    read_back = data.load([str(file)], JobSettings()).model_text.to_pylist()
    assert (read_back[0], read_back[-1]) == ("+1\n=1+1", "\n- a list")
    acts = list(DEFINITIONS)[: len(IDS)]
    dar("correct", out, write_csv(file, [row | {"acts": act} for row, act in zip(rows, acts, strict=True)]), *ONE)
    assert [posts_by_id(out)[id_]["acts"] for id_ in IDS] == [[act] for act in acts]


def test_corrections_set_the_status_survive_feed_history_and_can_be_withdrawn(tagged, dar, tmp_path):
    dump = [post("t", n, author=author) for n, author in enumerate(["ann", "bob", "ann"])]
    before = posts_by_id(out := tagged(dump))
    (file := tmp_path / "labels.csv").write_text(f'Id,Label\n0,{Q}\n1,Potential_Answer\n2,"junk, {NO}"\n')
    options = ["--column", "post_id=Id", "--column", "acts=Label", *ONE]
    assert "3 posts would change" in dar("correct", out, file, "--dry-run", *options)
    assert posts_by_id(out) == before
    dar("correct", out, file, *options)
    assert support.read(out, "threads")[0]["status"] == "answer_rejected"

    tagged([*dump, post("t", 3, author="ann", acts=[YES])], rebuild=True)
    after = posts_by_id(out)
    assert [(after[id_]["acts"], after[id_]["acts_source"]) for id_ in "12"] == [
        ([A], "correction"),
        ([NO, "junk"], "correction"),
    ]
    store = tables.read_arrow(f"{out}/{layout.bucket_file('history', 0)}").to_pylist()
    bits = {row["post_id"]: int.from_bytes(row["acts"], "little") for row in store}
    assert bits["1"] == 1 << list(DEFINITIONS).index(A)

    tagged([post("t", 3, deleted=True)])
    assert "Withdrew the corrections of 3 posts" in dar("correct", out, file, "--withdraw", *options)
    assert [(row["acts"], row["acts_source"]) for row in posts_by_id(out).values()] == [
        (row["acts"], "model") for row in before.values()
    ]


@pytest.mark.parametrize("kind", ["jsonl", "json", "parquet"])
def test_corrections_in_other_formats(tagged, dar, tmp_path, kind):
    out, file = tagged([post("t", 1), post("t", 2), post("t", 3)]), tmp_path / f"labels.{kind}"
    rows = [{"post_id": 1, "acts": [Q]}, {"post_id": 2, "acts": []}, {"post_id": 3, "acts": None}]
    if kind == "parquet":
        pq.write_table(pa.Table.from_pylist(rows), file)
    else:
        file.write_text(json.dumps(rows) if kind == "json" else "\n".join(map(json.dumps, rows)))
    dar("correct", out, file, *ONE)
    assert {id_: row["acts"] for id_, row in posts_by_id(out).items() if row["acts_source"] != "model"} == {
        "1": [Q],
        "2": [],
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("forum,post_id,acts\nhelp,news-1,junk\nhelp,news-2,junk", "position 3: the forum 'help' has no post 'news-2'"),
        ("forum,post_id,acts\nhelp,news-1,spam", "position 2: 'spam' is not an act. The acts are original_question"),
        ("forum,post_id,acts\nhelp,news-1,junk\nhelp,news-1,other", "other acts"),
        ("forum,post_id,acts\nhlep,news-1,junk", "'hlep' is not among"),
        ("forum,post_id,acts\nhelp,news-1,junk,other", "wrong_field_count"),
        ("forum,post_id,acts\nhelp,,junk", "missing_post_id"),
        ("forum,post_id,acts\nhelp,news-1,", "labels no post"),
        ("post_id,acts\nnews-1,junk", "--forum"),
        ("post_id,label\nnews-1,junk", "--column acts=NAME"),
        ("id,acts\nnews-1,junk", "--column post_id=NAME"),
    ],
)
def test_a_bad_file_changes_nothing(known, dar, tmp_path, content, message):
    (file := tmp_path / "labels.csv").write_text(content)
    assert message in dar("correct", known, file, *ONE, status=1)
    assert len(support.read(known, "runs")) == 1
