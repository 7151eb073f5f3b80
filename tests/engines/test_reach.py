"""A cluster that cannot be used is told at once, with the cause."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from darlib import engines
from darlib.engines import loopback
from darlib.engines.ray import submit
from darlib.errors import DarError
from tests import support

JOBS = Path(__file__).parents[2] / "jobs"


def start(*pairs, phase=None):
    with engines.start(support.settings(*pairs, engine="cluster"), phase):
        pass


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        ("cluster.spark_master=spark://{0}", "cannot reach the Spark master at 127.0.0.1:.*refused"),
        ("cluster.spark_master=spark://{0},{0}", "cannot reach the Spark master"),
        ("cluster.spark_master=k8s://https://{0}", "cannot reach the Spark master"),
        ("cluster.ray_address={0}", "cannot reach the Ray head at 127.0.0.1:.*refused"),
        ("cluster.ray_address=http://{0}", "make submit-tag"),
        ("cluster.ray_address=127.0.0.1", "a host and a port"),
    ],
)
def test_a_bad_address_fails_before_any_work(closed, pair, message):
    with pytest.raises(DarError, match=message):
        start(pair.format(closed))


def test_a_phase_needs_only_its_own_cluster(closed):
    start(f"cluster.ray_address={closed}", phase="history")
    start(f"cluster.spark_master=spark://{closed}", phase="first_pass")
    with pytest.raises(DarError, match="Ray head"):
        start(f"cluster.ray_address={closed}", phase="second_pass")


def test_a_missing_bucket_is_named(bucket, tmp_path):
    with pytest.raises(DarError, match="NoSuchBucket"):
        support.tag([f"{bucket}-absent/dump.jsonl"], tmp_path / "out", engine="cluster")


def test_a_missing_java_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    with pytest.raises(DarError, match="make java"):
        start()


@pytest.mark.parametrize("pair", ["cluster.spark_master=spark://{}", "cluster.ray_address={}"])
def test_a_server_that_never_answers_is_given_up(silent, pair, tmp_path):
    dump = support.write_jsonl(tmp_path / "dump.jsonl", support.forum())
    options = ["--out", tmp_path / "out", "--set", pair.format(silent), "--set", "cluster.connect_seconds=2"]
    command = [sys.executable, JOBS / "tag.py", dump, *options]
    variables = os.environ | loopback.SPARK | loopback.ray_token()
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, env=variables)
    assert done.returncode == 1
    assert "did not accept the job in 2 s" in done.stderr


@pytest.mark.parametrize(
    ("address", "out", "message"),
    [
        ("http://{}", "s3://b/o", "cannot reach Ray"),
        ("", "s3://b/o", "set RAY_ADDRESS"),
        ("{}", "out", "must be on s3"),
    ],
)
def test_a_submission_that_cannot_work_is_refused(closed, address, out, message, monkeypatch, capsys):
    monkeypatch.setenv("RAY_ADDRESS", address.format(closed))
    assert submit.main([str(JOBS / "tag.py"), "s3://b/dump", "--out", out]) == 1
    assert message in capsys.readouterr().err


def test_a_job_is_given_absolute_paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("dump.jsonl", "docs"):
        (tmp_path / name).touch()
    given = ["dump.jsonl", "glove=./docs", "--forum", "docs", "s3://b/dump.jsonl"]
    assert list(map(submit._anchored, given)) == [f"{tmp_path}/dump.jsonl", f"glove={tmp_path}/docs", *given[2:]]
