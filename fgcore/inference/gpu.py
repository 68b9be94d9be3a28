"""A model's GPU: starting it, deciding when it is faster than the CPU, and recovering from its failures."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter

import numpy as np

from fgcore.network.backends.numba_backend import NumbaExecutor
from fgcore.network.batch import Batch, NetworkOutput
from fgcore.network.device_check import describe_error, has_gpu, make_probe_grids
from fgcore.network.layers import Weights
from fgcore.network.stages import BlockId
from fgcore.system.thread_pool import get_thread_count

_MAX_BATCH_ROWS = {"cuda": 400_000, "mps": 200_000}
_CALIBRATION_GRID_COUNTS = (1, 4, 16, 64)
_CALIBRATION_REPEATS = 3
# Importing torch and starting CUDA takes seconds, so "auto" waits for this much batch work on the CPU.
_CPU_SECONDS_BEFORE_START = 2.0
_START_LOCK = threading.Lock()  # not an attribute, so that models can be pickled


@dataclass(frozen=True)
class Device:
    type: str  # "cpu", "cuda" or "mps"


class Gpu:
    """Until `start` succeeds, and after a failure, `is_faster_for` is False and the CPU does the work."""

    def __init__(self, cpu: NumbaExecutor, weights: Weights, notices: list[str]) -> None:
        self._cpu, self._weights, self._notices = cpu, weights, notices
        self.device = Device("cpu")
        self.max_batch_rows = 0
        self._min_grid_count: int | None = None  # the smallest job for the GPU; None while it is unusable
        self._cpu_seconds = self._last_end_time = 0.0
        self._is_started = False

    def is_faster_for(self, grid_count: int) -> bool:
        min_grid_count = self._min_grid_count
        return min_grid_count is not None and grid_count >= min_grid_count

    def start(self, name: str) -> None:
        """Load the network on device `name` and check it against the CPU. A failure adds a notice.

        A named device then gets every job, and "auto" those sizes that it ran faster than the CPU.
        """
        from fgcore.network import devices

        if name != "auto":
            devices.check_availability(name)
        if (device_type := devices.find_gpu_type() if name == "auto" else name) is None:
            self._disable("is not supported by the installed build of torch")
            return
        self.device, self.max_batch_rows = Device(device_type), _MAX_BATCH_ROWS[device_type]
        try:
            self._executor, _ = devices.load_verified_executor(self._cpu, self._weights, device_type)
            self._min_grid_count = self._find_break_even() if name == "auto" else 0
        except devices.DeviceError as error:
            self._disable(f"is unusable: {error}")
        except RuntimeError as error:
            self._disable(f"failed: {describe_error(error)}")

    def record_cpu_work(self, start_time: float) -> None:
        """Count the batch work that the CPU did since `start_time`, and start the GPU once that pays."""
        with _START_LOCK:
            end_time = perf_counter()
            self._cpu_seconds += end_time - max(start_time, self._last_end_time)  # threads overlap
            self._last_end_time = end_time
            if self._is_started or self._cpu_seconds <= _CPU_SECONDS_BEFORE_START:
                return
            self._is_started = True
        # Not a daemon: exiting while torch initializes would crash.
        threading.Thread(target=self._start_in_background, name="fgcore-gpu-start", daemon=False).start()

    def run_batch(
        self, batch: Batch[np.ndarray], row_count: int, disabled: frozenset[BlockId], with_activations: bool
    ) -> NetworkOutput[np.ndarray] | None:
        """The batch's output, or None after lowering `max_batch_rows` or disabling the GPU: then retry."""
        try:
            return self._executor.run_batch(batch, disabled, with_activations)
        except RuntimeError as error:  # includes OutOfMemoryError, AcceleratorError and NotImplementedError
            if not _is_out_of_memory(error):
                self._disable(f"failed: {describe_error(error)}")
            elif batch.shape_count == 1:
                self._disable("ran out of memory")
            else:
                self.max_batch_rows = min(row_count // 2, self.max_batch_rows)
                self._add_notice("The GPU ran out of memory, so batches are now smaller.")
            return None

    def _start_in_background(self) -> None:
        try:
            if has_gpu():
                self.start("auto")
        except Exception as error:  # importing a broken torch installation can raise any type
            self._disable(f"cannot be started: {describe_error(error)}")

    def _find_break_even(self) -> int | None:
        """The smallest calibration batch that the GPU runs faster than all CPU cores would."""
        network, thread_count = self._cpu.network, get_thread_count()
        grids = make_probe_grids(network.info, max(_CALIBRATION_GRID_COUNTS), network.info.grid)

        def measure_seconds(run_batch: Callable[[Batch[np.ndarray]], object], grid_count: int) -> float:
            batch, durations = network.collate_grids(network.info, grids[:grid_count]), []
            for _ in range(_CALIBRATION_REPEATS):
                start = perf_counter()
                run_batch(batch)
                durations.append(perf_counter() - start)
            return min(durations)

        cpu_seconds_per_grid = measure_seconds(self._cpu.run_batch, 4) / 4 / thread_count
        for grid_count in _CALIBRATION_GRID_COUNTS:
            if measure_seconds(self._executor.run_batch, grid_count) < grid_count * cpu_seconds_per_grid:
                return grid_count
        return None

    def _disable(self, cause: str) -> None:
        self._min_grid_count = None
        self._add_notice(f"The GPU {cause}. The model now runs on the CPU.")

    def _add_notice(self, notice: str) -> None:
        if notice not in self._notices:
            self._notices.append(notice)


def _is_out_of_memory(error: RuntimeError) -> bool:
    """MPS and cuBLAS report it as a plain RuntimeError."""
    text = describe_error(error).lower()
    return any(marker in text for marker in ("outofmemory", "out of memory", "alloc_failed"))
