"""A network as a `torch.nn.Module`, for training. Its state dict has the keys of model files."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from fgcore.model_info import ModelInfo
from fgcore.network.backends.training_backend import (
    ConvNormReLU,
    DenseTrainingBackend,
    SparseTrainingBackend,
    make_weight,
)
from fgcore.network.batch import Batch, NetworkOutput
from fgcore.network.layers import Layer, LayerKind, Weights
from fgcore.network.recipes import define_network
from fgcore.network.serialization import read_weights, write_weights
from fgcore.network.transfer import move_to_device
from fgcore.preprocessing.grid import Grid


class TorchNetwork(nn.Module):
    """Randomly initialized parameters for the layers of `info`'s architecture."""

    def __init__(self, info: ModelInfo) -> None:
        super().__init__()
        self.info, self.definition = info, define_network(info)
        self._backend_type = DenseTrainingBackend if info.recipe == "paper" else SparseTrainingBackend
        self._locations = {layer: self._register_layer(layer) for layer in self.definition.layers}

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def forward(self, batch: Batch[Tensor], dtype: torch.dtype = torch.float32) -> NetworkOutput[Tensor]:
        """Run a batch that is on this module's device. The convolutions compute in `dtype`."""
        parameters = {layer: getattr(parent, name) for layer, (parent, name) in self._locations.items()}
        return self.definition.forward_batch(self._backend_type(parameters, dtype, self.training), batch)

    def forward_grids(self, grids: Sequence[Grid]) -> NetworkOutput[Tensor]:
        return self(move_to_device(self.definition.collate_grids(self.info, grids), self.device))

    def export_weights(self) -> Weights:
        """A copy of the state dict as host arrays."""
        return {key: tensor.numpy(force=True).copy() for key, tensor in self.state_dict().items()}

    def _register_layer(self, layer: Layer) -> tuple[nn.Module, str]:
        """Create the layer's parameters under its dotted name. Returns their parent module and attribute."""
        *parent_names, name = layer.name.split(".")
        parent: nn.Module = self
        for parent_name in parent_names:
            if not hasattr(parent, parent_name):
                parent.add_module(parent_name, nn.Module())
            parent = getattr(parent, parent_name)
        if layer.kind is LayerKind.MATRIX:
            parent.register_parameter(name, make_weight(layer))
        elif layer.kind is LayerKind.LINEAR:
            parent.add_module(name, nn.Linear(layer.input_channels, layer.output_channels))
        else:
            parent.add_module(name, ConvNormReLU(layer))
        return parent, name


def load_network(content: bytes, info: ModelInfo, path: Path) -> TorchNetwork:
    """The network of the model file `content`, after the checks of `read_weights`."""
    weights = read_weights(content, info, path)
    network = TorchNetwork(info)
    network.load_state_dict({key: torch.tensor(array) for key, array in weights.items()})
    return network


def write_model(path: Path, info: ModelInfo, network: TorchNetwork) -> None:
    """Write `network`'s weights and `info` as a model file."""
    write_weights(path, info, network.export_weights())
