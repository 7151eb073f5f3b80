import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from darlib import DarError, Tagger
from tests import tiny
from tests.support import forum, hour, post, posts_by_id, tag


@pytest.fixture(scope="module")
def tagger():
    return Tagger.load()


def rows_of(tagger, rows, **options):
    return tagger.tag(pa.Table.from_struct_array(pa.array(rows)), **options).to_pylist()


def next_probabilities(row):
    return [value for name, value in row.items() if name.startswith("p_next_")]


def test_it_gives_the_rows_of_dar_tag_in_the_inputs_order(tagger, tmp_path):
    rows = forum(40)[::-1]
    tag(rows, tmp_path / "out", "part_bytes=4000", "bucket_posts=40")
    published, tagged = posts_by_id(tmp_path / "out"), rows_of(tagger, rows)
    assert [row["post_id"] for row in tagged] == [row["post_id"] for row in rows]
    assert any(row["history_posts"] for row in tagged)
    for row in tagged:
        for name, value in published[row["post_id"]].items():
            if name != "run_id":
                assert row[name] == (pytest.approx(value, abs=1e-3) if isinstance(value, float) else value), name


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, lambda rows: pd.DataFrame(rows).set_index("author")])
def test_it_takes_data_frames(tagger, frame):
    rows = forum(3)
    assert tagger.tag(frame(rows)).to_pylist() == rows_of(tagger, rows)


@pytest.mark.parametrize("cut", [1, 2, 9, 30, 31, 33, 34, 56, 57, 70])
def test_cutting_a_thread_leaves_earlier_next_acts_unchanged(cut):
    tagger, others = Tagger(tiny.model()), forum(10, seed=1)
    thread = [
        row | {"thread_id": "long", "post_id": f"l{i}", "parent_id": f"l{i // 2}", "created_at": hour(i)}
        for i, row in enumerate(forum(40)[:80])
    ]
    whole, shortened = (rows_of(tagger, posts + others)[:cut] for posts in (thread, thread[:cut]))
    np.testing.assert_allclose(*([next_probabilities(row) for row in rows] for rows in (whole, shortened)), atol=1e-5)


def test_a_thread_is_never_its_own_history(tagger):
    alone = [row | {"thread_id": "only"} for row in forum(30, labelled=True)]
    assert rows_of(tagger, alone) == rows_of(tagger, alone, history=False)
    assert all(row["acts"] and not row["history_posts"] for row in rows_of(tagger, alone))


def test_history_needs_the_same_author_in_the_same_forum(tagger):
    def used(first, second):
        return [row["history_posts"] for row in rows_of(tagger, [post(1, 1, **first), post(2, 2, **second)])]

    ann = {"author": "ann", "acts": ["other"]}
    assert used(ann, ann) == [1, 1]
    assert used(ann, ann | {"forum": "g"}) == used(ann | {"author": None}, ann | {"author": None}) == [0, 0]


def test_known_labels_are_kept_and_a_post_without_a_body_has_no_acts(tagger):
    rows = rows_of(tagger, [post(1, 1, acts=["junk"]), post(1, 2, "[removed]"), post(1, 3, None)])
    assert [(row["acts"], row["acts_source"]) for row in rows] == [(["junk"], "input"), ([], "model"), ([], "model")]


def test_no_posts_give_an_empty_table_of_the_same_columns(tagger):
    posts = pa.Table.from_pylist(forum(1))
    assert tagger.tag(posts[:0]).equals(tagger.tag(posts)[:0])


@pytest.mark.parametrize(
    ("rows", "message"),
    [([{"id": "1", "text": "Hello"}], "text"), ([post(1, 1, acts=["nonsense"])], "nonsense")],
)
def test_bad_input_names_its_cause(tagger, rows, message):
    with pytest.raises(DarError, match=message):
        rows_of(tagger, rows)


def test_what_is_no_table_is_refused(tagger):
    with pytest.raises(DarError, match="DataFrame"):
        tagger.tag("How do I start?")
