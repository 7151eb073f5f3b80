"""Tasks that go wrong on a worker, which imports them from here."""

import os
import signal
from dataclasses import replace
from functools import partial, update_wrapper
from pathlib import Path

import numpy as np
import pyarrow as pa

from darlib.errors import DarError, UnavailableError
from darlib.exchange import DRIVER, EVERY_SHARD, Exchange


def is_first(marker):
    try:
        Path(marker).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def dying_once(marker, stage):
    """After the work and before the report, so that the work is done twice."""
    return replace(stage, function=update_wrapper(partial(_die_once, marker, stage.function), stage.function))


def _die_once(marker, function, *arguments, **options):
    yield from function(*arguments, **options)
    if is_first(marker):
        os.kill(os.getpid(), signal.SIGKILL)


def die_in_mid_epoch(folder, fit, device):
    """Worker 1 dies once, on its way to the fourth step. Every worker notes the step that it began from."""
    from darlib.training import checkpoint, workers

    add_up, restore, steps = workers.add_up, checkpoint.restore, []

    def adding(tensors):
        steps.append(None)
        if workers.rank() == 1 and len(steps) == 4 and is_first(f"{folder}/died"):
            os.kill(os.getpid(), signal.SIGKILL)
        add_up(tensors)

    def restoring(*arguments):
        progress = restore(*arguments)
        with open(f"{folder}/starts", "a") as file:
            print(workers.count(), progress.epoch, progress.step, file=file)
        return progress

    workers.add_up, checkpoint.restore = adding, restoring
    fit(device)


NUMBERS = Exchange("numbers", pa.schema({"number": pa.int64(), "split": pa.int64()}), "split")
SENDERS = Exchange("senders", pa.schema({"sender": pa.int64()}), EVERY_SHARD)
RECEIVED = Exchange("received", pa.schema({"numbers": pa.list_(pa.int64()), "senders": pa.list_(pa.int64())}), DRIVER)


def send(run, shard):
    numbers = np.arange(shard * 100, shard * 100 + 100)
    yield from (NUMBERS.rows(number=numbers, split=numbers % 7 * 1000), SENDERS.rows(sender=[shard]))


def receive(run, shard, numbers, senders):
    yield RECEIVED.rows(numbers=[numbers["number"].to_pylist()], senders=[senders["sender"].to_pylist()])


def refuse(run, shard, *, folder):
    with open(f"{folder}/tries", "a") as file:
        file.write("x")
    raise DarError("line 7 is not JSON")


def lose_storage(run, shard):
    raise UnavailableError("S3 answered AccessDenied")


def crash(run, shard):
    raise ZeroDivisionError("a fault of ours")
