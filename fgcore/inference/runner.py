"""Running grids through a network: batching, and the choice between the CPU and a GPU."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from time import perf_counter

import numpy as np

from fgcore.errors import InputError
from fgcore.inference.gpu import Device, Gpu
from fgcore.inference.prediction import FeatureMap
from fgcore.model_info import ModelInfo
from fgcore.network.backends.numba_backend import NumbaExecutor
from fgcore.network.batch import Batch, NetworkOutput
from fgcore.network.layers import Weights
from fgcore.network.recipes import define_network
from fgcore.network.stages import BlockId, list_blocks, resolve_disabled_branches
from fgcore.preprocessing.grid import Grid
from fgcore.settings import DEVICES, check_choice
from fgcore.system.thread_pool import get_thread_count, map_in_chunks

_CPU = Device("cpu")
_MAX_CPU_BATCH_ROWS = 20_000
MAX_GPU_CHUNK_SIZE = 64  # about 20 MB of arrays; twice that outgrows the CPU cache and the allocator
MAX_GPU_THREAD_COUNT = 4  # more would only contend for the GIL


@dataclass(frozen=True, eq=False)
class GridOutput:
    """The network's uncalibrated float32 outputs for one grid of N points and M cells."""

    logits: np.ndarray  # (classes,), and one more for "none of these" if the model rejects
    embedding: np.ndarray  # (D,)
    upright: float | None  # logit of "this shape stands on its Z axis"; None for the paper recipe
    point_logits: np.ndarray | None  # (N, parts); None for a classifier, or if the batch has no cells
    cell_logits: np.ndarray | None  # (M, parts)
    features: dict[str, FeatureMap]  # empty unless requested


class NetworkRunner:
    """A network with its weights on `device`, one of `DEVICES`. Safe to call from several threads.

    "auto" starts on the CPU, without torch. Once there is batch work, a GPU is started and checked in the
    background, and from then on gets the jobs that it runs faster.
    """

    def __init__(self, info: ModelInfo, weights: Weights, device: str = "auto", name: str = "model") -> None:
        check_choice("device", device, DEVICES)
        self._info, self._name, self._network = info, name, define_network(info)
        self.notices: list[str] = []  # why the GPU's batches shrank, or why it is not used
        self._cpu = NumbaExecutor(self._network, weights)
        self._gpu = Gpu(self._cpu, weights, self.notices)
        self._may_start_gpu = device == "auto"
        if device not in ("auto", "cpu"):
            self._gpu.start(device)
        self.device = self._gpu.device if self._gpu.is_faster_for(1) else _CPU  # that ran the latest batch

    def map_chunks[Result](self, work: Callable[[slice], list[Result]], count: int) -> list[Result]:
        """`work(slice(0, count))`, in chunks that suit the device, for a `work` that calls `run_grids`.

        Chunks run on several threads, so one thread's preprocessing overlaps another's wait for the GPU.
        """
        if self._gpu.is_faster_for(count):
            return map_in_chunks(work, count, MAX_GPU_CHUNK_SIZE, MAX_GPU_THREAD_COUNT)
        return map_in_chunks(work, count)

    def run_grids(
        self, grids: Sequence[Grid], return_features: bool = False, disabled_branches: Collection[str] = ()
    ) -> list[GridOutput]:
        """The output for each grid. `disabled_branches` are keys such as "dgfe.16".

        Raises InputError if a logit is not finite.
        """
        if not disabled_branches:
            return list(self._iterate_outputs(grids, frozenset(), return_features))
        outputs: list[GridOutput] = []
        for size, group in groupby(grids, lambda grid: grid.size):  # a key's stage depends on the grid size
            disabled = resolve_disabled_branches(self._info, size, disabled_branches)
            outputs += self._iterate_outputs(list(group), disabled, return_features)
        return outputs

    def _iterate_outputs(
        self, grids: Sequence[Grid], disabled: frozenset[BlockId], return_features: bool
    ) -> Iterator[GridOutput]:
        start = 0
        while start < len(grids):
            uses_gpu = self._gpu.is_faster_for(len(grids))
            max_rows = self._gpu.max_batch_rows if uses_gpu else _MAX_CPU_BATCH_ROWS
            end, row_count = self._find_batch_end(grids, start, max_rows)
            batch = self._network.collate_grids(self._info, grids[start:end])
            if uses_gpu:
                output = self._gpu.run_batch(batch, row_count, disabled, return_features)
            else:
                output = self._run_on_cpu(batch, disabled, is_batch_work=len(grids) > 2)
            if output is not None:
                self.device = self._gpu.device if uses_gpu else _CPU
                self._check_finite(output)
                yield from self._split_output(output, batch, grids[start:end], return_features)
                start = end

    def _find_batch_end(self, grids: Sequence[Grid], start: int, max_rows: int) -> tuple[int, int]:
        """End index and row count of the longest batch from `start` within `max_rows`, or of one grid."""
        end, row_count = start, 0
        while end < len(grids):
            grid = grids[end]
            grid_rows = grid.size**3 if self._info.has_fixed_grid else len(grid.cells)
            grid_rows += len(grid.points) if self._info.parts else 1
            if end > start and row_count + grid_rows > max_rows:
                break
            end, row_count = end + 1, row_count + grid_rows
        return end, row_count

    def _run_on_cpu(
        self, batch: Batch[np.ndarray], disabled: frozenset[BlockId], is_batch_work: bool
    ) -> NetworkOutput[np.ndarray]:
        start_time = perf_counter()
        output = self._cpu.run_batch(batch, disabled, get_thread_count())
        if self._may_start_gpu and is_batch_work:
            self._gpu.record_cpu_work(start_time)
        return output

    def _check_finite(self, output: NetworkOutput[np.ndarray]) -> None:
        for logits in (output.logits, output.upright, output.point_logits, output.cell_logits):
            if logits is not None and not np.isfinite(logits).all():
                raise InputError(
                    f"{self._name}: its logits are NaN or infinite; the weights are corrupt or diverged"
                )

    def _split_output(
        self,
        output: NetworkOutput[np.ndarray],
        batch: Batch[np.ndarray],
        grids: Sequence[Grid],
        with_features: bool,
    ) -> Iterator[GridOutput]:
        upright = [None] * len(grids) if output.upright is None else output.upright.tolist()
        features = self._split_features(output, batch, grids) if with_features else [{} for _ in grids]
        # Copied, so that a stored embedding does not keep a GPU batch's whole output buffer alive.
        logits, embeddings = output.logits.copy(), output.embedding.copy()
        points = cells = slice(0, 0)
        for index, grid in enumerate(grids):
            points = slice(points.stop, points.stop + len(grid.points))
            cells = slice(cells.stop, cells.stop + len(grid.cells))
            yield GridOutput(
                logits[index],
                embeddings[index],
                upright[index],
                None if output.point_logits is None else output.point_logits[points],
                None if output.cell_logits is None else output.cell_logits[cells],
                features[index],
            )

    def _split_features(
        self, output: NetworkOutput[np.ndarray], batch: Batch[np.ndarray], grids: Sequence[Grid]
    ) -> list[dict[str, FeatureMap]]:
        stages = {stage for _, stage in output.activations}
        stage_cells = {stage: self._network.get_stage_cells(batch, stage) for stage in stages}
        features: list[dict[str, FeatureMap]] = [{} for _ in grids]
        for index, grid in enumerate(grids):
            stage_rows = {stage: np.flatnonzero(cells[:, 0] == index) for stage, cells in stage_cells.items()}
            for block in list_blocks(self._info, grid.size):
                rows = stage_rows[block.stage]
                values = output.activations.get((block.branch, block.stage))  # no decoder runs without cells
                if values is not None:
                    cells = stage_cells[block.stage].take(rows, axis=0)[:, 1:].copy()
                    features[index][block.key] = FeatureMap(
                        block.resolution, cells, values.take(rows, axis=0)
                    )
        return features
