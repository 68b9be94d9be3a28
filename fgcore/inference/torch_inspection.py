"""Reading a user's PyTorch network without changing it: its modules, state and embeddings."""

import hashlib
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, cast

import torch
from torch import nn

from fgcore.errors import InputError
from fgcore.inference.dependencies import get_file_state, is_user_file

_SCALAR_TYPES = (bool, int, float, str)
_MAX_SEARCH_DEPTH = 4
_MAX_SEARCHED_ITEMS = 32  # of a container, which may hold an ensemble or a whole data set


def find_modules(value: object, depth: int = _MAX_SEARCH_DEPTH) -> list[nn.Module]:
    """`value` if it is a module; otherwise the modules that a function, method or object refers to."""
    if isinstance(value, nn.Module):
        return [value]
    referenced = _list_references(value) if depth else []
    return list(dict.fromkeys(module for item in referenced for module in find_modules(item, depth - 1)))


def _list_references(value: Any) -> list[object]:
    if isinstance(value, partial):
        return [value.func, *value.args, *value.keywords.values()]
    if isinstance(value, list | tuple | dict):
        return list(islice(value.values() if isinstance(value, dict) else value, _MAX_SEARCHED_ITEMS))
    if inspect.isfunction(value):
        closure = inspect.getclosurevars(value)
        return [*closure.nonlocals.values(), *closure.globals.values(), *(value.__defaults__ or ())]
    if inspect.ismethod(value):
        return [value.__self__]
    if inspect.ismodule(value) or inspect.isclass(value):
        return []
    return list(getattr(value, "__dict__", {}).values())


def unwrap_parallel(network: Callable[..., Any]) -> Callable[..., Any]:
    """The module inside `DataParallel`, whose replicas would each see only a part of the batch."""
    is_parallel = isinstance(network, nn.DataParallel | nn.parallel.DistributedDataParallel)
    return cast(nn.Module, network).get_submodule("module") if is_parallel else network


def count_required_arguments(network: Callable[..., Any]) -> int:
    """The positional parameters of `network`, or of its `forward`, that have no default."""
    try:
        signature = inspect.signature(network.forward if isinstance(network, nn.Module) else network)
    except ValueError:  # a built-in without a signature
        return 1
    return sum(
        parameter.default is parameter.empty and parameter.kind < parameter.VAR_POSITIONAL
        for parameter in signature.parameters.values()
    )


def list_tensors(modules: Sequence[nn.Module]) -> list[torch.Tensor]:
    tensors = [tensor for module in modules for tensor in (*module.parameters(), *module.buffers())]
    return [tensor.detach() for tensor in tensors if not nn.parameter.is_lazy(tensor)]


def hash_modules(modules: Sequence[nn.Module]) -> str:
    """A hash of parameters, buffers, scalar attributes such as DGCNN's `k`, and library files."""
    digest = hashlib.blake2b(digest_size=32)
    for layer in (layer for module in modules for layer in module.modules()):
        scalars = {name: value for name, value in vars(layer).items() if isinstance(value, _SCALAR_TYPES)}
        scalars.pop("training", None)
        digest.update(ascii((type(layer).__name__, scalars, _get_library_state(type(layer)))).encode())
    for tensor in list_tensors(modules):
        digest.update(tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def _get_library_state(layer_type: type) -> object:
    """Metadata of the installed library file that defines a layer. User files are hashed by the loader."""
    path = Path(getattr(sys.modules.get(layer_type.__module__), "__file__", None) or "")
    return None if is_user_file(path) else get_file_state(path)


def summarize_weights(modules: Sequence[nn.Module]) -> str:
    """A quick substitute for `hash_modules` that detects training steps and `load_state_dict`."""
    # The version counts in-place operations; the sum covers those made through `.data`, which it misses.
    return ascii([(0 if t.is_inference() else t._version, t.sum().item()) for t in list_tensors(modules)])


def set_eval_mode(modules: Sequence[nn.Module]) -> None:
    for module in modules:
        with suppress(NotImplementedError):  # `torch.export` has fixed the mode
            module.eval()


@contextmanager
def use_eval_mode(modules: Sequence[nn.Module]) -> Iterator[None]:
    """Switch off dropout and batch statistics, then restore the modes: the caller may go on training."""
    modes = {layer: layer.training for module in modules for layer in module.modules()}
    if any(modes.values()):
        set_eval_mode(modules)
    try:
        yield
    finally:
        for layer, mode in modes.items():  # parents come first, and `train` also sets their children
            if layer.training != mode:
                layer.train(mode)


class EmbeddingRecorder:
    """Records the output of a named layer or, by default, the input of the last linear layer to run."""

    def __init__(self, modules: Sequence[nn.Module], layer_name: str | None, channels_first: bool) -> None:
        layers = [entry for module in modules for entry in module.named_modules()]
        self._layer_name, self._channels_first = layer_name, channels_first
        self._layers = [
            layer for name, layer in layers if (name == layer_name if layer_name else _is_linear(layer))
        ]
        if layer_name and not self._layers:
            names = ", ".join(name for name, _ in layers if name and "." not in name) or "none were found"
            raise InputError(f"embedding_layer {layer_name!r} is not a layer of the network: {names}")
        self._recorded: tuple[nn.Module, torch.Tensor] | None = None
        self._batch_size = self._point_count = 0

    @contextmanager
    def record(self, batch_size: int, point_count: int) -> Iterator[None]:
        """Hooks are attached only within this block, so that the network can still be copied and saved."""
        self._recorded, self._batch_size, self._point_count = None, batch_size, point_count
        handles = [layer.register_forward_hook(self._on_forward) for layer in self._layers]
        try:
            yield
        finally:
            for handle in handles:
                handle.remove()

    def pop_embeddings(self) -> torch.Tensor | None:
        """(B, D), max-pooled over any point axes; None if no layer with a batch axis ran."""
        recorded, self._recorded = self._recorded, None
        if recorded is None:
            return None
        layer, values = recorded
        if values.ndim > 2 and self._has_channels_first(layer, values):
            values = values.movedim(1, -1)
        return values.reshape(self._batch_size, -1, values.shape[-1] if values.ndim > 1 else 1).amax(1)

    def _has_channels_first(self, layer: nn.Module, values: torch.Tensor) -> bool:
        if isinstance(layer, nn.Linear | nn.Conv1d | nn.Conv2d):
            return not isinstance(layer, nn.Linear)
        for size in (1, self._point_count):
            if (values.shape[1] == size) != (values.shape[-1] == size):
                return values.shape[-1] == size
        return self._channels_first

    def _on_forward(self, layer: nn.Module, inputs: tuple[Any, ...], output: Any) -> None:
        candidates = output if self._layer_name else inputs
        candidates = candidates if isinstance(candidates, tuple | list) else [candidates]
        batch_shapes = [(self._batch_size,), (self._batch_size * self._point_count,)]
        tensors = [t for t in candidates if isinstance(t, torch.Tensor) and t.shape[:1] in batch_shapes]
        # PointNet++ layers return (coordinates, features).
        features = [tensor for tensor in tensors if 3 not in tensor.shape[1:]] or tensors
        if features:  # a later in-place activation would overwrite an output
            self._recorded = layer, features[0].clone() if self._layer_name else features[0]


def _is_linear(layer: nn.Module) -> bool:
    """Point networks write their per-point linear layers as convolutions of size 1."""
    is_pointwise = isinstance(layer, nn.Conv1d | nn.Conv2d) and set(layer.kernel_size) == {1}
    return is_pointwise or isinstance(layer, nn.Linear)
