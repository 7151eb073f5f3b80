"""Tasks that go wrong on a worker, which imports them from here."""

import os
import signal
from pathlib import Path

from darlib.errors import DarError, UnavailableError
from darlib.output.run import Tally


def is_first(marker):
    try:
        Path(marker).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def die_once(marker, task, shard):
    """After the work and before the report, so that the work is done twice."""
    tally = task(shard)
    if is_first(marker):
        os.kill(os.getpid(), signal.SIGKILL)
    return tally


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


def count(shard):
    tally = Tally()
    tally.count("runs", shard)
    return tally


def refuse(folder, shard):
    if shard == 1:
        with open(f"{folder}/tries", "a") as file:
            file.write("x")
        raise DarError("line 7 is not JSON")
    return count(shard)


def lose_storage(shard):
    raise UnavailableError("S3 answered AccessDenied")
