"""A training epoch of both passes on one core, beside the same model with padded convolutions."""

import gzip
import itertools
import logging
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import torch

from benchmarks.corpus import DATA
from benchmarks.table import Row, faster
from darlib import config, engines
from darlib.models.cnn import CNN
from darlib.training import job
from darlib.training.settings import TrainSettings

POSTS = 3000


def _epoch(data: Path, out: Path) -> tuple[float, float]:
    """Its seconds and its loss, as the training log gives them."""
    pairs = ["start=default", "first_epochs=1", "epochs=1", "workers=1", "gpu=false"]
    settings, log = config.load(TrainSettings, None, pairs), logging.getLogger("darlib.training.loop")
    with mock.patch.object(log, "info") as info, engines.start(settings) as engine:
        job.train(str(data), str(out), settings, engine)
    shutil.rmtree(out)
    figures = dict(re.findall(r"(\w+) ([\d.]+)", info.call_args.args[-1]))
    return float(figures["seconds"]), float(figures["loss"])


def rows(work: Path) -> Iterator[Row]:
    torch.set_num_threads(1)
    (data := work / "labelled").mkdir(parents=True, exist_ok=True)
    for split, posts in (("train", POSTS), ("dev", 30)):
        with gzip.open(DATA / f"forum-acts/{split}.jsonl.gz") as file:
            (data / f"{split}.jsonl").write_bytes(b"".join(itertools.islice(file, posts)))
    with mock.patch.object(CNN, "padded", True):
        plain_seconds, plain_loss = _epoch(data, work / "model")
    seconds, loss = _epoch(data, work / "model")
    if abs(loss / plain_loss - 1) > 0.02:
        raise AssertionError(f"the two forms reach the losses {loss} and {plain_loss}")
    yield faster("a training epoch", POSTS / seconds, "padded PyTorch and PyG", POSTS / plain_seconds)
