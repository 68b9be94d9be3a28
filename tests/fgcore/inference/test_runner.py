"""Device choice and recovery. torch's CPU device stands in for a GPU, with injected faults."""

import json
import pickle
import subprocess
import sys
import threading
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import torch
import typer
from torch._subclasses import FakeTensorMode
from typer.testing import CliRunner

import fgcore
from benchmarks.operation_count import count_operations
from fgcore import InputError, Settings
from fgcore.cli.devices import devices as devices_command
from fgcore.datasets import bundled_samples, get_default_sample
from fgcore.inference import gpu
from fgcore.model_info import SHIPPED_MODELS, get_model_path, read_model_info
from fgcore.network import devices
from fgcore.network.backends.numba_backend import NumbaExecutor
from fgcore.network.backends.torch_backend import TorchBackend, TorchExecutor
from fgcore.network.batch import map_leaves
from fgcore.network.device_check import compare_outputs, make_probe_grids
from fgcore.network.levels import build_dense_level
from fgcore.network.recipes import define_network
from fgcore.network.serialization import read_weights

CPU = torch.device("cpu")
SETTINGS = Settings(up="z", points=512)
NO_KERNEL_ERROR = torch.AcceleratorError("CUDA error: no kernel image is available\nFor debugging consider")


@pytest.fixture(scope="module")
def shapes():
    dataset = fgcore.open_dataset(bundled_samples())
    return [dataset.load(sample) for sample in dataset.samples[::2]][:8]


@pytest.fixture(scope="module")
def cpu_logits(shapes):
    return predict_logits(fgcore.load_model("modelnet10", "cpu"), shapes)


def predict_logits(model, shapes):
    return np.array([prediction.logits for prediction in model.predict_many(shapes, SETTINGS)])


def load_definition(name):
    info, path = read_model_info(name), get_model_path(name)
    return define_network(info), read_weights(path.read_bytes(), info, path)


@pytest.fixture
def fake_gpu(monkeypatch):
    """A "cuda" device. Assign `transform_output(batch, output)` to inject a fault."""

    class FakeGpuExecutor(TorchExecutor):
        batch_sizes = []  # noqa: RUF012
        transform_output = staticmethod(lambda batch, output: output)

        def __init__(self, network, weights, device):
            super().__init__(network, weights, CPU)

        def run_batch(self, batch, *arguments):
            output = FakeGpuExecutor.transform_output(batch, super().run_batch(batch, *arguments))
            self.batch_sizes.append(batch.shape_count)
            return output

    monkeypatch.setattr(devices, "TorchExecutor", FakeGpuExecutor)
    monkeypatch.setattr(devices, "_find_failure", devices._find_failure.__wrapped__)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(gpu, "has_gpu", lambda: True)
    monkeypatch.setattr(gpu, "_CPU_SECONDS_BEFORE_START", 0)
    return FakeGpuExecutor


def raise_error(error, min_shape_count=0):
    def transform_output(batch, output):
        if batch.shape_count >= min_shape_count:
            raise error
        return output

    return transform_output


def wait_for_gpu_start():
    for thread in threading.enumerate():
        if thread.name == "fgcore-gpu-start":
            thread.join()


@pytest.mark.parametrize("name", SHIPPED_MODELS)
def test_the_torch_backend_equals_the_compiled_one(name):
    network, weights = load_definition(name)
    batch = network.collate_grids(network.info, make_probe_grids(network.info, 4))
    expected = NumbaExecutor(network, weights).run_batch(batch)
    actual = TorchExecutor(network, weights, CPU).run_batch(batch, with_activations=True)
    assert compare_outputs(actual, expected) < 1e-4
    torch.testing.assert_close(actual.activations, expected.activations, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("name", SHIPPED_MODELS)
def test_a_forward_pass_stays_on_the_device_and_never_reads_a_value(name):
    network, weights = load_definition(name)
    batch = network.collate_grids(network.info, make_probe_grids(network.info, 2))
    device = torch.device("cuda", 0)

    def make_fake_tensor(array):
        return torch.empty(
            array.shape, dtype=getattr(torch, str(array.dtype).removeprefix("torch.")), device=device
        )

    class FakeCudaBackend(TorchBackend):
        def make_dense_level(self, size, shape_count):
            return map_leaves(build_dense_level(size, shape_count), np.ndarray, make_fake_tensor)

    parameters = TorchExecutor(network, weights, CPU)._parameters
    with FakeTensorMode():  # raises on mixed devices, and on any operation that needs a tensor's values
        backend = FakeCudaBackend(map_leaves(parameters, torch.Tensor, make_fake_tensor), device)
        output = network.forward_batch(backend, map_leaves(batch, np.ndarray, make_fake_tensor))
    tensor_devices = set()
    map_leaves(output, torch.Tensor, lambda tensor: tensor_devices.add(tensor.device))
    assert tensor_devices == {device}


@pytest.mark.parametrize("name", ["modelnet10", "shapenetpart", "modelnet10-paper"])
def test_the_torch_backend_runs_grids_without_cells(name):
    network, weights = load_definition(name)
    (grid,) = make_probe_grids(network.info, 1, network.info.grid)
    empty_grid = grid.remove_cells(np.ones(len(grid.cells), bool))
    executors = TorchExecutor(network, weights, CPU), NumbaExecutor(network, weights)
    for grids in ([empty_grid], [empty_grid, grid]):
        batch = network.collate_grids(network.info, grids)
        assert compare_outputs(*(executor.run_batch(batch) for executor in executors)) < 1e-4


def test_one_shape_stays_within_100_operations():
    network, weights = load_definition("modelnet10")
    batch = network.collate_grids(network.info, make_probe_grids(network.info, 1, network.info.grid))
    assert 40 < count_operations(TorchExecutor(network, weights, CPU), batch) <= 100


def test_a_model_can_be_sent_to_another_process(shapes, cpu_logits):
    model = pickle.loads(pickle.dumps(fgcore.load_model("modelnet10")))
    np.testing.assert_array_equal(predict_logits(model, shapes), cpu_logits)


def test_auto_without_a_gpu_starts_nothing_and_adds_no_notice(fake_gpu, shapes, monkeypatch):
    monkeypatch.setattr(gpu, "has_gpu", lambda: False)
    model = fgcore.load_model("modelnet10", "auto")
    predict_logits(model, shapes)
    wait_for_gpu_start()
    assert fake_gpu.batch_sizes == [] and model.notices == []


def test_cpu_prediction_does_not_import_torch():
    script = (
        "import sys, fgcore; from fgcore.cli import build_app; from fgcore.model_info import SHIPPED_MODELS\n"
        "for name in SHIPPED_MODELS: fgcore.load_model(name).predict(fgcore.load(sys.argv[1]))\n"
        "build_app()(['predict', sys.argv[1]], standalone_mode=False); print('torch' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, get_default_sample()], text=True)
    assert "chair" in output and output.endswith("False\n")


@pytest.mark.parametrize(
    ("transform_output", "cause"),
    [
        (raise_error(NO_KERNEL_ERROR), "AcceleratorError: CUDA error: no kernel image is available."),
        (raise_error(NotImplementedError("aten::scatter_reduce")), "NotImplementedError"),
        (lambda batch, output: replace(output, logits=output.logits + 0.5), "differ from the CPU's"),
        (lambda batch, output: replace(output, embedding=output.embedding * np.nan), "differ from the CPU's"),
    ],
)
@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_a_gpu_that_fails_its_check_is_never_used(
    fake_gpu, shapes, cpu_logits, device, transform_output, cause
):
    fake_gpu.transform_output = transform_output
    model = fgcore.load_model("modelnet10", device)
    for _ in range(2):
        np.testing.assert_array_equal(predict_logits(model, shapes), cpu_logits)
        wait_for_gpu_start()
    (notice,) = model.notices
    assert cause in notice and "runs on the CPU" in notice and model.device.type == "cpu"


def test_training_and_wrapped_models_get_only_a_checked_gpu(fake_gpu):
    assert devices.choose_device("auto").type == "cuda"
    fake_gpu.transform_output, notices = raise_error(NO_KERNEL_ERROR), []
    assert devices.choose_device("auto", notices.append) == CPU and "no kernel image" in notices[0]
    with pytest.raises(InputError, match=r"cuda is unusable.*no kernel image"):
        devices.choose_device("cuda")


def test_auto_gives_large_jobs_to_the_gpu_and_small_ones_to_the_cpu(
    fake_gpu, shapes, cpu_logits, monkeypatch
):
    monkeypatch.setattr(gpu.Gpu, "_find_break_even", lambda self: 4)
    model = fgcore.load_model("modelnet10", "auto")
    model.predict(shapes[0], SETTINGS)
    wait_for_gpu_start()
    assert fake_gpu.batch_sizes == []  # one shape does not start the GPU
    predict_logits(model, shapes)
    wait_for_gpu_start()
    np.testing.assert_allclose(predict_logits(model, shapes * 4), np.tile(cpu_logits, (4, 1)), atol=1e-4)
    assert model.device.type == "cuda" and sum(fake_gpu.batch_sizes[1:]) >= 32
    model.predict(shapes[0], SETTINGS)
    assert model.device.type == "cpu" and model.notices == []


@pytest.mark.parametrize(("gpu_seconds", "expected"), [(0.5, 1), (3, 4), (40, 64), (100, None)])
def test_the_break_even_is_the_first_batch_size_that_the_gpu_wins(
    fake_gpu, monkeypatch, gpu_seconds, expected
):
    network, weights = load_definition("modelnet10")
    cpu, clock = NumbaExecutor(network, weights), [0.0]
    monkeypatch.setattr(gpu, "perf_counter", lambda: clock[0])
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    accelerator = gpu.Gpu(cpu, weights, [])
    accelerator.start("cuda")
    cpu.run_batch = lambda batch: clock.__setitem__(0, clock[0] + batch.shape_count)
    accelerator._executor.run_batch = lambda batch: clock.__setitem__(0, clock[0] + gpu_seconds)
    assert accelerator._find_break_even() == expected


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory (8 GB)")]
)
def test_running_out_of_memory_shrinks_batches_then_moves_to_the_cpu(fake_gpu, shapes, cpu_logits, error):
    model = fgcore.load_model("modelnet10", "cuda")
    fake_gpu.transform_output = raise_error(error, min_shape_count=2)
    np.testing.assert_allclose(predict_logits(model, shapes), cpu_logits, atol=1e-4)
    assert model.device.type == "cuda" and len(model.notices) == 1 and "smaller" in model.notices[0]
    fake_gpu.transform_output = raise_error(error)
    np.testing.assert_array_equal(predict_logits(model, shapes), cpu_logits)
    assert (
        model.device.type == "cpu" and "ran out of memory. The model now runs on the CPU" in model.notices[1]
    )


def test_a_gpu_that_fails_later_loses_no_result(fake_gpu, shapes, cpu_logits):
    model = fgcore.load_model("modelnet10", "cuda")
    fake_gpu.transform_output = raise_error(torch.AcceleratorError("CUDA error: unspecified launch failure"))
    np.testing.assert_array_equal(predict_logits(model, shapes), cpu_logits)
    assert "launch failure" in model.notices[0]


def test_the_devices_command_reports_agreement_and_failures(fake_gpu, monkeypatch):
    monkeypatch.setattr("fgcore.inference.device_report._GPU_BATCH_SIZE", 4)
    monkeypatch.setattr("fgcore.inference.device_report._CPU_BATCH_SIZE", 4)
    monkeypatch.setattr(torch.cuda, "get_device_properties", Mock(side_effect=NO_KERNEL_ERROR))
    app = typer.Typer()
    app.command()(devices_command)
    output = CliRunner().invoke(app, ["--model", "modelnet10", "--json"], catch_exceptions=False).stdout
    on_cpu, on_gpu = map(json.loads, output.splitlines())
    assert on_cpu["shapes_per_second"] > 0 and on_gpu["device"] == "cuda"
    assert (
        on_gpu["equal_label_count"] == on_gpu["shape_count"] > 0
        and on_gpu["max_probability_difference"] < 1e-4
    )
    fake_gpu.transform_output = raise_error(NO_KERNEL_ERROR)
    *_, cpu_line, gpu_line = CliRunner().invoke(app, ["--model", "modelnet10"]).stdout.splitlines()
    assert "shapes/s | reference" in cpu_line and "| cuda |  |  | **failed**" in gpu_line


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("name", SHIPPED_MODELS)
def test_cuda_gives_the_predictions_of_the_cpu(shapes, name):
    cpu_model, gpu_model = (fgcore.load_model(name, device) for device in ("cpu", "cuda"))
    expected, actual = (model.predict_many(shapes, Settings(up="z")) for model in (cpu_model, gpu_model))
    assert gpu_model.device.type == "cuda" and gpu_model.notices == []
    for on_gpu, on_cpu in zip(actual, expected, strict=True):
        assert on_gpu.label == on_cpu.label
        np.testing.assert_allclose(on_gpu.logits, on_cpu.logits, atol=1e-3)
        assert on_gpu.parts is None or (on_gpu.parts.labels == on_cpu.parts.labels).mean() > 0.995
