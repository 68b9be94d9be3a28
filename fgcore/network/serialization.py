"""Model files: safetensors, with the model's description and a checksum as metadata."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from fgcore.errors import InputError
from fgcore.model_info import ModelInfo
from fgcore.network.layers import Weights
from fgcore.network.recipes import define_network
from fgcore.system.atomic_write import atomic_path

_CHECKSUM_KEY = "sha256"
_HEADER_LENGTH_BYTES = 8


def write_weights(path: Path, info: ModelInfo, weights: Weights) -> None:
    """Write a model file atomically. Raises InputError for weights that `read_weights` would refuse."""
    # Half precision halves the file; the normalization statistics need the range of float32.
    with np.errstate(over="ignore"):
        tensors = {
            key: tensor.astype(np.float16 if tensor.ndim > 1 else tensor.dtype, order="C")
            for key, tensor in weights.items()
        }
    _check_tensors(tensors, info, path)
    metadata = info.to_metadata()
    metadata[_CHECKSUM_KEY] = compute_checksum(tensors, metadata)
    with atomic_path(path) as temporary_path:
        temporary_path.write_bytes(safetensors.numpy.save(tensors, metadata))


def read_weights(content: bytes, info: ModelInfo, path: Path) -> Weights:
    """The tensors of the model file `content`, whose metadata is `info`. `path` is for error messages.

    Raises InputError unless the checksum (absent from older files), keys and shapes match and all values are
    finite. Nothing is allocated by the sizes that the metadata claims.
    """
    try:
        tensors = safetensors.numpy.load(content)
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: not a usable model file: cannot read its tensors: {error}") from error
    header_length = int.from_bytes(content[:_HEADER_LENGTH_BYTES], "little")
    header = json.loads(content[_HEADER_LENGTH_BYTES : _HEADER_LENGTH_BYTES + header_length])
    metadata = header.get("__metadata__") or {}
    stored_checksum = metadata.pop(_CHECKSUM_KEY, None)
    if stored_checksum is not None and stored_checksum != compute_checksum(tensors, metadata):
        raise InputError(
            f"{path}: the model file is corrupt: its content does not match its SHA-256 checksum"
        )
    _check_tensors(tensors, info, path)
    return tensors


def compute_checksum(tensors: Weights, metadata: Mapping[str, str]) -> str:
    """SHA-256 of `metadata` and of each tensor's key, dtype, shape and bytes, in the order of the keys."""
    digest = hashlib.sha256(json.dumps(metadata, sort_keys=True).encode())
    for key, tensor in sorted(tensors.items()):
        digest.update(json.dumps([key, tensor.dtype.name, tensor.shape]).encode())
        digest.update(tensor.tobytes())
    return digest.hexdigest()


def _check_tensors(tensors: Weights, info: ModelInfo, path: Path) -> None:
    mismatch = f"{path}: its tensors do not match the architecture in its metadata"
    try:
        layers = define_network(info).layers
    except (IndexError, TypeError, ValueError) as error:
        raise InputError(f"{mismatch}: {info.recipe} recipe cannot be built with its widths") from error
    expected_shapes = {key: shape for layer in layers for key, shape in layer.tensor_shapes.items()}
    if unexpected_keys := tensors.keys() - expected_shapes.keys():
        raise InputError(f"{mismatch}: unexpected tensor {min(unexpected_keys)!r}")
    for key, expected_shape in expected_shapes.items():
        if (tensor := tensors.get(key)) is None:
            raise InputError(f"{mismatch}: tensor {key!r} is missing")
        if tensor.shape != expected_shape or not tensor.size:
            raise InputError(
                f"{mismatch}: tensor {key!r} has shape {tensor.shape}, expected {expected_shape}"
            )
        if tensor.ndim and tensor.dtype.kind != "f":
            raise InputError(f"{mismatch}: tensor {key!r} has dtype {tensor.dtype}, expected floating point")
        if not np.isfinite(tensor).all():
            raise InputError(f"{path}: the model is corrupt: tensor {key!r} contains NaN or infinite values")
        if key.endswith("running_var") and tensor.min() < 0:
            raise InputError(f"{path}: the model is corrupt: tensor {key!r} contains negative variances")
