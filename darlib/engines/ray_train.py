"""The training loop on Ray Train, which starts the workers, joins them in a group, and restarts them on a failure."""

import logging
import tempfile
import uuid
from collections.abc import Callable
from functools import partial

from ray.train import TrainingFailedError
from ray.train.torch import TorchTrainer, get_device
from ray.train.v2.api.config import FailureConfig, RunConfig, ScalingConfig

from darlib.engines import remote
from darlib.engines.ray_session import Ray
from darlib.errors import DarError
from darlib.training.settings import TrainSettings

log = logging.getLogger(__name__)
_FEWEST_WINDOWS = 8
"""With fewer of a batch's windows than this, a CPU worker spends its time exchanging gradients."""
_STARTS = 10
"""Ray waits a minute for the workers' nodes each time, which leaves an autoscaler time to add them."""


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
        config = RunConfig(f"darlib-{uuid.uuid4().hex[:8]}", scratch, failure_config=failures)
        try:
            loop = partial(_work, fit, session.code_version)
            TorchTrainer(lambda: loop(), scaling_config=workers, run_config=config).fit()
        except TrainingFailedError as error:
            raise remote.failure("training on Ray", error) from error


def _work(fit: Callable[[str], None], version: str | None) -> None:
    progress = logging.getLogger("darlib")
    progress.setLevel(logging.INFO)
    progress.addHandler(logging.StreamHandler())
    progress.propagate = False
    remote.result(remote.attempt(fit, version, str(get_device())))
