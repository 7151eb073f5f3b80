"""How many cores there are, and keeping a process to one of them."""

import os


def cores() -> int:
    """Within the process's affinity and its container's CPU limit."""
    import joblib

    return joblib.cpu_count()


def use_one_thread() -> None:
    """For a process that is one of several. NumPy and torch read the variables when they are imported."""
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"
    import pyarrow

    pyarrow.set_cpu_count(1)
