import json
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest

from darlib import schema, storage
from darlib.output import layout
from darlib.storage import tables
from tests.analytics.known import MORE, A
from tests.support import post

NOW = datetime.now(UTC)


def posts(count, newest_days=0.0, step_hours=1.0, name="p", **fields):
    times = (NOW - timedelta(newest_days, hours=step_hours * n) for n in range(count))
    return [post(f"{name}{n}", f"{name}{n}", created_at=at.isoformat(), **fields) for n, at in enumerate(times)]


@pytest.fixture
def problems(dar):
    def found(out, *options, status):
        printed = json.loads(dar("status", out, "--json", *options, status=status))
        assert printed["healthy"] == (status == 0)
        return "\n".join(printed["problems"])

    return found


def test_a_healthy_output_is_silent_for_cron(tagged, dar):
    out = tagged(posts(5))
    assert dar("status", out, "--quiet") == ""
    lines = dar("status", out).splitlines()
    assert lines[2].split()[2:8] == ["tag", "5", "0", "5", "0", "0"]
    assert lines[-2:] == ["", "Healthy."]
    storage.write(f"{out}/{layout.COMMIT}", b"[]")
    assert "under way, or was interrupted" in dar("status", out)


def test_a_dead_exporter_shows_behind_fresh_runs_a_live_forum_and_a_future_date(tagged, dar):
    dump = [*posts(5, newest_days=4), *posts(1, newest_days=-400, name="odd"), *posts(5, name="q", forum="live")]
    tagged(dump)
    out = tagged(dump)
    assert dar("status", out, "--quiet", status=3).startswith("warning: f: the newest post is 4 days old")
    assert dar("status", out, "--quiet", "--forum", "live") == ""
    assert dar("status", out, "--quiet", "--max-post-age", "5d") == ""


def test_a_quiet_forum_is_allowed_its_usual_silences(tagged, problems):
    out = tagged(posts(5, newest_days=9, step_hours=5 * 24))
    assert problems(out, status=0) == ""
    assert "9 days old" in problems(out, "--max-post-age", "1w", status=3)


def test_a_job_that_stopped_shows_even_where_posts_have_no_times(tagged, dar, problems):
    out = tagged([post("t", "p")])
    assert problems(out, status=0) == ""
    (file,) = storage.walk(f"{out}/runs")
    run = tables.read_parquet(file.uri).to_pylist()[0]
    storage.write(
        file.uri, tables.to_parquet(pa.Table.from_pylist([run | {"finished_at": NOW - timedelta(3)}], schema.RUNS))
    )
    tagged([], rebuild=True)
    found = problems(out, status=3)
    assert "finished 3 days ago" in found
    assert "newest post is 3 days old" in found


def test_a_shift_in_the_newest_posts_acts(tagged, problems):
    out = tagged([*posts(300, 4, 0.1, "a", acts=[A]), *posts(300, 4, 0.1, "b", acts=[MORE])])
    tagged([*posts(100, 1.5, 0.1, "c", acts=[A]), *posts(100, 1.5, 0.1, "d", acts=[MORE])])
    assert problems(out, status=0) == ""
    tagged(posts(200, 0, 0.01, "e", acts=["junk"]))
    assert "the newest posts: further_details from 50% to 0%, junk from 0% to 100%" in problems(out, status=3)


def test_a_dump_that_spoils_every_post(tagged, problems):
    out = tagged(posts(300, body="try the cable", acts=[A]))
    tagged(posts(300, body="try the qzx", acts=["junk"]), brake={"deletions": 1})
    found = problems(out, status=3)
    assert "the last run: junk from 0% to 100%" in found
    assert "unknown words went from 0.0% to 33.3%" in found


def test_a_few_odd_posts_are_no_shift(tagged, problems):
    out = tagged(posts(300, body="try the cable", acts=[A]))
    tagged(posts(3, name="odd", body="qzx", acts=["junk"]))
    assert problems(out, status=0) == ""
