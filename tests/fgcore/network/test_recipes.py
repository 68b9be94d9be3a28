"""Whole networks: every backend against the training backend on one shape at a time."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from fgcore import voxelize
from fgcore.network.backends.numba_backend import NumbaExecutor
from fgcore.network.backends.torch_backend import TorchExecutor
from fgcore.network.recipes import collate_grids

OUTPUT_NAMES = ("logits", "embedding", "upright", "point_logits", "cell_logits")


def get_tensors(output, names=OUTPUT_NAMES):
    return [torch.as_tensor(value) for name in names if (value := getattr(output, name)) is not None]


@pytest.mark.parametrize(
    "make_executor",
    [NumbaExecutor, lambda *arguments: TorchExecutor(*arguments, torch.device("cpu"))],
    ids=["numba", "torch"],
)
def test_an_inference_batch_equals_each_shape_in_the_training_backend(network_and_grids, make_executor):
    network, grids = network_and_grids
    with torch.no_grad():
        separate = [get_tensors(network.forward_grids([grid])) for grid in grids]
    executor = make_executor(network.definition, network.export_weights())
    actual = get_tensors(executor.run_batch(collate_grids(network.info, grids)))
    expected = [torch.cat(tensors) for tensors in zip(*separate, strict=True)]
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-3)


def test_every_parameter_gets_a_gradient_and_every_tensor_follows_the_device(network_and_grids):
    network, grids = network_and_grids
    names = (*OUTPUT_NAMES, "no_label_logits")
    sum(
        tensor.square().sum() for tensor in get_tensors(network.train().forward_grids(grids), names)
    ).backward()
    assert [name for name, parameter in network.named_parameters() if not parameter.grad.any()] == []

    network.zero_grad()
    results = get_tensors(network.to("meta").forward_grids(grids), names)
    sum(tensor.sum() for tensor in results).backward()
    gradients = [parameter.grad for parameter in network.parameters()]
    assert {tensor.device.type for tensor in results + gradients} == {"meta"}


def test_the_logits_depend_on_kept_points_only(network_and_grids):
    network, _ = network_and_grids
    if network.info.architecture.normals:
        pytest.skip("normals are estimated from all points")
    grid = voxelize(np.random.default_rng(0).random((4000, 3)), network.info.grid, network.info.k)
    executor = NumbaExecutor(network.definition, network.export_weights())

    def compute_logits(is_moved):
        points = np.where(is_moved[:, None], grid.points * np.float32(0.99), grid.points)
        return executor.run_batch(collate_grids(network.info, [replace(grid, points=points)])).logits

    expected = compute_logits(np.zeros(4000, bool))
    assert np.array_equal(compute_logits(~grid.kept_mask), expected)
    assert not np.array_equal(compute_logits(grid.kept_mask), expected)
