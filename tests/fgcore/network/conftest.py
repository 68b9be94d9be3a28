import numpy as np
import pytest
import torch

from fgcore import voxelize
from fgcore.model_info import Architecture, ModelInfo
from fgcore.network.torch_module import TorchNetwork

PARTS = {"a": ("x", "y"), "b": ("p", "q", "r")}
ELASTIC_WIDTHS = (32, 16, 24, 48, 32), (16, 16, 8, 16, 32)
PAPER_WIDTHS = (16, 32, 24), (8, 16, 16), (16, 16, 32)
VARIANTS = {
    "elastic": ("elastic", Architecture(*ELASTIC_WIDTHS, (16, 8, 16, 16, 32), 32), 16),
    "elastic without DGFE": ("elastic", Architecture(*ELASTIC_WIDTHS, (), 32), 16),
    "paper": ("paper", Architecture(*PAPER_WIDTHS, 32), 10),
    "paper with normals and a sum": (
        "paper",
        Architecture(*PAPER_WIDTHS, 16, product=False, normals=True),
        8,
    ),
}


@pytest.fixture(params=VARIANTS.values(), ids=list(VARIANTS))
def network_and_grids(request):
    """A random part network whose normalization statistics are not the initial ones, and grids for it."""
    recipe, architecture, grid_size = request.param
    info = ModelInfo(
        recipe=recipe,
        architecture=architecture,
        classes=("a", "b"),
        parts=PARTS,
        grid=grid_size,
        k=3,
        points=256,
    )
    torch.manual_seed(0)
    generator = np.random.default_rng(0)
    sizes = [grid_size] * 5 if info.has_fixed_grid else [16, 47, 8, 23, 13]
    grids = [
        voxelize(generator.normal(size=(200 + 30 * index, 3)), size, 3) for index, size in enumerate(sizes)
    ]
    network = TorchNetwork(info)
    with torch.no_grad():
        for module in network.modules():
            if isinstance(module, torch.nn.BatchNorm1d):
                module.momentum = 0.9
                module.bias.normal_(0, 0.2)
        network.forward_grids(grids)
    return network.eval(), grids
