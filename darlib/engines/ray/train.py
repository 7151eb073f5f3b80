"""The training loop on Ray Train, which starts the workers, joins them in a group, and restarts them on a failure."""

import logging
import tempfile
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import ray
import torch.distributed
from ray.train import TrainingFailedError
from ray.train.torch import TorchConfig, TorchTrainer, get_device
from ray.train.torch.config import _TorchBackend
from ray.train.v2.api.config import FailureConfig, RunConfig, ScalingConfig

from darlib.engines import remote
from darlib.engines.ray.session import Ray
from darlib.errors import DarError
from darlib.training.settings import TrainSettings

log = logging.getLogger(__name__)
_FEWEST_WINDOWS = 8
"""With fewer of a batch's windows than this, a CPU worker spends its time exchanging gradients."""
_STARTS = 10
"""Ray waits a minute for the workers' nodes each time, which leaves an autoscaler time to add them."""


@dataclass
class _OnLoopback(TorchConfig):
    """The workers meet through a file: torch's TCP store listens on every address, and asks DNS about its callers."""

    folder: str = ""

    @property
    def backend_cls(self) -> type:
        return _FileBackend


class _FileBackend(_TorchBackend):
    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        store, size = f"file://{backend_config.folder}/{uuid.uuid4().hex}", len(worker_group)
        group = backend_config.backend, store, size
        ray.get([worker_group.execute_single_async(rank, _join, *group, rank) for rank in range(size)])


def _join(backend: str, store: str, size: int, rank: int) -> None:
    torch.distributed.init_process_group(backend, store, world_size=size, rank=rank)


def scaling(settings: TrainSettings, cpus: int, gpus: int) -> ScalingConfig:
    use_gpu = bool(gpus) if settings.gpu is None else settings.gpu
    if use_gpu and not gpus and not settings.workers:
        raise DarError("gpu is true, but Ray has no GPU. If it adds them on demand, say how many with workers=N")
    workers = settings.workers or (gpus if use_gpu else max(min(cpus, settings.batch_windows // _FEWEST_WINDOWS), 1))
    return ScalingConfig(num_workers=workers, use_gpu=use_gpu)


def run(session: Ray, fit: Callable[[str], None], settings: TrainSettings) -> None:
    """The loop keeps its own checkpoints under the output, so Ray's storage holds nothing and need not be shared."""
    workers = scaling(settings, *session.capacity())
    log.info("training on %d %s workers", workers.num_workers, "GPU" if workers.use_gpu else "CPU")
    failures = FailureConfig(max_failures=settings.max_failures, controller_failure_limit=_STARTS)
    with tempfile.TemporaryDirectory() as scratch:
        config: Any = RunConfig(f"darlib-{uuid.uuid4().hex[:8]}", scratch, failure_config=failures)
        on_loopback = ray.util.get_node_ip_address() == "127.0.0.1"
        group = _OnLoopback("nccl" if workers.use_gpu else "gloo", folder=scratch) if on_loopback else TorchConfig()
        loop = partial(_work, fit, session.code_version)
        try:
            TorchTrainer(lambda: loop(), torch_config=group, scaling_config=workers, run_config=config).fit()
        except TrainingFailedError as error:
            raise remote.failure("training on Ray", error) from error


def _work(fit: Callable[[str], None], version: str | None) -> None:
    logging.basicConfig(format="%(message)s", level=logging.WARNING, force=True)
    logging.getLogger("darlib").setLevel(logging.INFO)
    remote.prepare_worker(version)
    fit(str(get_device()))
