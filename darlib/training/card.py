"""A model's card: how it was trained, and how it scores."""

from typing import Any

import msgspec
import yaml

from darlib.models.settings import ModelInfo
from darlib.training.report import as_text
from darlib.training.settings import TrainSettings

# Where a run took place says nothing of the model, and paths are private.
_NOT_SHOWN = {
    "engine",
    "forum",
    "workers",
    "part_bytes",
    "bucket_posts",
    "read",
    "brake",
    "cluster",
    "glove",
    "soft_labels",
    "teachers",
    "thread_states",
    "start",
    "report_on",
    "about",
}


def write(info: ModelInfo, settings: TrainSettings, posts: int) -> str:
    shown = msgspec.json.decode(msgspec.json.encode(msgspec.structs.replace(settings, model=info.settings)))
    recipe = yaml.safe_dump({name: value for name, value in shown.items() if name not in _NOT_SHOWN}, sort_keys=False)
    sections: list[Any] = [
        "# Model card",
        f"A darlib model with {len(info.acts)} acts, trained on {posts:,} posts.",
        settings.about.strip(),
        "test" in info.metrics and f"## Scores on the test data\n\n```\n{as_text(info.metrics['test'])}\n```",
        "## Scores on the dev data",
        "Calibration and thresholds were fitted on the same posts, so unseen data scores a little lower.",
        f"```\n{as_text(info.metrics)}\n```",
        "## Settings",
        f"```yaml\n{recipe}```",
    ]
    return "\n\n".join(filter(None, sections)) + "\n"
