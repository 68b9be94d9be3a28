"""The checkpoint file, which holds the whole state of an unfinished run."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor
from torch.optim import Optimizer

from fgcore.errors import InputError
from fgcore.network.torch_module import TorchNetwork
from fgcore.system.atomic_write import atomic_path

FORMAT_VERSION = 2
_RESTART_ADVICE = "add --overwrite to start again"


@dataclass
class TrainingState:
    run_id: str  # a hash of the data and of every option that affects the weights
    step: int = 0
    loss_sum: float = 0.0  # over the current epoch's steps so far
    accuracy_sum: float = 0.0
    history: list[dict[str, float]] = field(default_factory=list)


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    version: int
    state: TrainingState
    tensors: dict[str, Tensor]  # keys are "network/<name>" and "<optimizer>/<parameter index>/<name>"


def write_checkpoint(
    path: Path, state: TrainingState, network: TorchNetwork, optimizers: list[Optimizer]
) -> None:
    tensors = {f"network/{name}": tensor for name, tensor in network.state_dict().items()}
    for optimizer_index, optimizer in enumerate(optimizers):
        for index, parameter_state in optimizer.state_dict()["state"].items():
            tensors |= {
                f"{optimizer_index}/{index}/{name}": tensor for name, tensor in parameter_state.items()
            }
    tensors = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    progress = json.dumps(
        {
            "run": state.run_id,
            "step": state.step,
            "loss_sum": state.loss_sum,
            "accuracy_sum": state.accuracy_sum,
            "history": state.history,
        }
    )
    checksum = _compute_checksum(progress, tensors)
    metadata = {"format_version": str(FORMAT_VERSION), "progress": progress, "sha256": checksum}
    with atomic_path(path) as temporary_path:
        temporary_path.write_bytes(safetensors.torch.save(tensors, metadata))


def read_checkpoint(path: Path) -> Checkpoint:
    """Read a checkpoint of any format version, or raise InputError if it is damaged."""
    try:
        with safe_open(path, "pt") as stored:
            metadata = stored.metadata()
        if (version := int(metadata["format_version"])) > FORMAT_VERSION:
            raise ValueError(f"its format version {version} needs a newer fgviewer")
        tensors, fields = safetensors.torch.load(path.read_bytes()), json.loads(metadata["progress"])
        if version > 1 and metadata["sha256"] != _compute_checksum(metadata["progress"], tensors):
            raise ValueError("its contents do not match its checksum")
        state = TrainingState(
            fields["run"], fields["step"], fields["loss_sum"], fields["accuracy_sum"], fields["history"]
        )
        for name, tensor in tensors.items():
            _check_tensor_values(name, tensor)
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: not a usable checkpoint: {error}; {_RESTART_ADVICE}") from error
    return Checkpoint(path, version, state, tensors)


def restore_checkpoint(checkpoint: Checkpoint, network: TorchNetwork, optimizers: list[Optimizer]) -> None:
    """Load the tensors into `network` and `optimizers`. Nothing is changed if a shape does not match."""
    weights: dict[str, Tensor] = {}
    states: list[dict[int, dict[str, Tensor]]] = [{} for _ in optimizers]
    try:
        for key, tensor in checkpoint.tensors.items():
            prefix, name = key.split("/", 1)
            if prefix == "network":
                weights[name] = tensor
                continue
            index, name = name.split("/")
            parameter = optimizers[int(prefix)].param_groups[0]["params"][int(index)]
            if tensor.ndim and tensor.shape != parameter.shape:
                raise ValueError(f"{key} has shape {tuple(tensor.shape)}, expected {tuple(parameter.shape)}")
            states[int(prefix)].setdefault(int(index), {})[name] = tensor.clone()
        if _get_shapes(weights) != _get_shapes(network.state_dict()):
            raise ValueError("its weights do not match the network")
    except (IndexError, ValueError) as error:
        raise InputError(f"{checkpoint.path}: not a usable checkpoint: {error}; {_RESTART_ADVICE}") from error
    network.load_state_dict(weights)
    for optimizer, state in zip(optimizers, states, strict=True):
        optimizer.load_state_dict({**optimizer.state_dict(), "state": state})


def _get_shapes(tensors: Mapping[str, Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in tensors.items()}


def _check_tensor_values(name: str, tensor: Tensor) -> None:
    """The only way to notice damage in version 1, which has no checksum."""
    if not tensor.isfinite().all():
        raise ValueError(f"tensor {name} is not finite")
    # Weight matrices start random, and normalization gains at 1, so neither has a run of exact zeros.
    is_never_zero = name.startswith("network/") and (tensor.ndim > 1 or name.endswith("norm.weight"))
    if is_never_zero and tensor.numel() - tensor.count_nonzero() >= min(tensor.numel(), 512):
        raise ValueError(f"tensor {name} has been overwritten with zeros")


def _compute_checksum(progress: str, tensors: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256(progress.encode())
    for name in sorted(tensors):
        digest.update(name.encode())
        digest.update(tensors[name].numpy().tobytes())
    return digest.hexdigest()
