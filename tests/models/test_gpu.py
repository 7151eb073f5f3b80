import numpy as np
import pytest
import torch

from darlib.inference.passes import predict
from darlib.models.model import Model
from darlib.models.settings import DEFAULT_MODEL
from tests import tiny
from tests.support import forum

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("make", [lambda: Model.load(DEFAULT_MODEL), lambda: tiny.model(state=6)])
def test_a_gpu_gives_the_cpus_probabilities(make):
    threads = tiny.threads_of(forum(60, longest=40))
    on_cpu, on_gpu = predict(make(), threads, history=False), predict(make().tuned("cuda"), threads, history=False)
    np.testing.assert_allclose(on_gpu.probabilities, on_cpu.probabilities, atol=0.01)
    np.testing.assert_allclose(on_gpu.next_probabilities, on_cpu.next_probabilities, atol=0.01)
    if on_cpu.thread_states:
        np.testing.assert_allclose(on_gpu.thread_states[0], on_cpu.thread_states[0], atol=0.01)
