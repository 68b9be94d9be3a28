"""The network of each recipe."""

from collections.abc import Sequence

import numpy as np

from fgcore.model_info import ModelInfo
from fgcore.network.base import Network
from fgcore.network.batch import Batch
from fgcore.network.elastic import ElasticNetwork
from fgcore.network.paper import PaperNetwork
from fgcore.preprocessing.grid import Grid

_NETWORKS: dict[str, type[ElasticNetwork | PaperNetwork]] = {"elastic": ElasticNetwork, "paper": PaperNetwork}


def define_network(info: ModelInfo) -> Network:
    """The architecture that `info` describes. Allocates no weights."""
    return _NETWORKS[info.recipe](info)


def collate_grids(info: ModelInfo, grids: Sequence[Grid]) -> Batch[np.ndarray]:
    """The network's input for `grids`, as host arrays."""
    return _NETWORKS[info.recipe].collate_grids(info, grids)
