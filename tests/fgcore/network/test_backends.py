"""Each backend's operations on occupied cells, against torch's dense operations."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from fgcore.network.backends import numba_kernels
from fgcore.network.backends.autograd import multiply_gathered
from fgcore.network.backends.helper_threads import open_work_queue
from fgcore.network.backends.llvm_intrinsics import LANES
from fgcore.network.backends.numba_backend import NumbaBackend, pack_layer
from fgcore.network.backends.torch_backend import TorchBackend
from fgcore.network.backends.training_backend import ConvNormReLU, DenseTrainingBackend, SparseTrainingBackend
from fgcore.network.layers import Scope, fold_layer
from fgcore.network.levels import build_sparse_level
from fgcore.network.transfer import move_to_device

CPU = torch.device("cpu")
SHAPE_COUNT = 3
random_cases = given(
    st.integers(0, 1000),
    st.integers(2, 11),
    st.sampled_from([0.05, 0.5, 1.0]),
    st.sampled_from([5, LANES, 2 * LANES, 3 * LANES, 4 * LANES]),
)


def make_level(seed, size, density, dtype=torch.float64, channels=3):
    """A random host level, its parent cells, and features for it."""
    torch.manual_seed(seed)
    is_occupied = torch.rand(SHAPE_COUNT, size, size, size) < density
    is_occupied[0, 0, 0, 0] = True
    level, parent_cells = build_sparse_level(is_occupied.nonzero().int().numpy().copy(), size)
    return level, parent_cells, torch.randn(len(level.cells), channels, dtype=dtype, requires_grad=True)


def scatter_to_volume(features, cells, size):
    volume = features.new_zeros(SHAPE_COUNT, size, size, size, features.shape[1])
    return volume.index_put(tuple(torch.from_numpy(cells).long().T), features).permute(0, 4, 1, 2, 3)


def gather_from_volume(volume, cells):
    return volume.permute(0, 2, 3, 4, 1)[tuple(torch.from_numpy(cells).long().T)]


def to_dense_kernel(weight, side):
    return weight.view(side, side, side, -1, weight.shape[1]).permute(4, 3, 0, 1, 2)


def assert_close_with_gradients(actual, expected, inputs, **tolerances):
    torch.testing.assert_close(actual.to(expected.dtype), expected, **tolerances)
    direction = torch.randn_like(expected)
    gradients = (
        torch.autograd.grad(result, inputs, direction.to(result.dtype)) for result in (actual, expected)
    )
    torch.testing.assert_close(*gradients, **tolerances)


@random_cases
def test_convolution_equals_masked_dense_convolution(seed, size, density, width):
    level, _, features = make_level(seed, size, density)
    weight = torch.randn(81, width, dtype=torch.float64, requires_grad=True)
    volume = functional.conv3d(
        scatter_to_volume(features, level.cells, size), to_dense_kernel(weight, 3), padding=1
    )
    actual = multiply_gathered(features, torch.from_numpy(level.neighbors), weight)
    assert_close_with_gradients(actual, gather_from_volume(volume, level.cells), [features, weight])


@random_cases
def test_strided_convolution_equals_strided_dense_convolution(seed, size, density, width):
    level, parent_cells, features = make_level(seed, size, density)
    layer = Scope().add_conv("layer", 3, width, 8)
    module = ConvNormReLU(layer).double().eval()
    volume = scatter_to_volume(features, level.cells, size + size % 2)
    convolved = functional.conv3d(volume, to_dense_kernel(module.weight, 2), stride=2)
    backend = SparseTrainingBackend({layer: module}, torch.float64, False)
    actual = backend.convolve_strided(layer, features, move_to_device(level, CPU))
    expected = module(gather_from_volume(convolved, parent_cells))
    assert_close_with_gradients(actual, expected, [features, module.weight])


@random_cases
def test_pooling_and_upsampling_equal_the_dense_backend(seed, size, density, width):
    level, parent_cells, features = make_level(seed, size, density, channels=width)
    sparse, dense = (kind({}, torch.float64, False) for kind in (SparseTrainingBackend, DenseTrainingBackend))
    tables = move_to_device(level, CPU)
    pooled = functional.max_pool3d(scatter_to_volume(features.relu(), level.cells, size), 2, ceil_mode=True)
    expected = gather_from_volume(pooled, parent_cells)
    assert_close_with_gradients(sparse.max_pool(features.relu(), tables), expected, [features])

    octants = torch.randn(len(parent_cells), 8 * width, dtype=torch.float64)
    volume = scatter_to_volume(octants, parent_cells, (size + 1) // 2)
    rows = dense.upsample(volume.permute(0, 2, 3, 4, 1).reshape(-1, 8 * width), size)
    assert torch.equal(sparse.upsample(octants, tables), rows[level.cells @ [size**3, size**2, size, 1]])


@random_cases
def test_inference_backends_equal_the_training_backend(seed, size, density, width):
    level, parent_cells, features = make_level(seed, size, density, torch.float32, channels=width)
    features, tables = features.detach().abs(), move_to_device(level, CPU)
    layers = [Scope().add_conv("layer", width, width, tap_count) for tap_count in (27, 8, 1)]
    modules = {layer: ConvNormReLU(layer).eval().requires_grad_(False) for layer in layers}
    weights = {}
    for layer, module in modules.items():
        module.norm.bias.normal_()
        weights[layer] = {f"layer.{key}": tensor.numpy() for key, tensor in module.state_dict().items()}

    def run_operations(backend, array, level):
        rows = backend.import_features(array)
        results = [
            backend.convolve(layers[0], rows, level),
            backend.convolve_strided(layers[1], rows, level),
            backend.apply_layer(layers[2], rows),
            backend.apply_layer(layers[2], rows, residual=rows),
            backend.max_pool(rows, level),
            backend.scatter_sum(rows, level.parents, len(parent_cells)),
        ]
        return [torch.as_tensor(backend.export_features(result)) for result in results]

    expected = run_operations(SparseTrainingBackend(modules, torch.float32, False), features, tables)
    folded = move_to_device({layer: fold_layer(layer, weights[layer])._asdict() for layer in layers}, CPU)
    from_torch = run_operations(TorchBackend(folded, CPU), features, tables)
    torch.testing.assert_close(from_torch, expected, atol=1e-4, rtol=1e-4)
    packed = {layer: pack_layer(layer, weights[layer]) for layer in layers}
    from_numba = run_operations(
        NumbaBackend(packed, numba_kernels.make_work_queue()), features.numpy(), level
    )
    torch.testing.assert_close(from_numba, expected, atol=1e-4, rtol=1e-4)


def test_helper_threads_change_no_bit_of_the_result(monkeypatch):
    monkeypatch.setattr("fgcore.network.backends.helper_threads._SUSPENSION_SECONDS", 0)
    level, _, features = make_level(0, 9, 0.5, torch.float32, channels=16)
    width = 12 * LANES
    panels, bias = numba_kernels.pack_panels(torch.randn(27 * 16, width).numpy()), torch.randn(width).numpy()

    def convolve_prefixes(thread_count):
        with open_work_queue(thread_count) as queue:
            return [
                numba_kernels.convolve(
                    features.detach().numpy(),
                    level.neighbors[:count],
                    panels,
                    bias,
                    True,
                    panels[0, :0],
                    queue,
                )
                for count in [0, 1, 2, 7, 256, 257, len(level.cells)] * 3
            ]

    expected = convolve_prefixes(1)
    with ThreadPoolExecutor(3) as pool:  # concurrent callers compete for the helpers
        for results in pool.map(convolve_prefixes, [2, 3, 4] * 4):
            assert all(np.array_equal(*pair) for pair in zip(results, expected, strict=True))


@pytest.mark.parametrize("tap_count", [1, 27])
@random_cases
def test_compiled_training_equals_torch_in_double_precision(tap_count, seed, size, density, width):
    level, _, features = make_level(seed, size, density, torch.float32, channels=32)
    neighbors = torch.from_numpy(level.neighbors) if tap_count == 27 else None
    weight = torch.randn(32 * tap_count, width, requires_grad=True)
    actual, expected = (multiply_gathered(rows, neighbors, weight) for rows in (features, features.double()))
    assert ("Numba" in actual.grad_fn.name()) == (width != 5)
    assert_close_with_gradients(actual, expected, [features, weight], atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("tap_count", [1, 27])
def test_padded_bfloat16_chunks_equal_float32(tap_count):
    level, _, features = make_level(0, 11, 0.7, torch.float32)
    neighbors = torch.from_numpy(level.neighbors) if tap_count == 27 else None
    weight = (torch.randn(3 * tap_count, 4) / np.sqrt(3 * tap_count)).requires_grad_()
    direction = torch.randn(len(features), 4)

    def compute_with_gradients(dtype):
        result = multiply_gathered(features.to(dtype), neighbors, weight).float()
        return [result, *torch.autograd.grad(result, [features, weight], direction)]

    for actual, expected in zip(*map(compute_with_gradients, (torch.bfloat16, torch.float32)), strict=True):
        assert (actual - expected).norm() < 0.02 * expected.norm()


def test_compiled_training_keeps_the_thread_count_of_torch():
    script = (
        "import torch; from fgcore.network.backends.autograd import multiply_gathered;"
        "torch.set_num_threads(1); multiply_gathered(torch.ones(64, 32), None, torch.ones(32, 32));"
        "print(torch.get_num_threads())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "1"
