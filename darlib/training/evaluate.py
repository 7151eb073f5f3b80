"""`dar evaluate`: tags labelled threads with their labels stripped, and scores the result."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from darlib import storage
from darlib.config import JobSettings
from darlib.errors import DarError
from darlib.models.model import Model
from darlib.tagging.passes import Predictions, predict
from darlib.threads import Threads
from darlib.training import data, metrics
from darlib.training.settings import TrainSettings


def load_labelled(path: str, settings: JobSettings) -> Threads:
    """A file, or a folder's test split."""
    inputs = data.find(storage.absolute(path)).test
    if not inputs:
        raise DarError(f"{path} has no split named test. Give the file to score")
    threads = data.load(inputs, settings)
    if not len(threads.known_acts.flatten()):
        raise DarError(f"no post in {path} has a label: scores need an `acts` column")
    return threads


def predict_blind(model: Model, threads: Threads, history: bool = True, pools: Sequence[Threads] = ()) -> Predictions:
    """Without the threads' labels. The other threads of `pools` serve as history, with what labels they have."""
    everything = threads.without_labels()
    for pool in pools:
        posts = pool.posts.filter(~np.isin(pool.thread_key, everything.thread_key))
        everything = Threads(pa.concat_tables([everything.posts, posts]).combine_chunks())
    return Predictions(*(rows[: len(threads.posts)] for rows in predict(model, everything, history)))


def evaluate(model: Model, threads: Threads, history: bool = True, pools: Sequence[Threads] = ()) -> dict[str, Any]:
    truth = metrics.labelled(threads, model.info.acts, TrainSettings().quiet_days)
    return metrics.score(model.info, threads, truth, predict_blind(model, threads, history, pools))
