"""Choosing a torch device. Importing this module imports torch; `device_check` does not."""

import os
import warnings
from collections.abc import Callable
from functools import cache

import torch

from fgcore.errors import InputError
from fgcore.model_info import get_model_path, read_model_info
from fgcore.network.backends.numba_backend import NumbaExecutor
from fgcore.network.backends.torch_backend import TorchExecutor
from fgcore.network.device_check import AGREEMENT_TOLERANCE, compare_outputs, describe_error, make_probe_grids
from fgcore.network.layers import Weights
from fgcore.network.recipes import define_network
from fgcore.network.serialization import read_weights
from fgcore.settings import DEVICES, check_choice

_PROBE_MODEL = "modelnet10"


class DeviceError(Exception):
    """A device failed to run a network, or disagreed with the CPU. The message says how."""


def find_gpu_type() -> str | None:
    """The type of the GPU that torch reports, "cuda" or "mps". It may still be unable to run a kernel."""
    return "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else None


def check_availability(name: str) -> None:
    if name != "cpu" and not getattr(torch, name).is_available():
        raise InputError(f"device {name} is not available here; use auto or cpu")


def choose_device(name: str, notify: Callable[[str], object] | None = None) -> torch.device:
    """The torch device for `name`, one of `DEVICES`. A GPU must first reproduce the CPU's logits.

    If it does not, "auto" gives the CPU and calls `notify` (by default a warning) with the cause, and a named
    GPU raises InputError.
    """
    check_choice("device", name, DEVICES)
    if name != "auto":
        check_availability(name)
    device_type = find_gpu_type() or "cpu" if name == "auto" else name
    if device_type != "cpu" and (failure := _find_failure(device_type)):
        if name != "auto":
            raise InputError(f"device {name} is unusable: {failure}; use auto or cpu")
        (notify or warnings.warn)(f"Using the CPU, because device {device_type} is unusable: {failure}.")
        return torch.device("cpu")
    return torch.device(device_type)


def get_training_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies it natively, else float32."""
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.bfloat16 if is_native else torch.float32


def load_verified_executor(
    reference: NumbaExecutor, weights: Weights, device_type: str
) -> tuple[TorchExecutor, float]:
    """The network of `reference` on a torch device, and its error against `reference` on a probe batch.

    Raises DeviceError on any failure of the device, or an error above `AGREEMENT_TOLERANCE`.
    """
    network = reference.network
    batch = network.collate_grids(network.info, make_probe_grids(network.info, count=4))
    expected = reference.run_batch(batch)
    try:
        executor = TorchExecutor(network, weights, torch.device(device_type))
        error = compare_outputs(executor.run_batch(batch), expected)
    except Exception as exception:  # drivers raise AcceleratorError, RuntimeError, AssertionError and others
        raise DeviceError(describe_error(exception)) from exception
    if not error <= AGREEMENT_TOLERANCE:
        raise DeviceError(
            f"its outputs differ from the CPU's by {error:.2g} (relative; tolerance {AGREEMENT_TOLERANCE:g})"
        )
    return executor, error


@cache
def _find_failure(device_type: str) -> str | None:
    path = get_model_path(_PROBE_MODEL)
    info = read_model_info(path)
    weights = read_weights(path.read_bytes(), info, path)
    if device_type == "cuda" and "LOCAL_RANK" in os.environ:  # each `torchrun` process checks only its card
        device_type += f":{os.environ['LOCAL_RANK']}"
    try:
        load_verified_executor(NumbaExecutor(define_network(info), weights), weights, device_type)
    except DeviceError as error:
        return str(error)
    return None
