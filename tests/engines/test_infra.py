"""The manifests and presets name things that exist."""

import re
from pathlib import Path

import pytest
import yaml

from darlib import config
from darlib.training.settings import TrainSettings

ROOT = Path(__file__).parents[2]
PINS = dict(line.split("==") for line in (ROOT / "constraints.txt").read_text().splitlines() if "==" in line)


@pytest.mark.parametrize(("name", "kind"), [("tag", config.TagSettings), ("train", TrainSettings)])
def test_a_preset_loads(name, kind):
    assert config.load(kind, f"{ROOT}/conf/cluster-{name}.yaml").engine == "cluster"


@pytest.mark.parametrize("name", ["train", "tag", "spark", "nightly"])
def test_a_manifest_runs_files_of_the_image(name):
    text = (ROOT / f"infra/k8s/{name}.yaml").read_text()
    paths = re.findall(r"/app/(\S+)", text)
    assert paths and all((ROOT / path).is_file() for path in paths)
    if (manifest := yaml.safe_load(text))["kind"] == "RayJob":
        assert manifest["spec"]["shutdownAfterJobFinishes"]
        assert manifest["spec"]["rayClusterSpec"]["rayVersion"] == PINS["ray"]


def test_the_image_takes_its_entry_point_from_the_pinned_spark():
    assert f"apache/spark:{PINS['pyspark']} " in (ROOT / "infra/Dockerfile").read_text()
