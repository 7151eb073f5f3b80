"""`dar evaluate`: tags labelled threads with their labels stripped, and scores the result."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from darlib import storage
from darlib.config import JobSettings
from darlib.errors import DarError
from darlib.inference.passes import Predictions, predict
from darlib.models.model import Model
from darlib.threads import Threads
from darlib.training import data, metrics, states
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
    *by_post, learned = predict(model, everything, history)
    own = slice(len(threads.posts))
    return Predictions._make([*(rows[own] for rows in by_post), learned and (learned[0][own], learned[1][own])])


def load_states(path: str, given: str | None, settings: JobSettings) -> pa.Table:
    """The file that is given, or else the thread states in the data's folder."""
    uris = [storage.absolute(given)] if given else data.find(storage.absolute(path)).thread_states
    return states.read(uris, settings)


def evaluate_states(model: Model, threads: Threads, labels: pa.Table, history: bool = True) -> dict[str, Any]:
    """Each thread is cut where its reader stopped before it is tagged, since the acts depend on later posts."""
    if not len(cut := states.cut(labels, threads)):
        return {}
    return metrics.status_scores(model.info, cut, states.matched(labels, cut), predict(model, cut, history))


def evaluate(
    model: Model, threads: Threads, history: bool = True, pools: Sequence[Threads] = (), labels: pa.Table | None = None
) -> dict[str, Any]:
    """`labels` are thread states."""
    truth = metrics.labelled(threads, model.info.acts, TrainSettings().quiet_days)
    scores = metrics.score(model.info, threads, truth, predict_blind(model, threads, history, pools))
    return scores | (evaluate_states(model, threads, labels, history) if labels else {})
