"""TensorBoard curves of a training's epochs."""

import tempfile
from importlib.util import find_spec
from pathlib import Path

from darlib import storage


def write(uri: str, curves: dict[str, list[float]]) -> None:
    """Replaces the one event file under `uri`, since S3 cannot append. Does nothing without the train extra."""
    if not find_spec("tensorboard"):
        return
    from torch.utils.tensorboard import SummaryWriter

    with tempfile.TemporaryDirectory() as folder:
        with SummaryWriter(folder) as writer:
            for name, values in curves.items():
                for epoch, value in enumerate(values, 1):
                    writer.add_scalar(name, value, epoch)
        storage.write(f"{uri}/events.out.tfevents.darlib", next(Path(folder).iterdir()).read_bytes())
