"""The practice cluster, the jobs and the make targets, as a user runs them."""

import os
import shlex
import subprocess
from pathlib import Path

import psutil
import pytest

from darlib.engines import loopback
from darlib.storage import s3_client
from tests import support
from tests.engines.rows import assert_same_rows

ROOT = Path(__file__).parents[2]
pytestmark = [pytest.mark.s3, pytest.mark.skipif("DAR_TEST_S3" not in os.environ, reason="runs under .ci/seaweedfs")]


def run(*command, status=0, **variables):
    environment = os.environ | {"PATH": f"{ROOT}/.venv/bin:{os.environ['PATH']}"} | variables
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    done = subprocess.run(command, cwd=ROOT, env=environment, timeout=900, **streams)
    assert done.returncode == status, done.stdout
    return done.stdout


def make(*arguments, **options):
    return run("make", "--assume-old=.venv/cluster", "ARGS=", *arguments, **options)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, hosts):
    folder = tmp_path_factory.mktemp("cluster")
    make("cluster-up", f"CLUSTER={folder}")
    try:
        exports = [line for line in (folder / "env").read_text().splitlines() if line.startswith("export ")]
        with loopback.environment(dict(shlex.split(line)[1].split("=", 1) for line in exports)):
            s3_client.client.cache_clear()
            yield folder
    finally:
        s3_client.client.cache_clear()
        make("cluster-down", f"CLUSTER={folder}")
    assert hosts() == {"loopback"}
    assert not [
        p.info for p in psutil.process_iter(["cwd", "cmdline"]) if (p.info["cwd"] or "").startswith(str(folder))
    ]


def test_four_jobs_that_share_only_s3_give_the_local_rows(cluster, tmp_path):
    dump = support.write_jsonl("s3://darlib/it's a dump.jsonl", support.forum(threads=60))
    arguments = [dump, "--out", "s3://darlib/out", "--set", "part_bytes=30000"]
    spark, ray = ["spark-submit", "--total-executor-cores=1"], ["python", "jobs/submit.py"]
    arguments += ["--set", "workers=1"]
    assert "Next: first_pass" in run(*spark, "jobs/spark_ingest.py", *arguments)
    assert "Next: history" in run(*ray, "jobs/ray_first_pass.py", *arguments)
    assert "Next: second_pass" in run(*spark, "jobs/spark_history.py", *arguments)
    assert "Published to s3://darlib/out" in run(*ray, "jobs/ray_second_pass.py", *arguments)
    support.tag([dump], tmp_path / "local", "part_bytes=30000")
    assert_same_rows("s3://darlib/out", tmp_path / "local")


def test_make_streams_a_failed_job_and_fails(cluster, tmp_path):
    (config := tmp_path / "my config.yaml").write_text("colour: red")
    variables = [f"CLUSTER={cluster}", "DATA=s3://darlib/data", "OUT=s3://darlib/model", f"CONFIG={config}"]
    assert "unknown field `colour`" in make("submit-train", *variables, status=2, RAY_ADDRESS="")


def test_a_wrong_token_is_refused(cluster):
    output = make("submit-tag", "OUT=s3://darlib/refused", status=2, RAY_AUTH_TOKEN="0" * 64)
    assert "refused the job" in output and "token" in output and "Submitted" not in output


def test_a_second_cluster_does_not_start_over_the_first(cluster):
    assert "is running" in make("cluster-up", f"CLUSTER={cluster}", status=2)
