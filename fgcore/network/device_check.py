"""GPU driver detection, and the inputs and error measure for checking a device. Imports no torch."""

import ctypes
import platform
import sys
from contextlib import suppress
from functools import cache

import numpy as np

from fgcore.model_info import ModelInfo
from fgcore.network.batch import NetworkOutput
from fgcore.preprocessing.grid import Grid, voxelize

# Relative to the largest value. Above the rounding of TF32 matrix products, which a user may have enabled.
AGREEMENT_TOLERANCE = 5e-3
_PROBE_POINT_COUNT = 1024
_PROBE_GRID_SIZES = (8, 16, 32, 64)  # one for each entry stage
# Each driver library, and its function that returns 0 if it has a visible device.
_GPU_DRIVERS = {
    "linux": {"libcuda.so.1": "cuInit", "libamdhip64.so": "hipInit"},
    "win32": {"nvcuda.dll": "cuInit"},
}


@cache
def has_gpu() -> bool:
    """Whether a driver reports a GPU, so that importing torch could find one."""
    if sys.platform == "darwin":
        return platform.machine() == "arm64"
    for library_name, function_name in _GPU_DRIVERS.get(sys.platform, {}).items():
        with suppress(OSError, AttributeError):
            if getattr(ctypes.CDLL(library_name), function_name)(0) == 0:
                return True
    return False


def make_probe_grids(info: ModelInfo, count: int, grid_size: int | None = None) -> list[Grid]:
    """Seeded grids of ellipsoid surfaces. Without `grid_size` they cover every entry stage of the model."""
    generator = np.random.default_rng(0)
    sizes = (grid_size or info.grid,) if grid_size or info.has_fixed_grid else _PROBE_GRID_SIZES
    grids = []
    for index in range(count):
        directions = generator.normal(size=(_PROBE_POINT_COUNT, 3))
        points = directions / np.linalg.norm(directions, axis=1, keepdims=True) * generator.uniform(0.5, 1, 3)
        grids.append(voxelize(points, sizes[index % len(sizes)], info.k))
    return grids


def compare_outputs(actual: NetworkOutput[np.ndarray], expected: NetworkOutput[np.ndarray]) -> float:
    """The largest difference in any output, relative to that output's largest magnitude. NaN stays NaN."""
    errors = [
        np.abs(getattr(actual, name) - reference).max() / max(np.abs(reference).max(), 1)
        for name in ("logits", "embedding", "upright", "point_logits", "cell_logits")
        if (reference := getattr(expected, name)) is not None
    ]
    return float(np.max(errors))


def describe_error(error: Exception) -> str:
    """The exception's type and the first line of its message: CUDA appends lines of advice."""
    first_line = str(error).strip().partition("\n")[0].rstrip(".")
    return f"{type(error).__name__}: {first_line}" if first_line else type(error).__name__
