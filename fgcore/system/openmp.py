"""Process-wide OpenMP settings, which the programs make and importing the library does not."""

import os


def set_openmp_wait_policy() -> None:
    """Disable busy-waiting, which slows a loaded machine tenfold. Call it before torch is imported."""
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
