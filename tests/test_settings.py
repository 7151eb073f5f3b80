"""`python -m tests.test_settings` writes docs/settings.md from the settings' own definitions."""

import ast
import inspect
import itertools
import json
from pathlib import Path

import pytest

from darlib import DarError, config
from darlib.training.settings import TrainSettings

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/settings.md"
HEAD = """# Settings

A command reads `--config FILE`, a YAML file in which a dot in a name is a level. `--set KEY=VALUE` overrides the
file, and a named option such as `--forum` overrides both. `dar train` also takes bare `KEY=VALUE` pairs. An unknown
key or a value out of range is an error.
"""
SECTIONS = {"Every job": config.JobSettings, "dar tag": config.TagSettings, "dar train": TrainSettings}


def rows(kind, prefix=""):
    for field, following in itertools.pairwise([*ast.parse(inspect.getsource(kind)).body[0].body, None]):
        if isinstance(field, ast.AnnAssign):
            name, default = prefix + field.target.id, getattr(kind(), field.target.id)
            if isinstance(default, config.Settings):
                yield from rows(type(default), f"{name}.")
            else:
                assert isinstance(following, ast.Expr), f"{name} has no description"
                yield f"| `{name}` | `{json.dumps(default)}` | {' '.join(following.value.value.split())} |\n"


def page():
    table = "\n## {}\n\n| Key | Default | Meaning |\n|---|---|---|\n{}"
    return HEAD + "".join(table.format(title, "".join(rows(kind))) for title, kind in SECTIONS.items())


def test_the_page_has_not_drifted():
    assert PAGE.read_text() == page()


@pytest.mark.parametrize("preset", [path for path in (ROOT / "conf").glob("*.yaml") if "cluster" not in path.name])
def test_each_preset_loads(preset):
    assert config.load(TrainSettings, str(preset)) != TrainSettings()


def test_options_override_pairs_which_override_the_file(tmp_path):
    (file := tmp_path / "a.yaml").write_text("forum: a\nworkers: 3\nread: {markup: html, encoding: cp1252}")
    loaded = config.load(
        config.TagSettings, str(file), ["forum=b", "read.markup=markdown"], {"forum": "c", "mode": None}
    )
    assert (loaded.forum, loaded.workers) == ("c", 3)
    assert (loaded.read.markup, loaded.read.encoding, loaded.mode) == ("markdown", "cp1252", "upsert")


@pytest.mark.parametrize(
    ("pair", "named"), [("wrokers=2", "wrokers"), ("workers=0", "workers"), ("rebuild", "KEY=VALUE")]
)
def test_a_bad_setting_is_named(pair, named):
    with pytest.raises(DarError, match=named):
        config.load(config.TagSettings, None, [pair])


if __name__ == "__main__":
    PAGE.write_text(page())
