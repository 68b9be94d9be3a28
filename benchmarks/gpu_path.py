"""The parts of GPU inference that can be measured on any machine: host work, and operations launched."""

from collections.abc import Iterator
from functools import partial

import torch

from benchmarks import inputs
from benchmarks.harness import LimitRow, Options, Row, Work, time_interleaved
from benchmarks.networks import POINT_COUNT, UPRIGHT_SETTINGS
from benchmarks.operation_count import count_operations
from fgcore.inference.grid_model import load_grid_model, voxelize_poses
from fgcore.inference.runner import MAX_GPU_CHUNK_SIZE, MAX_GPU_THREAD_COUNT
from fgcore.model_info import get_model_path
from fgcore.network.backends.torch_backend import TorchExecutor
from fgcore.network.recipes import collate_grids, define_network
from fgcore.network.serialization import read_weights
from fgcore.network.transfer import pack_arrays
from fgcore.preprocessing.grid import Grid
from fgcore.preprocessing.pipeline import preprocess_shapes
from fgcore.system.thread_pool import map_in_chunks


def measure_gpu_path(options: Options) -> Iterator[Row | LimitRow]:
    model, path = load_grid_model("modelnet10", "cpu"), get_model_path("modelnet10")
    info, settings = model.info, model.info.resolve(UPRIGHT_SETTINGS)
    clouds = inputs.load_clouds(options, 4 if options.quick else 128, POINT_COUNT) * 4

    def make_grids(chunk: slice) -> list[Grid]:
        return voxelize_poses(preprocess_shapes(clouds[chunk], settings), settings)

    def pack_chunk(chunk: slice) -> list[int]:
        return [len(pack_arrays(collate_grids(info, make_grids(chunk))).buffer)]  # freed, as after an upload

    pack_all = partial(map_in_chunks, pack_chunk, len(clouds), MAX_GPU_CHUNK_SIZE)
    work: dict[str, Work] = {
        "ours": partial(pack_all, MAX_GPU_THREAD_COUNT),
        "one thread": partial(pack_all, 1),
    }
    threaded, serial = time_interleaved(work, options.rounds, len(clouds)).values()
    note = f"array to packed buffer; {1 / threaded.median:,.0f} shapes a second"
    yield Row("host work for a shape in GPU batches", threaded, serial, note=note)

    executor = TorchExecutor(
        define_network(info), read_weights(path.read_bytes(), info, path), torch.device("cpu")
    )
    operation_count = count_operations(executor, collate_grids(info, make_grids(slice(1))))
    yield LimitRow("one shape on the torch backend", operation_count, "operations", 100)
