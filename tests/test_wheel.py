import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.support import read

ROOT = Path(__file__).parents[1]
SCRIPT = """
import sys
from importlib.machinery import PathFinder

EXTRAS = {"pyspark", "ray", "transformers", "tokenizers", "huggingface_hub", "pandas", "tensorboard", "lxml", "scipy"}

class WithoutExtras(PathFinder):
    @classmethod
    def find_spec(cls, name, *rest):
        return None if name in EXTRAS else super().find_spec(name, *rest)

sys.meta_path[sys.meta_path.index(PathFinder)] = WithoutExtras
import darlib.cli.main as cli
assert cli.__file__.startswith(sys.argv[1]), cli.__file__
sys.exit(
    cli.main(["tag", sys.argv[2], "--out", "out", "--set", "workers=1"])
    or cli.main(["report", "out", "--html", "report.html"])
)
"""


def test_a_built_wheel_tags_outside_the_checkout_without_any_extra(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "darlib", source / "darlib", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "--no-index", "--no-build-isolation", source],
        cwd=tmp_path,
        check=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("darlib-*.whl"))) as wheel:
        wheel.extractall(site)
    packaged, ours = (
        {path.relative_to(top) for path in top.glob("darlib/**/*.*") if "__pycache__" not in path.parts}
        for top in (site, source)
    )
    assert packaged == ours
    sample = ROOT / "examples/sample.jsonl"
    environment = os.environ | {"PYTHONPATH": str(site)}
    subprocess.run([sys.executable, "-c", SCRIPT, site, sample], cwd=tmp_path, env=environment, check=True)
    assert len(read(tmp_path / "out")) == len(sample.read_text().splitlines())
