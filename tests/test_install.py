"""The package where little can be written, on one core, and the set-up on a machine without the pinned Python."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import py7zr
import pytest
from py7zr.properties import FILTER_DEFLATE64

ROOT = Path(__file__).parents[1]
SAMPLE = ROOT / "examples/sample.jsonl"


def python(script, *arguments, folder=None, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.endswith(("_THREADS", "CACHE_DIR"))}
    command = [sys.executable, "-c", script, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, env=environment | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1]


@pytest.mark.parametrize("is_open_to_others", [False, True])
def test_compiled_code_runs_where_neither_the_install_nor_the_home_takes_a_cache(tmp_path, is_open_to_others):
    # A file in each folder's place stops root too, which permissions would not.
    shutil.copytree(ROOT / "darlib", tmp_path / "darlib", ignore=shutil.ignore_patterns("__pycache__", "default_model"))
    for blocked in ("darlib/__pycache__", "home"):
        (tmp_path / blocked).touch()
    cache = tmp_path / f"darlib-numba-{os.getuid()}"
    if is_open_to_others:
        cache.mkdir()
        cache.chmod(0o777)
    script = "import pyarrow as pa; from darlib import hashing; print(len(set(hashing.key(pa.array(list('aba'))))))"
    home = str(tmp_path / "home")
    assert python(script, folder=tmp_path, HOME=home, XDG_CACHE_HOME=home, TMPDIR=str(tmp_path)) == "2"
    assert any(cache.rglob("*.nbi")) != is_open_to_others


def test_one_worker_uses_one_thread_of_each_library(tmp_path):
    script = """
import sys
from darlib.cli.main import main
assert main(["tag", sys.argv[1], "--out", sys.argv[2], "--set", "workers=1"]) == 0
import pyarrow, threadpoolctl, torch
pools = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
print({torch.get_num_threads(), pyarrow.cpu_count(), *pools})
"""
    assert python(script, SAMPLE, tmp_path / "out") == "{1}"


@pytest.mark.parametrize(
    ("codec", "expected"), [(py7zr.FILTER_BZIP2, "175"), (FILTER_DEFLATE64, "pip install pybcj inflate64")]
)
def test_7z_is_read_without_the_codecs_that_would_have_to_be_compiled(tmp_path, codec, expected):
    with py7zr.SevenZipFile(tmp_path / "a.7z", "w", filters=[{"id": codec}]) as archive:
        archive.write(SAMPLE, "posts.jsonl")
    script = """
import sys
from importlib.machinery import PathFinder

class WithoutCodecs(PathFinder):
    @classmethod
    def find_spec(cls, name, *rest):
        return None if name in ("bcj", "inflate64") else super().find_spec(name, *rest)

sys.meta_path[sys.meta_path.index(PathFinder)] = WithoutCodecs
from darlib import DarError
from darlib import config
from darlib import readers
settings = config.ReadSettings()
try:
    print(sum(len(parsed.posts) for parsed in readers.read(readers.plan([sys.argv[1]], settings)[0], settings)))
except DarError as error:
    print(error)
"""
    assert python(script, tmp_path / "a.7z").endswith(expected)


def test_a_target_that_needs_ray_says_in_one_line_how_to_get_its_python(tmp_path):
    (tmp_path / "infra").mkdir()
    for name in ("infra/venv", ".python-version"):
        shutil.copy(ROOT / name, tmp_path / name)
    (tmp_path / "uv").write_text('#!/bin/sh\n[ "$1" = --version ]\n')  # a uv that neither finds nor fetches a Python
    (tmp_path / "uv").chmod(0o755)
    environment = {"PATH": f"{tmp_path}:{os.defpath}"}
    done = subprocess.run([tmp_path / "infra/venv", "cluster"], env=environment, capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "needs Python 3.14" in done.stderr
