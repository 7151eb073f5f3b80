"""`dar evaluate`: tags labelled threads with their labels stripped, and scores the result."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from darlib import storage
from darlib.config import JobSettings
from darlib.errors import DarError
from darlib.tagger import Tagger
from darlib.tagging.passes import Predictions, predict
from darlib.threads import Threads
from darlib.training import data, metrics
from darlib.training.settings import TrainSettings


def evaluate(
    path: str, model_uri: str | None, pool: Sequence[str], history: bool, settings: JobSettings
) -> dict[str, Any]:
    inputs = data.find(storage.absolute(path)).test
    if not inputs:
        raise DarError(f"{path} has no split named test. Give the file to score")
    model, threads = Tagger.load(model_uri).model, data.load(inputs, settings)
    if not len(threads.known_acts.flatten()):
        raise DarError(f"no post in {path} has a label: scores need an `acts` column")
    truth = metrics.labelled(threads, model.info.acts, TrainSettings().quiet_days)
    posts = [threads.posts]
    if pool:
        others = data.load([storage.absolute(uri) for uri in pool], settings)
        posts.append(others.posts.filter(~np.isin(others.thread_key, threads.thread_key)))
    predicted = predict(model, Threads(pa.concat_tables(posts).combine_chunks()).without_labels(), history)
    return metrics.score(model.info, threads, truth, Predictions(*(rows[: len(threads.posts)] for rows in predicted)))
