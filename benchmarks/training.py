"""A training epoch of both passes on one core, beside the same model with padded convolutions, and the two commands."""

import gzip
import itertools
import logging
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import torch

from benchmarks import command, queries
from benchmarks.corpus import DATA
from benchmarks.table import Row, faster
from darlib import config, engines
from darlib.models.cnn import CNN
from darlib.models.settings import read_info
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
    yield faster("a training epoch", POSTS / seconds, "padded PyTorch", POSTS / plain_seconds)

    cost = command.run("train", "--data", data, "--out", work / "model", "start=default")
    if (score := read_info(str(work / "model")).metrics["micro_f1"]) < 70:
        raise AssertionError(f"training on from the default model gave a micro-F1 of {score}")
    yield Row(f"`dar train start=default`, {POSTS:,} posts", f"{cost.seconds:.0f} s")
    for split, posts in (("dev", 2703), ("train", 41_543)):
        scoring = [command.DAR, "evaluate", f"--data={DATA}/forum-acts/{split}.jsonl.gz", f"--model={work}/model"]
        seconds = queries.best(scoring, lambda printed, posts=posts: printed.startswith(f"{posts:,} posts: Hamming"))
        yield Row(f"`dar evaluate`, {posts:,} posts", f"{seconds:.1f} s")
    shutil.rmtree(work / "model")
