"""Checking and timing each device against the CPU, for `fgcore devices`."""

import platform
import statistics
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from itertools import cycle, islice
from pathlib import Path
from time import perf_counter

import numpy as np
import torch

from fgcore.datasets import bundled_samples, open_dataset
from fgcore.inference.grid_model import GridModel, load_grid_model
from fgcore.inference.prediction import Prediction
from fgcore.network.devices import find_gpu_type
from fgcore.preprocessing.sampling import sample_points
from fgcore.settings import Settings
from fgcore.system.thread_pool import get_thread_count

POINT_COUNT = 1024
_SETTINGS = Settings(points=POINT_COUNT, up="z")
_CPU_BATCH_SIZE, _GPU_BATCH_SIZE = 32, 512
_BATCH_REPEATS = 3


@dataclass(frozen=True)
class DeviceResult:
    """One model on one device. The CPU is the reference, so it has timings only."""

    device: str
    model: str
    error: str | None = None
    seconds_per_shape: float | None = None  # median latency of one shape, from array to label
    shapes_per_second: float | None = None  # in batches
    shape_count: int | None = None
    equal_label_count: int | None = None
    max_probability_difference: float | None = None
    equal_part_label_fraction: float | None = None


def get_processor_name() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def describe_environment() -> dict[str, str]:
    """Versions and hardware, without user or host names."""
    environment = {
        "system": f"{platform.system()} {platform.release()} {platform.machine()}",
        "python": platform.python_version(),
        "torch": torch.__version__,
        "numba": version("numba"),
        "cpu": f"{get_processor_name()}, {get_thread_count()} threads",
        "gpu": find_gpu_type() or "none that torch can use",
    }
    if environment["gpu"] == "cuda":
        with suppress(RuntimeError):  # the results name the cause
            card = torch.cuda.get_device_properties(0)
            environment["gpu"] = (
                f"{card.name}, sm_{card.major}{card.minor}, {card.total_memory / 2**30:.0f} GiB"
            )
    return environment


def check_devices(model_names: Sequence[str]) -> Iterator[DeviceResult]:
    """Run the bundled samples through each model on the CPU and on the GPU, if there is one."""
    dataset = open_dataset(bundled_samples())
    clouds = [sample_points(dataset.load(sample), POINT_COUNT, seed=0)[0] for sample in dataset.samples]
    gpu_type = find_gpu_type()
    for name in model_names:
        cpu_model = load_grid_model(name, "cpu")
        yield _add_timings(DeviceResult("cpu", name), cpu_model, clouds, _CPU_BATCH_SIZE)
        if gpu_type is None:
            continue
        gpu_model, result = load_grid_model(name, gpu_type), DeviceResult(gpu_type, name)
        if not gpu_model.notices:
            predictions = (model.predict_many(clouds, _SETTINGS) for model in (gpu_model, cpu_model))
            result = _add_timings(_add_agreement(result, *predictions), gpu_model, clouds, _GPU_BATCH_SIZE)
        # After a failure the model runs on the CPU, whose figures must not be reported as the GPU's.
        yield DeviceResult(gpu_type, name, " ".join(gpu_model.notices)) if gpu_model.notices else result


def _add_agreement(
    result: DeviceResult, actual: list[Prediction], expected: list[Prediction]
) -> DeviceResult:
    pairs = list(zip(actual, expected, strict=True))
    part_fractions = [np.mean(a.parts.labels == b.parts.labels) for a, b in pairs if a.parts and b.parts]
    return replace(
        result,
        shape_count=len(pairs),
        equal_label_count=sum(a.label == b.label for a, b in pairs),
        max_probability_difference=max(
            abs(probability - b.probabilities[name])
            for a, b in pairs
            for name, probability in a.probabilities.items()
        ),
        equal_part_label_fraction=float(np.mean(part_fractions)) if part_fractions else None,
    )


def _add_timings(
    result: DeviceResult, model: GridModel, clouds: list[np.ndarray], batch_size: int
) -> DeviceResult:
    def measure_seconds(shapes: list[np.ndarray]) -> float:
        start = perf_counter()
        model.predict_many(shapes, _SETTINGS)
        return perf_counter() - start

    # Medians leave out the first calls, which load or compile kernels.
    latency = statistics.median(measure_seconds([cloud]) for cloud in clouds)
    batch = list(islice(cycle(clouds), batch_size))
    batch_seconds = statistics.median(measure_seconds(batch) for _ in range(_BATCH_REPEATS))
    return replace(result, seconds_per_shape=latency, shapes_per_second=batch_size / batch_seconds)
