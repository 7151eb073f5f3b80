"""How many cores there are, and keeping a process to one of them."""

import os


def cores() -> int:
    """Within the process's affinity and its container's CPU limit."""
    import joblib

    return joblib.cpu_count()


def use_one_thread() -> None:
    """NumPy, torch and tokenizers read the variables when they are imported."""
    os.environ.update(
        dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1")
    )
    import pyarrow

    pyarrow.set_cpu_count(1)
